#include <filesystem>
#include <limits>

#include "allocation_failure.h"
#include "base/paths.h"
#include "base/report.h"
#include "candor/csv.h"
#include "csv/reader.h"
#include "rows.h"
#include "source.h"

namespace candor {

using namespace detail;

namespace {

constexpr std::int64_t rows_in_block = 64;

void require_rows(const std::string& path, std::int64_t rows, std::int64_t dropped) {
  if (rows > 0) return;
  fail({.code = "data-exhausted",
        .message = dropped == 0 ? fmt::format("'{}' has no rows of data", path)
                                : fmt::format("every row of '{}' has a missing value", path),
        .fix = dropped == 0 ? "check that the whole file was written"
                            : "exclude the columns that are mostly empty, or fill them"});
}

/// One pass over a file that has been scanned.
class CsvPass {
 public:
  CsvPass(const std::string& path, const CsvOptions& options, std::int64_t rows, const Site& site)
      : path_(path), reader_(path, options), rows_left_(rows), site_(site) {}

  std::optional<Batch> next_row() {
    if (given_ == block_rows_) {
      std::optional<Batch> block = next_rows(rows_in_block, 1);
      if (!block) return std::nullopt;
      block_ = std::move(*block);
      block_rows_ = block_.x[0].shape()[0];
      given_ = 0;
    }
    return pick_row(block_, given_++);
  }

  std::optional<Batch> next_rows(std::int64_t count, std::int64_t least) {
    const SiteScope scope(site_);
    const std::int64_t rows = reader_.read(count);
    if (rows != std::min(count, rows_left_)) {
      fail({.code = "file-damaged",
            .message =
                fmt::format("the number of rows in '{}' has changed since it was scanned", path_),
            .fix = "leave the file alone while it is streamed, or call stream_csv again"});
    }
    rows_left_ -= rows;
    return rows < least ? std::nullopt : std::optional(reader_.take());
  }

 private:
  std::string path_;
  CsvReader reader_;
  std::int64_t rows_left_;
  Site site_;
  Batch block_;
  std::int64_t block_rows_ = 0;
  std::int64_t given_ = 0;
};

}  // namespace

CsvTable load_csv(const std::string& path, const CsvOptions& options, Location where) try {
  const OpScope scope("load_csv", where);
  CsvReader reader(path, options);
  const std::int64_t rows = reader.read(std::numeric_limits<std::int64_t>::max());
  require_rows(path, rows, reader.dropped_rows());
  Vocabularies vocabularies = reader.settle_vocabularies();
  Batch table = reader.take();
  if (!reader.numeric_features().empty()) name_columns(table.x[0], reader.numeric_features());
  return {std::move(table), reader.numeric_features(), std::move(vocabularies),
          reader.dropped_rows()};
} catch (const std::bad_alloc&) {
  reject_allocation("load_csv", where);
}

CsvStream stream_csv(const std::string& path, const CsvOptions& options, Location where) {
  const OpScope scope("stream_csv", where);
  if (std::error_code ignored; is_other(path_of(path), ignored)) {
    fail({.code = "file-unreadable",
          .message = fmt::format("'{}' is a pipe or a device, so it cannot be read twice", path),
          .fix = "save it to a file first, or use load_csv"});
  }
  CsvReader scan(path, options);
  std::int64_t rows = 0;
  while (const std::int64_t more = scan.read(rows_in_block)) {
    rows += more;
    scan.discard();
  }
  require_rows(path, rows, scan.dropped_rows());

  CsvOptions settled = options;
  settled.vocabularies = scan.settle_vocabularies();
  const auto start = [file = text_of(absolute(path_of(path))), settled, rows,
                      site = Site{.where = thread_state.site.where, .op = "stream_csv"}] {
    const SiteScope opening(site);
    return std::make_shared<CsvPass>(file, settled, rows, site);
  };
  Source source;
  source.size = rows;
  source.open = [start](const Pass&) -> Next {
    return [pass = start()] { return pass->next_row(); };
  };
  source.open_batches = [start](std::int64_t size, std::int64_t least) -> Next {
    return [=, pass = start()] { return pass->next_rows(size, least); };
  };
  return {DatasetAccess::wrap(std::move(source)), scan.numeric_features(), settled.vocabularies,
          scan.dropped_rows()};
}

}  // namespace candor
