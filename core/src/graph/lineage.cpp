#include "graph/lineage.h"

#include <algorithm>
#include <utility>

#include "graph/walk.h"

namespace candor::detail {
namespace {

using Ids = PooledVector<std::uint64_t>;
constexpr std::size_t word_bits = 64;

/// Visits the variables that `node` depends on other than through its inputs.
template <class Visit>
void for_each_own_variable(const Node& node, Visit visit) {
  if (node.variable != nullptr) visit(node.variable->id);
  if (node.lineage == nullptr) return;
  const Ids& ids = *node.lineage->variables;
  for (std::size_t i = 0; i < ids.size(); ++i) {
    if (((node.lineage->bits[i / word_bits] >> (i % word_bits)) & 1U) != 0) visit(ids[i]);
  }
}

std::size_t position(const Ids& ids, std::uint64_t id) {
  return static_cast<std::size_t>(std::ranges::lower_bound(ids, id) - ids.begin());
}

std::optional<Ids> ancestors_of(const Walk& walk, int root) {
  constexpr std::size_t most = 32;
  Ids serials;
  PooledVector<int> found;
  serials.reserve(most + 1);
  found.reserve(2 * most);
  found.push_back(root);
  for (std::size_t next = 0; next < found.size(); ++next) {
    const Node& node = *walk[found[next]];
    serials.push_back(node.serial);
    if (node.lineage != nullptr) {
      const std::optional<Ids>& earlier = node.lineage->ancestors;
      if (!earlier) return std::nullopt;
      serials.insert(serials.end(), earlier->begin(), earlier->end());
    }
    if (serials.size() > most || walk.inputs(found[next]).size() > most) return std::nullopt;
    for (const int input : walk.inputs(found[next])) {
      if (std::ranges::count(found, input) == 0) found.push_back(input);
    }
  }
  return serials;
}

void record_lineages(std::span<const NodePtr> nodes) {
  const Walk walk(nodes, differentiable_inputs, Walk::Ownership::none);
  auto ids = make_pooled<Ids>();
  ids->reserve(16);
  for (int i = 0; i < walk.size(); ++i) {
    for_each_own_variable(*walk[i], [&](std::uint64_t id) { ids->push_back(id); });
  }
  std::ranges::sort(*ids);
  ids->erase(std::unique(ids->begin(), ids->end()), ids->end());

  const std::size_t words = (ids->size() + word_bits - 1) / word_bits;
  PooledVector<std::uint64_t> table(words * walk.size());
  const auto row = [&](int index) { return std::span(table).subspan(words * index, words); };
  for (int i = 0; i < walk.size(); ++i) {
    for_each_own_variable(*walk[i], [&](std::uint64_t id) {
      const std::size_t bit = position(*ids, id);
      row(i)[bit / word_bits] |= std::uint64_t{1} << (bit % word_bits);
    });
    for (const int input : walk.inputs(i)) {
      walk[input]->behind_dropped = true;
      std::ranges::transform(row(i), row(input), row(i).begin(), std::bit_or());
    }
  }
  for (const int root : walk.roots()) {
    if (walk.inputs(root).empty()) continue;
    walk[root]->lineage = make_pooled<Lineage>(
        Lineage{ids, {row(root).begin(), row(root).end()}, ancestors_of(walk, root)});
  }
}

}  // namespace

bool Lineage::contains(std::uint64_t variable) const {
  const std::size_t bit = position(*variables, variable);
  return bit < variables->size() && (*variables)[bit] == variable &&
         ((bits[bit / word_bits] >> (bit % word_bits)) & 1U) != 0;
}

bool depended_on(const Node& dropped, const Node& source) {
  if (dropped.lineage == nullptr || !source.behind_dropped || source.serial >= dropped.serial) {
    return false;
  }
  const std::optional<Ids>& ancestors = dropped.lineage->ancestors;
  return !ancestors || std::ranges::count(*ancestors, source.serial) > 0;
}

PooledVector<std::shared_ptr<const void>> drop_history(std::span<const NodePtr> nodes) {
  PooledVector<std::shared_ptr<const void>> owned;
  if (nodes.empty()) return owned;
  record_lineages(nodes);
  owned.reserve(2 * nodes.size());
  for (const NodePtr& node : nodes) {
    node->history_dropped = true;
    node->follows_pass.store(false, std::memory_order_relaxed);
    for (NodePtr& input : node->take_inputs()) owned.push_back(std::move(input));
    if (node->payload != nullptr) owned.push_back(std::move(node->payload));
  }
  return owned;
}

}  // namespace candor::detail
