#include "analysis/gradient_cut.h"

#include <algorithm>
#include <unordered_map>

#include "base/report.h"
#include "graph/walk.h"
#include "runtime/variable_state.h"

namespace candor::detail {
namespace {

/// A network of ReLUs is straight between its kinks, which dooms a physics-informed one.
std::optional<Unreached> flattened_by_relu(const Walk& walk) {
  for (int i = 0; i < walk.size(); ++i) {
    const auto* function = std::get_if<Function>(&walk[i]->attributes);
    if (function == nullptr || walk[i]->layer == nullptr ||
        (*function != Function::relu_grad && *function != Function::relu6_grad)) {
      continue;
    }
    return Unreached{
        fmt::format("the loss is a gradient through the ReLU of {}, whose second derivative is 0",
                    describe_maker(*walk[i])),
        false, "use a smooth activation, such as tanh or silu"};
  }
  return std::nullopt;
}

}  // namespace

std::optional<GradientCut> find_gradient_cut(const Tensor& loss,
                                             std::span<const Variable> variables) {
  if (variables.empty()) return std::nullopt;
  std::unordered_map<std::uint64_t, Variable> wanted;
  for (const Variable& variable : variables) wanted.emplace(state_of(variable).tag->id, variable);

  const std::scoped_lock lock(graph_mutex());
  const Walk walk({&node_of(loss), 1}, inputs_unless_stopped);
  GradientCut cut;
  std::vector<char> reached(walk.size());
  for (int i = 0; i < walk.size(); ++i) {
    const Node& node = *walk[i];
    if (auto entry = wanted.extract(node.variable != nullptr ? node.variable->id : 0)) {
      cut.behind.push_back(entry.mapped());
      reached[i] = 1;
    }
    for (const int input : walk.inputs(i)) reached[i] |= reached[input];
    const bool blocks = !walk.inputs(i).empty() && differentiable_inputs(node) == 0;
    if (reached[i] != 0 && blocks && cut.op.empty()) cut.op = describe_op(node);
  }
  return cut.op.empty() ? std::nullopt : std::optional(cut);
}

std::optional<Unreached> why_unreached(const Tensor& loss, const Tensor& tensor) {
  const Node& target = *node_of(tensor);
  const std::scoped_lock lock(graph_mutex());
  const Walk walk({&node_of(loss), 1}, all_inputs);
  const Node* newest = nullptr;  // Of the tensors without a history that are younger than it.
  bool uses_source = false;
  for (int i = 0; i < walk.size(); ++i) {
    const Node& node = *walk[i];
    const bool is_its_gradient = node.cohort != nullptr &&
                                 std::ranges::count(node.cohort->respect_to, target.serial) > 0 &&
                                 node.primitive == &mark_primitive;
    if (&node == &target || is_its_gradient) return flattened_by_relu(walk);
    uses_source = uses_source || (!target.inputs.empty() && target.inputs.front() == walk[i]);
    const bool is_data = node.op() == Op::leaf && node.variable == nullptr && node.shape.rank() > 0;
    if (is_data && node.serial > target.serial &&
        (newest == nullptr || node.serial > newest->serial)) {
      newest = &node;
    }
  }
  if (uses_source) {
    return Unreached{fmt::format("it is the result of {}, and the loss uses what went into that",
                                 describe_op(target)),
                     true};
  }
  if (newest == nullptr || newest->written_by_user) {
    return Unreached{describe_maker(target) + " made it", false};
  }
  return Unreached{fmt::format("the loss starts from the result of {}, which has no history",
                               describe_op(*newest)),
                   true};
}

std::string list_of(std::span<const Variable> variables) {
  std::vector<std::string> names;
  names.reserve(variables.size());
  for (const Variable& variable : variables) names.push_back(fmt::format("'{}'", variable.path()));
  return list_of(names);
}

}  // namespace candor::detail
