#include "ops/recurrence.h"

#include <algorithm>

#include "candor/autograd.h"
#include "candor/ops.h"
#include "ops/backward.h"
#include "ops/internal.h"

// The plain form of a recurrent layer, in ops, and the primitive that stands for it on the CPU.

namespace candor::detail {
namespace {

void open_loop_vjp(Backward& b);

/// No loop can be written out over an open length. These give its results their shapes, and are
/// never computed.
constexpr Primitive open_loop{.vjp = open_loop_vjp,
                              .name = "this recurrent cell over an open length"};
constexpr Primitive unknown_state{.name = "the states that a stateful layer carries"};

void open_loop_vjp(Backward& b) { b.give_transposed(open_loop); }

Tensor plus_bias(const Tensor& x, const Tensor& bias) { return bias.defined() ? x + bias : x; }

Tensor gru_step(const Cell& cell, const Tensor& projected, const Tensor& hidden,
                const Tensor& kept) {
  const Tensors given = split(projected, 3, 1);
  const Tensors inner =
      split(plus_bias(matmul(kept, cell.recurrent_kernel), cell.recurrent_bias), 3, 1);
  const Tensor update = cell.recurrent_activation.function(given[0] + inner[0]);
  const Tensor reset = cell.recurrent_activation.function(given[1] + inner[1]);
  const Tensor recalled = cell.reset_after
                              ? reset * inner[2]
                              : matmul(reset * kept, split(cell.recurrent_kernel, 3, 1)[2]);
  return update * hidden + (1 - update) * cell.activation.function(given[2] + recalled);
}

/// A step whose input has been through the kernel and the bias.
Tensors projected_step(const Cell& cell, const Tensor& projected, const Tensors& states,
                       const Tensor& keep) {
  const Tensor kept = keep.defined() ? states[0] * keep : states[0];
  if (cell.kind == CellKind::gru) {
    const Tensor hidden = gru_step(cell, projected, states[0], kept);
    return {hidden, hidden};
  }
  const auto& activate = cell.activation.function;
  const Tensor sums = projected + matmul(kept, cell.recurrent_kernel);
  if (cell.kind == CellKind::simple) {
    const Tensor hidden = activate(sums);
    return {hidden, hidden};
  }
  const auto& gate = cell.recurrent_activation.function;
  const Tensors parts = split(sums, 4, 1);
  const Tensor carry = gate(parts[1]) * states[1] + gate(parts[0]) * activate(parts[2]);
  const Tensor hidden = gate(parts[3]) * activate(carry);
  return {hidden, hidden, carry};
}

Tensors unroll_cell(const Cell& cell, const Tensor& projected, const Tensors& states,
                    const Tensor& mask, const Tensor& keep) {
  const auto step = [&](const Tensor& x, const Tensors& before) {
    return projected_step(cell, x, before, keep);
  };
  return unroll(step, projected, states, mask, states[0]);
}

/// What the primitive computes from its inputs, less the results that are saved.
Tensors define_recurrence(CellKind kind, const Tensors& in) {
  using In = RecurrenceInput;
  const auto if_given = [&](std::size_t i) { return in[i].rank() > 0 ? in[i] : Tensor(); };
  const Cell cell{kind,
                  {[](const Tensor& x) { return tanh(x); }, {}},
                  {[](const Tensor& x) { return sigmoid(x); }, {}},
                  true,
                  {},
                  in[In::kernel],
                  {},
                  if_given(In::bias)};
  Tensors states = in[In::hidden];
  if (kind == CellKind::lstm) states.push_back(in[In::carry]);
  Tensors results =
      unroll_cell(cell, in[In::projected], states, if_given(In::mask), if_given(In::keep));
  if (kind != CellKind::lstm) results.push_back(in[In::carry]);
  return results;
}

/// The gradient of each of `inputs`, given those of `function`'s results; zeros if it has none.
Tensors pull_back(const std::function<Tensors(const Tensors&)>& function, const Tensors& inputs,
                  std::span<const Tensor> upstreams) {
  // Fresh aliases keep the derivatives partial, even if one input was made from another.
  static constexpr Primitive alias{Op::view, pass_gradient};
  Tensors aliases;
  for (const Tensor& x : inputs) {
    aliases.push_back(record(alias, nodes_of(x), x.shape(), x.dtype()));
  }
  const Tensors results = function(aliases);
  Tensor total(0.0);
  for (std::size_t i = 0; i < results.count(); ++i) total = total + sum(results[i] * upstreams[i]);
  std::vector<Tensor> gradients = backpropagate(walk_backward(total), Tensor(1.0), aliases);
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    if (!gradients[i].defined()) gradients[i] = zeros(inputs[i].shape());
  }
  return gradients;
}

Tensors inputs_to_vjp(const Backward& b) {
  Tensors inputs;
  for (std::size_t i = 0; i < b.input_count(); ++i) inputs.push_back(b.input(i));
  return inputs;
}

/// Second derivatives go through the plain form, which needs nothing that was saved.
void recurrence_grad_vjp(Backward& b) {
  const auto forward = [&](const Tensors& in) {
    return define_recurrence(b.attributes<CellKind>(), in);
  };
  const auto backward = [&](const Tensors& in) -> Tensors {
    const Tensors all =
        pull_back(forward, std::vector(in.begin(), in.begin() + RecurrenceInput::count),
                  std::span(in).subspan(RecurrenceGrad::upstream(0)));
    std::vector<Tensor> learned(all.begin(), all.begin() + RecurrenceInput::learned);
    std::ranges::reverse(learned);
    return learned;
  };
  const Tensors upstreams = b.upstreams();
  const Tensors gradients = pull_back(backward, inputs_to_vjp(b), upstreams);
  for (std::size_t i = 0; i < b.input_count(); ++i) {
    if (i >= RecurrenceInput::learned && i < RecurrenceGrad::upstream(0)) continue;
    b.give(i, [&] { return gradients[i]; });
  }
}

constexpr Primitive recurrence_grad_primitive{Op::recurrence_grad, recurrence_grad_vjp};

void recurrence_vjp(Backward& b) {
  Tensors operands = inputs_to_vjp(b);
  for (std::size_t i = 0; i < RecurrenceResult::count; ++i) operands.push_back(b.result(i));
  const Tensors upstreams = b.upstreams();
  for (std::size_t i = 0; i < RecurrenceResult::saved; ++i) operands.push_back(upstreams[i]);
  Tuple results;
  for (std::size_t i = RecurrenceInput::learned; i-- > 0;) {
    results.results.push_back({b.input_shape(i), DType::float32});
  }
  const Tensors gradients = record_tuple(recurrence_grad_primitive, nodes_in(operands),
                                         std::move(results), b.attributes<CellKind>());
  for (std::size_t i = 0; i < RecurrenceInput::learned; ++i) {
    b.give(i, [&] { return gradients[RecurrenceGrad::gradient(i)]; });
  }
}

constexpr Primitive recurrence_primitive{Op::recurrence, recurrence_vjp};

Tensor or_else(const Tensor& x, const Tensor& otherwise) { return x.defined() ? x : otherwise; }

Tensors record_recurrence(const Cell& cell, const Tensor& projected, const Tensors& states,
                          const Tensor& mask, const Tensor& keep) {
  const Shape& state = states[0].shape();
  const Shape sequence = projected.shape().with(2, state[1]);
  const Tensor carry = cell.kind == CellKind::lstm ? states[1] : Tensor(0.0);
  Tuple results;
  for (const Shape& shape :
       {sequence, state, carry.shape(), cell.kind == CellKind::simple ? Shape{0} : sequence,
        projected.shape()}) {
    results.results.push_back({shape, DType::float32});
  }
  const Tensors all = record_tuple(
      recurrence_primitive,
      nodes_of(projected, cell.recurrent_kernel, or_else(cell.recurrent_bias, Tensor(0.0)),
               states[0], carry, or_else(mask, Tensor(true)), or_else(keep, Tensor(1.0))),
      std::move(results), cell.kind);
  return std::vector(all.begin(), all.begin() + 1 + states.count());
}

bool has_recurrent_kernel(const Cell& cell, DType dtype) {
  return dtype == DType::float32 && cell.reset_after && cell.activation.name == "tanh" &&
         cell.recurrent_activation.name == "sigmoid";
}

Tensors keep_recurrence_call(const Tensors& results, const Cell& cell, const Tensor& x,
                             const Tensors& states, const Tensor& mask) {
  Call call{recurrence_call, {static_cast<std::int64_t>(cell.kind), cell.reset_after ? 1 : 0}};
  for (const std::string& name : {cell.activation.name, cell.recurrent_activation.name}) {
    const auto* found = std::ranges::find(common_activations, name);
    if (found == common_activations.end()) return results;
    call.integers.push_back(found - common_activations.begin());
  }
  const Tensor no_bias = zeros({cell.kernel.shape()[1]});
  Tensors inputs{cast(x, DType::float32),
                 cell.kernel,
                 cell.recurrent_kernel,
                 or_else(cell.bias, no_bias),
                 or_else(cell.recurrent_bias, no_bias),
                 or_else(mask, Tensor(true))};
  for (const Tensor& state : states) inputs.push_back(state);
  return mark_call(results, inputs, std::move(call));
}

/// The results of a loop of no steps, or of an open number of them, from those of one step.
Tensors without_steps(const CellFunction& step, const Tensor& x, const Tensors& states) {
  const std::int64_t length = x.shape()[1];
  const auto stand_in = [](const Tensor& from, const Shape& shape) {
    return record(open_loop, nodes_of(from), shape, from.dtype());
  };
  const Tensors once = step(length == 0 ? sum(x, 1) : stand_in(x, x.shape().without(1)), states);
  const Shape shape = once[0].shape().inserted(1, length);
  Tensors results =
      length == 0 ? broadcast_to(expand_dims(once[0], 1), shape) : stand_in(once[0], shape);
  for (std::size_t i = 0; i < states.count(); ++i) {
    results.push_back(length == 0 ? states[i] : stand_in(once[i + 1], states[i].shape()));
  }
  return results;
}

/// Each row of `next` whose step is real, and otherwise that of `last`.
Tensor where_real(Tensor is_real, const Tensor& next, const Tensor& last) {
  while (is_real.rank() < next.rank()) is_real = expand_dims(is_real, -1);
  return where(is_real, next, or_else(last, Tensor(0.0, next.dtype())));
}

}  // namespace

