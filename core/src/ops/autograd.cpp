#include "candor/autograd.h"

#include <algorithm>
#include <utility>

#include "analysis/gradient_cut.h"
#include "base/report.h"
#include "candor/ops.h"
#include "graph/lineage.h"
#include "ops/backward.h"
#include "ops/internal.h"
#include "runtime/not_scalar.h"
#include "runtime/variable_state.h"

namespace candor {

using namespace detail;

namespace {

/// Checks that `loss` is one float, and returns its gradient with respect to itself.
Tensor seed_for(const Tensor& loss) {
  const Node& node = *node_of(loss);
  require_scalar_loss(loss, "a gradient");
  if (!is_floating(node.dtype)) {
    fail(
        {.code = "no-gradient",
         .message = fmt::format("the loss is {}, which has no gradient", node.dtype),
         .facts = {describe_maker(node) + " made it"},
         .fix = "compute the loss from the model's float32 outputs, with no argmax or comparison"});
  }
  return node.dtype == DType::float64 ? Tensor({1.0}, node.shape, node.dtype)
                                      : Tensor({1.0F}, node.shape);
}

[[noreturn]] void reject_dropped_history(const Node& node, std::string_view target) {
  fail({.code = "history-dropped",
        .message =
            fmt::format("the gradient of {} would pass through a step that has ended", target),
        .facts = {fmt::format("the result of {} lost its history at optimizer.apply or end_step",
                              describe_maker(node))},
        .fix = "take all gradients before the first apply, or compute the tensor again in this "
               "step; to use it as a constant, wrap it in stop_gradient"});
}

/// Finds variables in a list by their ids.
class VariableIndex {
 public:
  explicit VariableIndex(const std::vector<Variable>& variables) {
    entries_.reserve(variables.size());
    for (const Variable& variable : variables) {
      entries_.emplace_back(state_of(variable).tag->id, entries_.size());
    }
    std::ranges::sort(entries_);
  }

  /// The places in the list of the variable that `node` is the value of.
  auto places(const Node& node) const {
    return std::ranges::equal_range(entries_, node.variable != nullptr ? node.variable->id : 0, {},
                                    &Entry::first);
  }

