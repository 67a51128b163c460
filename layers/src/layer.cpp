#include "candor/layer.h"

#include <algorithm>

#include "invoke.h"
#include "layer_call.h"
#include "layer_state.h"
#include "runtime/context_access.h"
#include "runtime/record.h"
#include "runtime/step.h"

namespace candor {

using namespace detail;

namespace {

Tensors call_on_inputs(const Layer& layer, const Tensors& inputs, const Context* ctx,
                       Location where) {
  const Step dry_run;  // Whatever the layer assigns is dropped.
  const Context context = ctx != nullptr ? *ctx : Context();
  const Tensors results = invoke(LayerAccess::module(layer), inputs, &context, where);
  const auto made = std::make_shared<const LayerCall>(
      LayerCall{layer, ContextAccess::is_stated(context) ? std::optional(context) : std::nullopt,
                results.count()});
  const SiteScope site({.where = where, .layer = &LayerAccess::state(layer).shared_origin});
  Tensors outputs;
  for (const Tensor& result : results) {
    Nodes nodes = nodes_in(inputs);
    nodes.insert(nodes.begin(), node_of(result));
    outputs.push_back(record(mark_primitive, std::move(nodes), result.shape(), result.dtype(), {},
                             make_payload(LayerResult{made, outputs.count()})));
  }
  return outputs;
}

Tensors call(const Layer& layer, const Tensors& inputs, const Context* ctx, Location where) {
  const auto is_symbolic = [](const Tensor& x) { return x.defined() && node_of(x)->symbolic; };
  LayerAccess::state(layer);
  ModuleBase& module = LayerAccess::module(layer);
  if (std::ranges::none_of(inputs, is_symbolic)) return invoke(module, inputs, ctx, where);

  Tensors outputs = call_on_inputs(layer, inputs, ctx, where);
  if (outputs.count() == 1) {
    std::vector<SymbolicCall>& calls = Step::current().symbolic_calls;
    if (calls.size() == calls.capacity()) {
      std::erase_if(calls, [](const SymbolicCall& old) { return old.input.expired(); });
    }
    calls.push_back(
        {LayerAccess::state(layer).origin, where, node_of(inputs[0]), node_of(outputs)});
  }
  return outputs;
}

}  // namespace

Tensors Layer::operator()(const Tensors& inputs, const Context& ctx, Location where) const {
  return call(*this, inputs, &ctx, where);
}

Tensors Layer::operator()(const Tensors& inputs, Location where) const {
  return call(*this, inputs, nullptr, where);
}

}  // namespace candor
