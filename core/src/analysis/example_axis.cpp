#include "analysis/example_axis.h"

#include <algorithm>
#include <optional>

#include "analysis/facts.h"
#include "backend/math/indexing.h"
#include "base/report.h"

namespace candor::detail {
namespace {

/// Position p of `axis` belongs to example (p / run) % examples.
struct ExampleAxis {
  int axis;
  std::int64_t run = 1;

  friend bool operator==(const ExampleAxis&, const ExampleAxis&) = default;
};

std::optional<ExampleAxis> after_reshape(const Shape& from, const Shape& to, ExampleAxis held,
                                         std::int64_t examples) {
  const std::int64_t stride = row_major(from).steps[held.axis] * held.run;
  const Strides steps = row_major(to);
  for (int axis = 0; axis < to.rank() && to.elements() > 0; ++axis) {
    const std::int64_t run = stride / steps.steps[axis];
    if (run > 0 && stride % steps.steps[axis] == 0 && to[axis] % (run * examples) == 0) {
      return ExampleAxis{axis, run};
    }
  }
  return std::nullopt;
}

std::optional<int> axis_with(const Shape& shape, const Strides& strides, std::int64_t size,
                             std::int64_t step) {
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == size && strides.steps[axis] == step) return axis;
  }
  return std::nullopt;
}

/// What becomes of an `axis` of input `k`. Nothing if the op works along it, or may.
std::optional<int> axis_of_result(const Node& node, std::size_t k, int axis) {
  const Shape& from = node.inputs[k]->shape;
  const int gained = node.shape.rank() - from.rank();
  const auto same_if = [=](bool holds) { return holds ? std::optional(axis) : std::nullopt; };
  const auto* along = std::get_if<Axis>(&node.attributes);
  switch (node.op()) {
    case Op::map:
    case Op::unit_range: return axis + gained;
    case Op::strided_read:
      return axis_with(node.shape, std::get<Strides>(node.attributes), from[axis],
                       row_major(from).steps[axis]);
    case Op::strided_write:
      if (k > 0) return axis;
      return axis_with(node.shape, row_major(node.shape), from[axis],
                       std::get<Strides>(node.attributes).steps[axis]);
    case Op::concat:
    case Op::split: return same_if(axis != along->index);
    case Op::part: {
      const Node& tuple = *node.inputs[0];
      const bool is_unstacked = tuple.op() == Op::split && !tuple.inputs.empty() &&
                                node.shape.rank() < tuple.inputs[0]->shape.rank();
      return is_unstacked && axis > std::get<Axis>(tuple.attributes).index ? axis - 1 : axis;
    }
    case Op::gather:
      if (k > 0) return along->index + axis;
      return axis > along->index ? axis + gained : same_if(axis < along->index);
    case Op::reduce: {
      const auto& fold = std::get<Reduction>(node.attributes);
      return axis >= fold.last ? axis + gained : same_if(axis < fold.first);
    }
    case Op::matmul: {
      const int last = from.rank() - 1;
      if (axis < last - 1) return axis;
      const auto [a, b] = std::get<Transposes>(node.attributes);
      const bool is_summed = (axis == last) == (k == 0 ? !a : b);
      return is_summed ? std::nullopt : std::optional(k == 0 ? last - 1 : last);
    }
    case Op::softmax:
    case Op::log_softmax:
    case Op::row_norm:
    case Op::batch_norm: return same_if(axis < from.rank() - 1);
    case Op::conv:
    case Op::conv_input_grad: return same_if(axis == 0 && k == 0);
    case Op::pool:
    case Op::unpool:
    case Op::recurrence:
    case Op::attention: return same_if(axis == 0);
    case Op::plain: {
      const auto* given = std::get_if<Arguments>(&node.attributes);
      return same_if(given != nullptr && gained == 0 && axis != given->front());
    }
    default: return std::nullopt;
  }
}

std::size_t inputs_of_value(const Node& node) {
  return std::min<std::size_t>(node.inputs.size(), node.op() == Op::view ? 1 : SIZE_MAX);
}

}  // namespace

