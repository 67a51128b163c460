#include <algorithm>
#include <filesystem>

#include "base/atomic_file.h"
#include "base/paths.h"
#include "base/report.h"
#include "byte_reader.h"
#include "candor/callbacks.h"
#include "candor/model.h"
#include "fit/fit_loop.h"
#include "runtime/tensor_data.h"
#include "serialize/config_values.h"

namespace candor {

using namespace detail;

namespace {

/// A spreadsheet must show a name, and never run it as a formula.
std::string heading_for(const std::string& name, char separator) {
  std::string text = name.find_first_of("=+-@\t\r") == 0 ? "'" + name : name;
  if (text.find_first_of({separator, '"', '\n', '\r'}) == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char letter : text) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

}  // namespace

CSVLogger::CSVLogger(std::string path, const CSVLoggerOptions& options, Location where)
    : path_(std::move(path)), options_(options), made_at_(where) {}

void CSVLogger::check(const Training& training) {
  const SiteScope site({.where = made_at_, .op = "CSVLogger"});
  if (training.model().strategy().is_chief()) check_writable(path_);
}

void CSVLogger::on_train_begin(Training& training) {
  const SiteScope site({.where = made_at_, .op = "CSVLogger"});
  std::error_code ignored;
  const bool goes_on = options_.append && training.model().strategy().is_chief() &&
                       exists(detail::path_of(path_), ignored);
  columns_.clear();
  table_ = goes_on ? read_whole_file(path_) : "";
  written_ = table_.size();
  if (!table_.empty() && !table_.ends_with('\n')) table_ += '\n';
}

void CSVLogger::on_epoch_end(Training& training, Logs& logs) {
  const SiteScope site({.where = made_at_, .op = "CSVLogger"});
  if (columns_.empty()) {
    Logs all = logs;  // This epoch may not be one that is validated.
    for (const std::string& key : FitLoop::of(training).validation_keys()) all.entry(key);
    columns_ = all.keys();
    std::string header = "epoch";
    for (const std::string& name : columns_) {
      header += options_.separator + heading_for(name, options_.separator);
    }
    header += '\n';
    // Rows that are appended under other columns get a header of their own.
    if (!table_.starts_with(header) || table_.find("\nepoch") != std::string::npos) {
      table_ += header;
    }
  }
  table_ += std::to_string(training.epoch());
  for (const std::string& name : columns_) {
    table_ += options_.separator + (logs.contains(name) ? fmt::to_string(logs[name]) : "NA");
  }
  table_ += '\n';
  if (training.model().strategy().is_chief()) extend_file(path_, table_, written_);
  written_ = table_.size();
}

CallbackState CSVLogger::state() const {
  // As bytes, because a file that was appended to need not be UTF-8.
  const Tensor table =
      make_tensor({std::ssize(table_)}, DType::uint8, [&](std::span<std::byte> to) {
        std::ranges::copy(std::as_bytes(std::span(table_)), to.begin());
      });
  return {{{"columns", Config::list(columns_)}}, {table}};
}

void CSVLogger::restore(const CallbackState& state) {
  columns_ = texts_from(state.values["columns"]);
  written_ = 0;
  if (state.tensors.empty()) {  // Older backups hold it as text.
    table_ = state.values["table"].text();
    return;
  }
  const std::span<const char> bytes = values_of<char>(state.tensors.front());
  table_.assign(bytes.begin(), bytes.end());
}

}  // namespace candor
