#include "runtime/update_rule.h"

#include <algorithm>

#include "runtime/random_stream.h"
#include "runtime/record.h"
#include "runtime/tensor_data.h"

namespace candor::detail {
namespace {

constexpr Primitive update{Op::update};

template <class Range>
Tensors placeholders_like(const Range& originals) {
  Tensors tensors;
  for (const auto& original : originals) {
    tensors.push_back(tensor_of(make_leaf(original.shape(), original.dtype(), nullptr)));
  }
  return tensors;
}

/// Whether a node can be part of a formula over tensors like `weight`.
bool fits_in_formula(const Node& node, const Node& weight) {
  if (node.op() == Op::leaf && node.symbolic) return true;
  if (node.op() == Op::leaf) return node.shape.rank() == 0 && node.variable == nullptr;
  return node.op() == Op::map && !node.inputs.empty() &&
         (node.dtype == weight.dtype || node.dtype == DType::boolean);
}

bool can_run_in_place(const Tensors& state, const Walk& walk) {
  const Node& weight = *node_of(state[0]);
  for (int i = 0; i < walk.size(); ++i) {
    if (!fits_in_formula(*walk[i], weight)) return false;
  }
  // A result that is just one of the operands might be overwritten before it is copied.
  return std::ranges::all_of(walk.roots(), [&](int root) {
    return walk[root]->op() == Op::map && walk[root]->shape == weight.shape;
  });
}

/// What a GPU's kernel has room for: see cuda/work/formulas.h.
bool is_short(const Formula& formula) {
  return formula.arguments <= 50 && formula.terms.size() <= 64 && formula.results.size() <= 8;
}

bool are_same(const Formula& a, const Formula& b) {
  return a.arguments == b.arguments && a.results == b.results &&
         std::ranges::equal(a.terms, b.terms, [](const Formula::Term& x, const Formula::Term& y) {
           return x.function == y.function && x.operands == y.operands;
         });
}

}  // namespace

UpdateRule::UpdateRule(Definition definition, std::span<const Variable> state,
                       std::span<const Tensor> arguments)
    : definition_(std::move(definition)) {
  const auto differs = [&](const Variable& other) { return other.shape() != state[0].shape(); };
  if (std::ranges::any_of(state, differs)) return;
  const Tensors old = placeholders_like(state);
  const Tensors given = placeholders_like(arguments);
  Nodes results;
  try {
    const RandomScope apart(0);  // Only one replica traces, and all have to draw alike.
    results = nodes_in(definition_(old, given));
  } catch (const Error&) {
    return;  // It may need values. If it is wrong, it says so when it is given some.
  }
  const Walk walk = walk_from(results, all_inputs);
  if (!can_run_in_place(old, walk)) return;
  Trace traced = trace(old, given, walk);
  if (is_short(*traced.formula)) trace_ = std::make_shared<const Trace>(std::move(traced));
}

UpdateRule::Trace UpdateRule::trace(const Tensors& state, const Tensors& arguments,
                                    const Walk& walk) {
  Trace traced;
  Nodes slots = nodes_in(state);
  for (std::size_t place = 0; place < arguments.count(); ++place) {
    for (int i = 0; i < walk.size(); ++i) {
      if (walk[i] != node_of(arguments[place])) continue;
      traced.used.push_back(place);
      slots.push_back(walk[i]);
    }
  }
  for (int i = 0; i < walk.size(); ++i) {
    if (walk[i]->op() != Op::leaf || walk[i]->symbolic) continue;
    traced.constants.push_back(node_of(Tensor(number_of(tensor_of(walk[i])), state[0].dtype())));
    slots.push_back(walk[i]);
  }
  const auto slot_of = [&](int index) {
    return static_cast<int>(std::ranges::find(slots, walk[index]) - slots.begin());
  };

  Formula formula{.arguments = static_cast<int>(slots.size()), .terms = {}, .results = {}};
  for (int i = 0; i < walk.size(); ++i) {
    if (walk[i]->op() == Op::leaf) continue;
    Formula::Term term{std::get<Function>(walk[i]->attributes), {}};
    std::ranges::transform(walk.inputs(i), term.operands.begin(), slot_of);
    formula.terms.push_back(term);
    slots.push_back(walk[i]);
  }
  for (const int root : walk.roots()) formula.results.push_back(slot_of(root));
  traced.formula = std::make_shared<const Formula>(std::move(formula));
  return traced;
}

bool UpdateRule::share_trace(const UpdateRule& other) {
  const auto dtype_of_node = [](const NodePtr& node) { return node->dtype; };
  if (!is_elementwise() || !other.is_elementwise() || trace_->used != other.trace_->used ||
      !are_same(*trace_->formula, *other.trace_->formula) || constants() != other.constants() ||
      !std::ranges::equal(trace_->constants, other.trace_->constants, {}, dtype_of_node,
                          dtype_of_node)) {
    return false;
  }
  trace_ = other.trace_;
  return true;
}

std::vector<double> UpdateRule::constants() const {
  std::vector<double> numbers;
  if (!is_elementwise()) return numbers;
  numbers.reserve(trace_->constants.size());
  for (const NodePtr& node : trace_->constants) numbers.push_back(number_of(tensor_of(node)));
  return numbers;
}

Tensor UpdateRule::fused(Nodes state, std::span<const Tensor> arguments, const Tensor& gate) const {
  const Shape shape = state.front()->shape;
  const DType dtype = state.front()->dtype;
  const auto& [formula, used, constants] = *trace_;
  Nodes inputs = std::move(state);
  inputs.reserve(formula->arguments + 1);
  for (const std::size_t place : used) inputs.push_back(node_of(arguments[place]));
  inputs.insert(inputs.end(), constants.begin(), constants.end());
  inputs.push_back(node_of(gate));
  return record(update, std::move(inputs), shape, dtype, formula);
}

}  // namespace candor::detail
