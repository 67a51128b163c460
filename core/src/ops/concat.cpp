#include <algorithm>
#include <utility>

#include "analysis/unlike_shapes.h"
#include "base/report.h"
#include "candor/ops.h"
#include "ops/backward.h"
#include "ops/internal.h"
#include "ops/mask_rules.h"

namespace candor {

using namespace detail;

namespace {

void concat_vjp(Backward& b) {
  const int axis = b.attributes<Axis>().index;
  std::vector<Range> ranges(axis + 1);
  std::int64_t begin = 0;
  for (std::size_t i = 0; i < b.input_count(); ++i) {
    const std::int64_t end = begin + b.input_shape(i)[axis];
    ranges[axis] = {std::exchange(begin, end), end};
    b.give(i, [&] { return slice(b.upstream(), ranges); });
  }
}

/// Along a masked axis, the masks are joined too.
Tensor concat_mask(const Node& node) {
  const int axis = std::get<Axis>(node.attributes).index;
  int rank = 0;
  for (const NodePtr& part : node.inputs) {
    if (part->mask != nullptr) rank = std::max(rank, part->mask->shape.rank());
  }
  if (axis >= rank) return mask_before_axis(node, axis);
  Tensors masks;
  for (const NodePtr& part : node.inputs) {
    const Tensor mask =
        part->mask != nullptr ? mask_with_rank(tensor_of(part->mask), rank) : Tensor(true);
    masks.push_back(broadcast_to(mask, leading_axes(part->shape, rank)));
  }
  return concat(masks, axis);
}

constexpr Primitive concat_primitive{
    .op = Op::concat,
    .vjp = concat_vjp,
    .call =
        [](const Node& node) {
          return std::optional(Call{"concat", {std::get<Axis>(node.attributes).index}});
        },
    .mask = concat_mask};

[[noreturn]] void reject_pair(const Tensor& a, const Tensor& b, int axis) {
  reject_unlike_shapes(a, b,
                       {.code = "shape-mismatch",
                        .message = fmt::format("{} and {} cannot be joined along axis {}",
                                               a.shape(), b.shape(), axis),
                        .fix = "crop or pad one side, so that every other axis agrees"});
}

}  // namespace

Tensor concat(const Tensors& parts, int axis, Location where) {
  const OpScope scope("concat", where);
  if (parts.empty()) reject_argument("the number of tensors", "above 0", 0);
  const Tensor& first = parts[0];
  const int position = axis_in(first.shape(), axis);
  Shape shape = first.shape().with(position, 0);
  DType dtype = first.dtype();
  for (const Tensor& part : parts) {
    if (part.rank() != first.rank() ||
        !shapes_agree(part.shape().without(position), shape.without(position))) {
      reject_pair(first, part, axis);
    }
    shape[position] = add_sizes(shape[position], part.shape()[position]);
    check_sizes(shape);
    if (part.dtype() != dtype) dtype = promote(dtype, part.dtype());
  }
  Nodes inputs;
  for (const Tensor& part : parts) inputs.push_back(node_of(cast(part, dtype)));
  return record(concat_primitive, std::move(inputs), shape, dtype, Axis{position});
}

Tensor stack(const Tensors& parts, int axis, Location where) {
  const OpScope scope("stack", where);
  Tensors expanded;
  for (const Tensor& part : parts) {
    if (!shapes_agree(part.shape(), parts[0].shape())) reject_pair(parts[0], part, axis);
    expanded.push_back(expand_dims(part, axis));
  }
  return concat(expanded, axis);
}

}  // namespace candor