Tensors run_step(const Cell& cell, const Tensor& x, const Tensors& states) {
  return projected_step(cell, plus_bias(matmul(x, cell.kernel), cell.bias), states, {});
}

Tensors run_sequence(const Cell& cell, const Tensor& x, const Tensors& states, const Tensor& mask,
                     const Tensor& keep) {
  // As a matrix, so that the product takes the bias in.
  const Tensor rows = reshape(x, {x.shape().without(2).elements(), x.shape()[2]});
  const Tensor projected = reshape(plus_bias(matmul(rows, cell.kernel), cell.bias),
                                   x.shape().with(2, cell.kernel.shape()[1]));
  const DType dtype = real_dtype_of(projected, states[0], states[states.count() - 1]);
  Tensors first;
  for (const Tensor& state : states) first.push_back(cast(state, dtype));
  Tensors results = (has_recurrent_kernel(cell, dtype) ? record_recurrence : unroll_cell)(
      cell, projected, first, mask, keep);
  if (!node_of(results[0])->symbolic || keep.defined() || dtype != DType::float32) return results;
  return keep_recurrence_call(results, cell, x, first, mask);
}

Tensors unroll(const CellFunction& step, const Tensor& x, Tensors states, const Tensor& mask,
               Tensor before) {
  if (x.shape()[1] == 0 || is_open(x.shape()[1])) return without_steps(step, x, states);
  const Tensors steps = unstack(x, 1);
  const Tensors are_real = mask.defined() ? unstack(mask, 1) : Tensors();
  Tensors outputs;
  for (std::size_t t = 0; t < steps.count(); ++t) {
    const Tensors next = step(steps[t], states);
    const auto settled = [&](const Tensor& value, const Tensor& last) {
      return mask.defined() ? where_real(are_real[t], value, last) : value;
    };
    before = settled(next[0], before);
    outputs.push_back(before);
    Tensors after;
    for (std::size_t i = 0; i < states.count(); ++i) {
      after.push_back(settled(next[i + 1], states[i]));
    }
    states = std::move(after);
  }
  Tensors results = stack(outputs, 1);
  for (const Tensor& state : states) results.push_back(state);
  return results;
}

Tensor carried_state(const Tensor& x, const Shape& shape, DType dtype) {
  return record(unknown_state, nodes_of(stop_gradient(x)), shape, dtype);
}

}  // namespace candor::detail
