#include "candor/dataset.h"

#include <numeric>

#include "diagnostics/report.h"
#include "rows.h"
#include "source.h"

namespace candor {

using namespace detail;

class detail::Cursor {
 public:
  Next next;
};

namespace {

Dataset of_rows(const Batch& rows, Location where) {
  const OpScope scope("Dataset", where);
  const std::int64_t count = count_rows(rows, "the data");
  return DatasetAccess::wrap(rows_source(materialize(rows), count, [count](std::uint64_t) {
    std::vector<std::int64_t> order(count);
    std::iota(order.begin(), order.end(), 0);
    return order;
  }));
}

}  // namespace

Source detail::rows_source(const Batch& table, std::int64_t size,
                           std::function<std::vector<std::int64_t>(std::uint64_t)> order) {
  const auto open = [table, order](std::uint64_t pass) -> Next {
    return [table, rows = order(pass), next = std::size_t{0}]() mutable -> std::optional<Batch> {
      if (next == rows.size()) return std::nullopt;
      return pick_row(table, rows[next++]);
    };
  };
  return {.open = open, .size = size, .table = table, .order = std::move(order)};
}

Dataset::Dataset(const Tensors& x, const Tensors& y, const Tensor& sample_weight, Location where)
    : Dataset(Batch{x, y, sample_weight}, where) {}

Dataset::Dataset(const Batch& rows, Location where) : Dataset(of_rows(rows, where)) {}

std::optional<std::int64_t> Dataset::size() const { return state_->source.size; }

Dataset::Iterator Dataset::begin() const {
  return Iterator(std::make_shared<Cursor>(Cursor{state_->source.open(state_->passes++)}));
}

const Batch& Dataset::Iterator::operator*() const {
  if (current_) return *current_;
  fail({.code = "data-exhausted",
        .message = "the dataset has no more elements",
        .fix = "compare the iterator with end() before reading it"});
}

Dataset::Iterator& Dataset::Iterator::operator++() {
  current_ = cursor_->next();
  return *this;
}

}  // namespace candor