const Node* first_to_mix_examples(const Tensor& output, std::span<const Tensor> inputs) {
  const std::int64_t examples = inputs.front().shape()[0];
  const Nodes sources = nodes_in(inputs);
  const std::scoped_lock lock(graph_mutex());
  const Walk walk({&node_of(output), 1}, inputs_of_value);
  std::vector<std::optional<ExampleAxis>> held(walk.size());
  std::vector<const Node*> culprit(walk.size());
  for (int i = 0; i < walk.size(); ++i) {
    const Node& node = *walk[i];
    if (std::ranges::count(sources, walk[i]) > 0) held[i] = ExampleAxis{0};
    const std::span<const int> in = walk.inputs(i);
    const bool joins_features = node.op() == Op::concat && std::ranges::any_of(in, [&](int input) {
                                  return held[input].has_value();
                                });
    bool mixes = false;
    for (std::size_t k = 0; k < in.size(); ++k) {
      const std::optional<ExampleAxis>& from = held[in[k]];
      if (culprit[i] == nullptr && (from || !joins_features)) culprit[i] = culprit[in[k]];
      if (!from) continue;
      std::optional<ExampleAxis> to;
      if (node.op() == Op::view) {
        to = after_reshape(node.inputs[0]->shape, node.shape, *from, examples);
      } else if (const std::optional<int> axis = axis_of_result(node, k, from->axis)) {
        to = ExampleAxis{*axis, from->run};
      }
      mixes = mixes || !to || (held[i] && held[i] != to);
      if (to) held[i] = to;
    }
    if (mixes && culprit[i] == nullptr) culprit[i] = &node;
  }
  return culprit[walk.roots().front()];
}

const Node* last_softmax_over_examples(const Walk& loss) {
  std::vector<char> feeds_a_layer(loss.size());
  for (int i = loss.size(); i-- > 0;) {
    const Node& node = *loss[i];
    const bool is_product = node.op() == Op::matmul || node.op() == Op::reduce;
    for (const int input : loss.inputs(i)) {
      if (feeds_a_layer[i] != 0 || (is_product && node.layer != nullptr)) feeds_a_layer[input] = 1;
    }
    const bool is_softmax = node.op() == Op::softmax || node.op() == Op::log_softmax;
    // A square one may compare examples with each other, and a single column may rank them.
    if (!is_softmax || feeds_a_layer[i] != 0 || loss.inputs(i).empty() || node.shape.rank() != 2 ||
        node.shape[0] < 2 || node.shape[0] == node.shape[1]) {
      continue;
    }
    // For any axis but the last, the op begins with a transpose of its own.
    const int turned = loss.inputs(i).front();
    if (loss[turned]->op() != Op::strided_read || loss[turned]->op_name != node.op_name ||
        loss.inputs(turned).empty()) {
      continue;
    }
    const NodePtr& scores = loss[loss.inputs(turned).front()];
    const bool is_layers = scores->layer != nullptr && !scores->written_by_user;
    if (is_layers && !is_made_of_weights(tensor_of(scores))) return &node;
  }
  return nullptr;
}

Diagnostic mixed_examples(const Node& culprit) {
  const bool is_reshape = culprit.op() == Op::view;
  const bool is_statistic = culprit.op() == Op::reduce || culprit.op() == Op::moments;
  return as_warning(
      {.code = "examples-mixed",
       .message = fmt::format("{} mixes the examples of a batch", describe_op(culprit)),
       .facts = {"so the output for one example depends on which others come with it"},
       .fix = is_reshape ? "keep the batch axis in front; to change the order of axes, use "
                           "transpose, as reshape moves no value"
              : is_statistic
                  ? "name the axes, and leave out axis 0, which counts the examples; for "
                    "statistics of the data, use Normalization or BatchNorm"
                  : "work along another axis: axis 0 counts the examples, and -1 is the features "
                    "or classes",
       .where = line_of(culprit)});
}

}  // namespace candor::detail
