#include "runtime/reading.h"

#include <algorithm>

#include "backend/math/indexing.h"
#include "base/report.h"
#include "runtime/evaluate.h"
#include "runtime/workspace.h"

namespace candor::detail {
namespace {

/// Whether something other than `known` owners and spent nodes owns a node.
bool is_wanted(const NodePtr& node, int known) {
  return node.use_count() > known + node->spent_uses;
}

/// The members of the walk's cohorts that it leaves out, and that are yet to be computed.
Nodes companions_of(const Walk& walk) {
  Nodes found;
  std::vector<const Cohort*> seen;
  const std::uint64_t visit = walk[0]->visit;
  for (int i = 0; i < walk.size(); ++i) {
    Cohort* cohort = walk[i]->cohort.get();
    if (cohort == nullptr || is_input(walk, i)) continue;
    if (!seen.empty() && seen.back() == cohort) continue;
    seen.push_back(cohort);
    std::erase_if(cohort->members, [&](const std::weak_ptr<Node>& entry) {
      const NodePtr member = entry.lock();
      if (member == nullptr || member->value != nullptr || member->failure != nullptr) return true;
      if (!is_wanted(member, 1)) return true;
      if (std::exchange(member->visit, visit) != visit) found.push_back(member);
      return false;
    });
  }
  return found;
}

int count_sends(const Walk& walk) {
  int count = 0;
  for (int i = 0; i < walk.size(); ++i) count += walk[i]->op() == Op::send ? 1 : 0;
  return count;
}

/// Whether a node that the walk computes should be given its value.
bool is_worth_keeping(const Walk& walk, int index) {
  const NodePtr& node = walk[index];
  if (node->op() == Op::send || node->carried<Tuple>() != nullptr) return false;
  // Whatever each replica holds, all have to agree on which collectives are still to come. A bucket
  // of gradients has parts that this walk may leave out.
  if (node->op() == Op::receive) return true;
  if (node->op() == Op::await) {
    return std::get<Transfer>(node->attributes).timing == Transfer::Timing::in_order;
  }
  return is_wanted(node, 1);
}

/// Whether a node only swaps the last two axes of a weight, or of other data that has no history.
bool is_transposed_data(const Walk& walk, int index) {
  const Node& node = *walk[index];
  if (node.op() != Op::strided_read || is_input(walk, index) || node.shape.rank() < 2) return false;
  const int source = walk.inputs(index).front();
  const Shape& from = walk[source]->shape;
  if (!is_input(walk, source) || !walk[source]->inputs.empty() || from.rank() < 2) return false;
  Strides swapped = row_major(from);
  std::swap(swapped.steps[from.rank() - 2], swapped.steps[from.rank() - 1]);
  return node.shape == from.with(-2, from[-1]).with(-1, from[-2]) &&
         std::get<Strides>(node.attributes).steps == swapped.steps;
}

/// The transposes that only products want. Those read the data where it lies, so keeping one, as
/// the temporary in `matmul(h, transpose(table)).to_vector()`, would be the only reason to compute
/// it.
std::vector<bool> read_in_place(const Walk& walk) {
  std::vector<bool> found(walk.size());
  for (int i = 0; i < walk.size(); ++i) {
    found[i] = is_transposed_data(walk, i);
    if (walk[i]->op() == Op::matmul) continue;
    for (const int input : walk.inputs(i)) found[input] = false;
  }
  return found;
}

/// Marks the walk's nodes as spent, and makes roots of those that something else still wants.
void add_held_roots(Walk& walk) {
  for (int i = 0; i < walk.size(); ++i) {
    if (is_input(walk, i) || std::exchange(walk[i]->is_spent, true)) continue;
    for (const NodePtr& input : walk[i]->inputs) ++input->spent_uses;
  }
  std::vector<bool> is_settled = read_in_place(walk);
  for (const int root : walk.roots()) is_settled[root] = true;
  for (int i = 0; i < walk.size(); ++i) {
    if (!is_settled[i] && !is_input(walk, i) && is_worth_keeping(walk, i)) walk.add_root(i);
  }
}

/// `with_cohorts` is cleared unless they add to the walk.
Walk plan_read(std::span<const NodePtr> nodes, bool& with_cohorts) {
  const std::scoped_lock lock(graph_mutex());
  Walk walk(nodes, inputs_to_compute);
  Nodes roots = with_cohorts ? companions_of(walk) : Nodes();
  with_cohorts = false;
  if (!roots.empty()) {
    roots.insert(roots.begin(), nodes.begin(), nodes.end());
    Walk wider(roots, inputs_to_compute);
    // The other replicas may not be there for a collective that this read does not need.
    with_cohorts = count_sends(wider) == count_sends(walk);
    if (with_cohorts) walk = std::move(wider);
    roots.clear();
  }
  add_held_roots(walk);
  return walk;
}

void read(std::span<const NodePtr> nodes, bool& with_cohorts) {
  const Walk walk = plan_read(nodes, with_cohorts);
  std::vector<BufferPtr> values = evaluate(walk);
  const std::scoped_lock lock(graph_mutex());
  for (std::size_t i = 0; i < values.size(); ++i) {
    const NodePtr& node = walk[walk.roots()[i]];
    if (node->value != nullptr) continue;  // Another thread may be first.
    node->value = std::move(values[i]);
    workspace().kept.add(node);
  }
}

}  // namespace

void compute(std::span<const NodePtr> nodes) {
  for (const NodePtr& node : nodes) {
    if (!node->symbolic) continue;
    fail({.code = "no-data",
          .message = fmt::format(
              "this {} tensor comes from an Input, which has a shape but no data", node->shape),
          .fix = "make a Model from the Input and its outputs, and call that on real data"});
  }
  bool with_cohorts = true;
  try {
    read(nodes, with_cohorts);
  } catch (const Error&) {
    // The fault may be a companion's, and then it is not this reader's to hear of.
    if (!std::exchange(with_cohorts, false)) throw;
    read(nodes, with_cohorts);
  }
  workspace().kept.release_unheld();
  Step::current().shorten_assignments();
}

}  // namespace candor::detail
