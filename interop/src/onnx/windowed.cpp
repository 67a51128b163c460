#include <algorithm>

#include "onnx/values.h"

namespace candor::detail {
namespace {

Sizes both(Size2D size) { return {size.height, size.width}; }

/// The margins around `large`, first before and then after, with which the window gives `small`.
/// One that is below 0 counts the rows or columns that the window never reaches.
Sizes margins_of(const Window& window, const Shape& small, const Shape& large) {
  Sizes margins = both(window.pad_before);
  for (const int side : {0, 1}) {
    const std::int64_t reach = (small[side + 1] - 1) * both(window.strides)[side] +
                               (both(window.size)[side] - 1) * both(window.dilation)[side] + 1;
    margins.push_back(reach - large[side + 1] - margins[side]);
  }
  return margins;
}

}  // namespace

void export_windowed(const Node& node, OnnxValues& values) {
  const auto& window = std::get<Window>(node.attributes);
  const NodePtr& x = node.inputs.front();
  OnnxGraph& graph = values.graph;
  if (node.op() == Op::unpool) {
    if (window.pooling != Pooling::sum) reject_for_onnx(node, "it is part of a gradient");
    const Sizes factors{1, 1, window.size.height, window.size.width};
    const Tensor scales(std::vector<float>(factors.begin(), factors.end()), {4});
    const std::string result =
        graph.op("Resize", {values.planar(x), "", graph.constant(scales)},
                 {{"coordinate_transformation_mode", "asymmetric"}, {"nearest_mode", "floor"}});
    return values.set(node, result, true);
  }

  const bool is_transposed = node.op() == Op::conv_input_grad;
  Sizes margins = is_transposed ? margins_of(window, x->shape, node.shape)
                                : margins_of(window, node.shape, x->shape);
  const Sizes unreached{std::max<std::int64_t>(-margins[2], 0),
                        std::max<std::int64_t>(-margins[3], 0)};
  margins[2] += unreached[0];
  margins[3] += unreached[1];
  OnnxGraph::Settings settings{
      {"kernel_shape", both(window.size)}, {"strides", both(window.strides)}, {"pads", margins}};
  if (node.op() == Op::pool) {
    if (window.pooling == Pooling::sum || x != node.inputs.back()) {
      reject_for_onnx(node, "it is part of a gradient");
    }
    const char* type = window.pooling == Pooling::max ? "MaxPool" : "AveragePool";
    return values.set(node, graph.op(type, {values.planar(x)}, settings), true);
  }
  settings["dilations"] = both(window.dilation);
  settings["group"] = window.groups;
  if (is_transposed) settings["output_padding"] = unreached;
  const std::string kernel = values.transposed(node.inputs[1], {3, 2, 0, 1});
  values.set(
      node,
      graph.op(is_transposed ? "ConvTranspose" : "Conv", {values.planar(x), kernel}, settings),
      true);
}

}  // namespace candor::detail
