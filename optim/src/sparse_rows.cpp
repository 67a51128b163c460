#include "sparse_rows.h"

#include <numeric>

#include "base/report.h"
#include "candor/ops.h"
#include "checks/new_values.h"
#include "ops/collective.h"
#include "ops/table_rows.h"
#include "rule_call.h"
#include "runtime/replica.h"

namespace candor::detail {
namespace {

/// How many lookups the replicas before this one have made, and those after it.
Margin lookups_of_others(std::int64_t own, const Purpose& purpose) {
  if (replica_count() == 1) return {};
  const int id = thread_state.replica->id;
  std::vector<std::int64_t> counts(replica_count());
  counts[id] = own;
  counts = sum_over_replicas(Tensor(counts, {replica_count()}), purpose).to_vector<std::int64_t>();
  return {std::reduce(counts.begin(), counts.begin() + id),
          std::reduce(counts.begin() + id + 1, counts.end())};
}

Tensors with_new_rows(const Tensors& tables, const Tensors& arguments) {
  Tensors results;
  for (std::size_t i = 0; i < tables.count(); ++i) {
    results.push_back(replace_rows(tables[i], {arguments[tables.count()], arguments[i]}));
  }
  return results;
}

}  // namespace

Lookups compact_gradient(const Variable& table, Tensor& gradient) {
  const UnmaskedScope unmasked;
  const std::optional<TableRows> own = rows_of_gradient(gradient);
  if (!own) {
    fail({.code = "dense-gradient",
          .message = fmt::format("'{}' is in a sparse group, but its gradient is not one of rows "
                                 "that were looked up",
                                 table.path()),
          .facts = {"a regularizer, a tied output layer or arithmetic on the gradient makes it so"},
          .fix = "name only embeddings in that group, and give it a weight_decay in place of a "
                 "regularizer; or leave out .sparse"});
  }
  const Purpose purpose{fmt::format("the lookups in '{}'", table.path()), state_of(table).number};
  const std::int64_t count = own->places.shape()[0];
  const Margin others = lookups_of_others(count, purpose);
  const Tensor places = sum_over_replicas(pad(own->places, {others}), purpose);
  const Tensor firsts = first_occurrences(places);
  gradient = sum_rows({slice(firsts, {{others.before, others.before + count}}), own->values},
                      places.shape()[0]);
  return {places, firsts};
}

void stage_for_rows(const Recipe& recipe, Step::Update update, const Lookups& lookups) {
  const Variable& table = update.state.front();
  if (!update.rule->is_elementwise()) {
    fail({.code = "dense-gradient",
          .message = fmt::format("'{}' is in a sparse group, but {} needs all of its rows",
                                 table.path(), recipe.name),
          .fix = "use an element-wise optimizer, such as Adam or Adagrad, or leave out .sparse"});
  }
  // Lookups of one place get the same result, so it does not matter which is written last.
  Tensor& gradient = update.arguments[RuleArgument::gradient];
  gradient = gather(gradient, lookups.firsts);
  const Tensor places = gather(lookups.places, lookups.firsts);
  Tensors old;
  for (const Variable& variable : update.state) old.push_back(gather(variable, places));
  const Tensors rows =
      update.rule->unfused(old, std::vector(update.arguments.begin(), update.arguments.end()));
  guard_new_values(table, rows, recipe.name);

  update.arguments.assign(rows.begin(), rows.end());
  update.arguments.push_back(places);
  update.rule = std::make_shared<UpdateRule>(with_new_rows);
  update.by_rows = true;
  Step::current().stage(std::move(update));
}

}  // namespace candor::detail
