#include "chain.h"

#include "base/report.h"
#include "candor/ops/elementwise.h"
#include "graph/node.h"

namespace candor::detail {

void Chain::start(const Tensor& input) {
  if (!node_of(input)->symbolic || node_of(input)->op() != Op::leaf) {
    fail({.code = "invalid-model",
          .message = "a Sequential takes layers, but this entry is a tensor",
          .fix = "pass the layer itself, without calling it; only an Input can come before the "
                 "layers"});
  }
  if (!layers_.empty() || !end_.empty()) {
    fail({.code = "invalid-model",
          .message = "an Input can only be the first entry of a Sequential",
          .fix = "move it to the front; for several inputs, use a functional Model"});
  }
  input_ = end_ = input;
  state().input_names = {name_of_input(input)};
  input_dtype_ = input.dtype();
  state().first_inputs = {{input.shape(), input.dtype()}};
  state().input_shapes = state().output_shapes = {input.shape()};
}

void Chain::append(const Layer& layer) {
  // Adopted first, so that an error in its call gives its numbered name.
  LayerState& child = LayerAccess::state(layer);
  const std::size_t children = state().children.size();
  state().adopt(child);
  std::vector<Shape> shapes;
  if (!end_.empty()) {
    try {
      end_ = layer(end_);
    } catch (...) {
      if (state().children.size() > children) state().disown_last();
      throw;
    }
    for (const Tensor& output : end_) shapes.push_back(output.shape());
  }
  state().output_shapes = std::move(shapes);
  state().output_names = {layer.name()};
  layers_.push_back(layer);
  const Nodes results = nodes_in(end_);
  originals_.emplace_back(results.begin(), results.end());
  forget_wiring();
}

Config Chain::describe(Describer& describer) const {
  std::vector<std::size_t> places;
  places.reserve(layers_.size());
  for (const Layer& layer : layers_) places.push_back(describer.add(layer));
  return {{"input", end_.empty() ? Config() : describe_first_inputs(*this).item(0)},
          {"layers", Config::list(places)}};
}

Tensors Chain::own_inputs() {
  if (!input_.empty()) return input_;
  if (state().first_inputs.empty()) {
    fail(
        {.code = "not-built",
         .message = fmt::format("'{}' does not know its input's shape yet", name()),
         .fix = "start it with Input({...}), or call model.build({...}) with one example's shape"});
  }
  for (const auto& [shape, dtype] : state().first_inputs) {
    input_.push_back(Input(shape.without(0), {dtype}));
  }
  return input_;
}

Tensors Chain::wire(const Tensors& inputs, const Context& ctx, Wiring& wiring) const {
  Tensors values = end_.empty() ? inputs : Tensors(cast(inputs, input_dtype_));
  for (std::size_t i = 0; i < layers_.size(); ++i) {
    values = wiring.call(layers_[i], values, ctx, originals_[i]);
  }
  return values;
}

Tensors Chain::call(const Tensors& inputs, const Context& ctx) {
  Tensors values = end_.empty() ? inputs : Tensors(cast(inputs, input_dtype_));
  for (const Layer& layer : layers_) values = layer(values, ctx);
  return values;
}

}  // namespace candor::detail