 private:
  using Entry = std::pair<std::uint64_t, std::size_t>;
  PooledVector<Entry> entries_;
};

/// Fails if a gradient that arrived at `node` should have gone on to one of the variables.
void check_history(const Node& node, const std::vector<Variable>& variables) {
  for (const Variable& variable : variables) {
    const VariableState& state = state_of(variable);
    if (node.lineage != nullptr && node.lineage->contains(state.tag->id)) {
      reject_dropped_history(node, fmt::format("'{}'", variable.path()));
    }
    if (node.variable == state.tag) {
      fail({.code = "history-dropped",
            .message = fmt::format("the loss uses a value that '{}' had in an earlier step",
                                   variable.path()),
            .fix = "read the variable again in each step; to use the old value as a constant, "
                   "wrap it in stop_gradient"});
    }
  }
}

void custom_vjp(Backward& b) {
  const auto& backward = *b.node().carried<GradientFunction>();
  const Tensors gradients = [&] {
    const UserCodeScope user_code;
    return backward(b.upstream());
  }();
  const std::size_t inputs = b.input_count() - 1;
  if (gradients.count() != inputs) {
    fail({.code = "gradient-shape",
          .message = fmt::format("the gradient function returns {} for {}",
                                 count_of(gradients.count(), "tensor"), count_of(inputs, "input")),
          .fix = "return one gradient for each input, in their order"});
  }
  for (std::size_t i = 0; i < inputs; ++i) {
    if (!shapes_agree(gradients[i].shape(), b.input_shape(i + 1))) {
      fail({.code = "gradient-shape",
            .message =
                fmt::format("the gradient function returns shape {} for input {}, which is {}",
                            gradients[i].shape(), i, b.input_shape(i + 1)),
            .fix = "return gradients with the shapes of their inputs"});
    }
    b.give(i + 1, [&] { return to_float(gradients[i]); });
  }
}

[[noreturn]] void reject_no_gradient(const Tensor& loss, const std::vector<Variable>& variables) {
  if (variables.empty()) {
    fail({.code = "no-gradient",
          .message = "the list of variables is empty",
          .fix = "a model makes its weights at its first call, so ask for trainable_variables() "
                 "after that; and check that not every layer is frozen"});
  }
  if (const std::optional<GradientCut> cut = find_gradient_cut(loss, variables)) {
    fail({.code = "no-gradient",
          .message = fmt::format("no weight gets a gradient, as {} has none", cut->op),
          .facts = {"it stands between the loss and " + list_of(cut->behind)},
          .fix = "compute the loss from the probabilities or scores themselves; keep argmax, round "
                 "and comparisons for metrics"});
  }
  fail({.code = "no-gradient",
        .message = fmt::format("the loss depends on none of the {}",
                               count_of(variables.size(), "variable")),
        .facts = {"they are " + list_of(variables)},
        .fix = "ask for trainable_variables() after the last change to the model, and keep "
               "stop_gradient and item() off the path to the loss"});
}

/// Makes a read of the loss or of one gradient compute them all, in one pass each way.
void join_cohort(const Tensor& loss, std::span<const Tensor> gradients, const Tensors& respect_to) {
  const auto cohort = make_pooled<Cohort>();
  cohort->members.reserve(gradients.size() + 1);
  for (const Tensor& tensor : respect_to) cohort->respect_to.push_back(node_of(tensor)->serial);
  const auto enlist = [&](const NodePtr& node) {
    if (node->inputs.empty()) return;
    cohort->members.push_back(node);
    // A loss that is itself a gradient stays one.
    if (node->cohort == nullptr || node->cohort->respect_to.empty()) node->cohort = cohort;
  };
  const std::scoped_lock lock(graph_mutex());
  for (const Tensor& gradient : gradients) enlist(node_of(gradient));
  enlist(node_of(loss));
}

Tensors mark_grad_call(const Tensors& gradients, const Tensor& loss, const Tensors& respect_to) {
  Tensors inputs = loss;
  for (const Tensor& tensor : respect_to) inputs.push_back(tensor);
  return mark_call(gradients, inputs, {"grad"});
}

void keep_grad_call(const Tensor& loss, std::vector<Gradients::Entry>& entries) {
  for (auto& [variable, gradient] : entries) {
    if (gradient.defined()) gradient = mark_grad_call(gradient, loss, variable.value());
  }
}

/// Among several tensors, one that the loss has no use for is nothing unusual.
void check_unreached(const Tensor& loss, const Tensors& tensors, std::span<const Tensor> arrived) {
  std::vector<std::pair<std::size_t, Unreached>> unreached;
  for (std::size_t i = 0; i < tensors.count(); ++i) {
    if (arrived[i].defined()) continue;
    if (const auto found = why_unreached(loss, tensors[i])) unreached.emplace_back(i, *found);
  }
  for (const auto& [place, found] : unreached) {
    if (!found.is_a_near_miss && unreached.size() < tensors.count()) continue;
    warn({.code = "no-gradient",
          .message =
              fmt::format("the loss does not depend on tensor {}, so its gradient is zeros", place),
          .facts = {found.cause},
          .fix = found.fix});
  }
}

}  // namespace

const Primitive detail::custom_gradient_primitive{Op::view, custom_vjp};

Gradients grad(const Tensor& loss, const std::vector<Variable>& variables, Location where) {
  const OpScope scope("grad", where);
  if (!is_floating(loss.dtype()) && find_gradient_cut(loss, variables)) {
    reject_no_gradient(loss, variables);
  }
  const Tensor seed = seed_for(loss);
  const Walk walk = walk_backward(loss);
  const VariableIndex index(variables);

  // A variable is one node for each value that it has had in this step.
  PooledVector<char> wanted(walk.size());
  for (int i = 0; i < walk.size(); ++i) {
    wanted[i] = static_cast<char>(walk[i]->history_dropped || !index.places(*walk[i]).empty());
  }
  const std::vector<Tensor> arrived = backpropagate(walk, seed, wanted);

  std::vector<Gradients::Entry> entries;
  entries.reserve(variables.size());
  for (const Variable& variable : variables) {
    entries.push_back({variable, {}});
    state_of(variable).is_tended.store(true, std::memory_order_relaxed);
  }
  bool any = false;
  for (int i = 0; i < walk.size(); ++i) {
    if (wanted[i] == 0 || !arrived[i].defined()) continue;
    if (walk[i]->history_dropped) check_history(*walk[i], variables);
    for (const auto& [id, place] : index.places(*walk[i])) {
      Tensor& total = entries[place].gradient;
      total = total.defined() ? total + arrived[i] : arrived[i];
      any = true;
    }
  }
  if (!any) reject_no_gradient(loss, variables);
  PooledVector<Tensor> gradients;
  gradients.reserve(entries.size());
  for (const Gradients::Entry& entry : entries) {
    if (entry.gradient.defined()) gradients.push_back(entry.gradient);
  }
  join_cohort(loss, gradients, {});
  if (node_of(loss)->symbolic) keep_grad_call(loss, entries);
  return Gradients(std::move(entries), loss);
}

Gradients grad(const Tensor& loss, std::initializer_list<Variable> variables, Location where) {
  return grad(loss, std::vector<Variable>(variables), where);
}

Tensors grad(const Tensor& loss, const Tensors& tensors, Location where) {
  const OpScope scope("grad", where);
  const Tensor seed = seed_for(loss);
  const Walk walk = walk_backward(loss);
  Tensors wanted = tensors;  // Followed by the tensors whose history is gone.
  for (int i = 0; i < walk.size(); ++i) {
    if (walk[i]->lineage != nullptr) wanted.push_back(tensor_of(walk[i]));
  }
  const std::vector<Tensor> arrived = backpropagate(walk, seed, wanted);
  Tensors gradients;
  for (std::size_t i = 0; i < tensors.count(); ++i) {
    const Node& target = *node_of(tensors[i]);
    if (!is_floating(target.dtype)) {
      fail({.code = "no-gradient",
            .message = fmt::format("tensor {} is {}, which has no gradient", i, target.dtype),
            .fix = "make it from floating-point values, or cast it to float32 before using it"});
    }
    for (std::size_t j = tensors.count(); j < wanted.count(); ++j) {
      if (arrived[j].defined() && depended_on(*node_of(wanted[j]), target)) {
        reject_dropped_history(*node_of(wanted[j]), fmt::format("tensor {}", i));
      }
    }
    gradients.push_back(arrived[i].defined() ? arrived[i]
                                             : zeros(target.shape, real_dtype(target.dtype)));
  }
  check_unreached(loss, tensors, arrived);
  // Nodes of their own, by which a later grad() can tell that they are gradients.
  Tensors results;
  for (const Tensor& gradient : gradients) {
    results.push_back(
        record(mark_primitive, nodes_of(gradient), gradient.shape(), gradient.dtype()));
  }
  join_cohort(loss, results, tensors);
  return node_of(loss)->symbolic ? mark_grad_call(results, loss, tensors) : results;
}

Tensor stop_gradient(const Tensor& x, Location where) {
  const OpScope scope("stop_gradient", where);
  return record(stop_gradient_primitive, nodes_of(x), x.shape(), x.dtype());
}

Tensor custom_gradient(const Tensor& value, const Tensors& inputs, GradientFunction backward,
                       Location where) {
  const OpScope scope("custom_gradient", where);
  if (!backward) {
    fail({.code = "invalid-argument",
          .message = "the gradient function is empty",
          .fix = "pass a function from the result's gradient to the inputs' gradients"});
  }
  Nodes nodes = nodes_in(inputs);
  nodes.insert(nodes.begin(), node_of(stop_gradient(value)));
  return record(custom_gradient_primitive, std::move(nodes), value.shape(), value.dtype(), {},
                make_payload(std::move(backward)));
}

Tensor Gradients::operator[](std::size_t index) const {
  if (index >= size()) {
    reject_argument("the index", fmt::format("below {}", size()), static_cast<double>(index));
  }
  const Entry& entry = entries_[index];
  return entry.gradient.defined()
             ? entry.gradient
             : zeros(entry.variable.shape(), real_dtype(entry.variable.dtype()));
}

Tensor Gradients::operator[](const Variable& variable) const {
  const auto found = std::ranges::find_if(
      entries_, [&](const Entry& entry) { return entry.variable.is(variable); });
  if (found == entries_.end()) {
    fail({.code = "invalid-argument",
          .message = fmt::format("there is no gradient for '{}'", variable.path()),
          .fix = "include it in the variables given to grad"});
  }
  return (*this)[static_cast<std::size_t>(found - entries_.begin())];
}

}  // namespace candor
