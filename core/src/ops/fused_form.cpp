#include "ops/fused_form.h"

#include <algorithm>

#include "candor/ops/array.h"
#include "ops/backward.h"
#include "runtime/evaluate.h"

// A kernel's own node is constant to grad(). A view of its result carries the gradients: its inputs
// are the kernel's results and then the op's inputs.

namespace candor::detail {
namespace {

struct FormUse {
  FusedForm form;  ///< With no `backward` for a view of a gradient.
  std::size_t results;
};

void form_vjp(Backward& b);

Tensor view_with_form(const Tensors& results, const Tensors& inputs, FusedForm form) {
  static constexpr Primitive primitive{Op::view, form_vjp};
  Nodes nodes = nodes_in(results);
  for (const Tensor& input : inputs) nodes.push_back(node_of(input));
  return record(primitive, std::move(nodes), results[0].shape(), results[0].dtype(), {},
                make_payload(FormUse{std::move(form), results.count()}));
}

/// The gradient of one input, as a function of the inputs and then the upstream gradient.
FusedForm gradient_form(const FusedForm& form, std::size_t input) {
  const auto definition = [of = form.definition, input](const Tensors& in) {
    const Tensor result = of(std::vector(in.begin(), in.end() - 1));
    const Tensor gradient = backpropagate(walk_backward(result), in.end()[-1], in[input]).front();
    return gradient.defined() ? gradient : zeros(in[input].shape());
  };
  return {definition, {}, {}, 0};
}

void form_vjp(Backward& b) {
  const FormUse& use = *b.node().carried<FormUse>();
  Tensors results;
  Tensors inputs;
  bool has_kernel = true;
  for (std::size_t i = 0; i < b.input_count(); ++i) {
    (i < use.results ? results : inputs).push_back(b.input(i));
    if (i >= use.results + use.form.gradients && b.needs(i)) has_kernel = false;
  }
  if (!has_kernel || b.dtype() != DType::float32 || use.form.gradients == 0) {
    b.differentiate([&](const Tensors& in) {
      return use.form.definition(std::vector(in.begin() + use.results, in.end()));
    });
    return;
  }
  const Tensors gradients = use.form.backward(inputs, results, b.upstream());
  inputs.push_back(b.upstream());
  for (std::size_t i = 0; i < use.form.gradients; ++i) {
    b.give(use.results + i,
           [&] { return view_with_form(gradients[i], inputs, gradient_form(use.form, i)); });
  }
}

}  // namespace

Tensor record_either_form(FusedForm form, const Tensors& inputs) {
  const UnmaskedScope unmasked;
  const auto is_symbolic = [](const Tensor& x) { return node_of(x)->symbolic; };
  if (!optimizing() || inputs[0].dtype() != DType::float32 ||
      std::ranges::any_of(inputs, is_symbolic)) {
    return form.definition(inputs);
  }
  const Tensors results = form.forward(inputs);
  return view_with_form(results, inputs, std::move(form));
}

}  // namespace candor::detail
