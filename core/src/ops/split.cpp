#include <fmt/ranges.h>

#include <utility>

#include "base/report.h"
#include "candor/ops/array.h"
#include "ops/backward.h"
#include "ops/internal.h"
#include "ops/mask_rules.h"

namespace candor {

using namespace detail;

namespace {

void split_vjp(Backward& b) {
  const int axis = b.attributes<Axis>().index;
  const bool drops_axis = b.upstream().rank() < b.input_shape(0).rank();
  b.give(0, [&] { return drops_axis ? stack(b.upstreams(), axis) : concat(b.upstreams(), axis); });
}

constexpr Primitive split_primitive{.op = Op::split, .vjp = split_vjp, .mask = no_mask};
constexpr Primitive part_primitive{Op::part, [](Backward& b) { b.give_to_tuple(); }};

/// Far more than any unrolled loop, and far less than would fill the memory with nodes.
void check_part_count(const Tensor& x, int axis, std::int64_t count) {
  if (is_open(count)) {
    fail({.code = "needs-a-layer",
          .message =
              fmt::format("axis {} of {} is open, so there is no telling how many parts it has",
                          axis, x.shape()),
          .fix = "give that axis a fixed size in the Input, or leave the Input out"});
  }
  if (count < 1 || count > 1 << 22) {
    reject_argument("the number of parts", "from 1 to 2^22", static_cast<double>(count));
  }
}

Tensors split_into(const Tensor& x, int axis, const std::vector<Shape>& shapes, const char* name,
                   std::span<const std::int64_t> arguments);

/// Gives the parts of `x` its mask, or their parts of it.
Tensors share_mask(Tensors parts, const Tensor& x, int axis, const char* name,
                   std::span<const std::int64_t> arguments) {
  const Tensor mask = mask_on(x);
  if (!mask.defined()) return parts;
  if (axis >= mask.rank()) {
    for (const Tensor& part : parts) set_mask(part, mask);
    return parts;
  }
  const int rank = mask.rank() - (x.rank() - parts[0].rank());
  if (rank == 0) return parts;
  std::vector<Shape> shapes;
  for (const Tensor& part : parts) shapes.push_back(leading_axes(part.shape(), rank));
  const Tensors masks = split_into(mask, axis, shapes, name, arguments);
  for (std::size_t i = 0; i < parts.count(); ++i) set_mask(parts[i], masks[i]);
  return parts;
}

Tensors split_into(const Tensor& x, int axis, const std::vector<Shape>& shapes, const char* name,
                   std::span<const std::int64_t> arguments) {
  Tuple tuple;
  tuple.results.reserve(shapes.size());
  for (const Shape& shape : shapes) tuple.results.push_back({shape, x.dtype()});
  Tensors parts = record_tuple(split_primitive, nodes_of(x), std::move(tuple), Axis{axis});
  return keep_call(share_mask(std::move(parts), x, axis, name, arguments), {x}, [&] {
    Call call{name, {axis}};
    call.integers.insert(call.integers.end(), arguments.begin(), arguments.end());
    return call;
  });
}

}  // namespace

Tensors detail::record_tuple(const Primitive& primitive, Nodes inputs, Tuple results,
                             Attributes attributes) {
  // It has its first result's dtype, so that gradients know whether to come this way.
  const DType first = results.results.front().dtype;
  const Tensor tuple = record(primitive, std::move(inputs), {}, first, std::move(attributes),
                              make_payload(std::move(results)));
  const auto cohort = std::make_shared<Cohort>();
  std::vector<Tensor> parts;
  for (const auto& [shape, dtype] : node_of(tuple)->carried<Tuple>()->results) {
    parts.push_back(record(part_primitive, nodes_of(tuple), shape, dtype,
                           Axis{static_cast<int>(parts.size())}));
    cohort->members.push_back(node_of(parts.back()));
  }
  node_of(tuple)->cohort = cohort;
  return parts;
}

Tensors split(const Tensor& x, std::int64_t sections, int axis, Location where) {
  const OpScope scope("split", where);
  const int position = axis_in(x.shape(), axis);
  check_part_count(x, position, sections);
  const std::int64_t size = x.shape()[position];
  if (size % sections != 0 && !is_free(size)) {
    fail({.code = "shape-mismatch",
          .message = fmt::format("axis {} of {} cannot be cut into {} equal parts", axis, x.shape(),
                                 sections),
          .fix = "use a number that divides its size, or list the positions to cut at, as in "
                 "split(x, {2, 5}, axis)"});
  }
  const Shape part = x.shape().with(position, divide_sizes(size, sections));
  return split_into(x, position, std::vector(sections, part), "split", {&sections, 1});
}

Tensors split(const Tensor& x, const std::vector<std::int64_t>& positions, int axis,
              Location where) {
  const OpScope scope("split", where);
  const int place = axis_in(x.shape(), axis);
  check_part_count(x, place, std::ssize(positions) + 1);
  const std::int64_t size = x.shape()[place];
  std::vector<Shape> shapes;
  std::int64_t begin = 0;
  for (const std::int64_t given : positions) {
    const std::int64_t end = given < 0 ? given + size : given;
    if (end < begin || end > size) {
      fail({.code = "index-range",
            .message = fmt::format("axis {} of {} cannot be cut at ({})", axis, x.shape(),
                                   fmt::join(positions, ", ")),
            .fix = "list where each part after the first begins, in order; these are not sizes"});
    }
    const std::int64_t count = end - std::exchange(begin, end);
    shapes.push_back(x.shape().with(place, count < least_symbol ? count : resized(size, count)));
  }
  const std::int64_t rest = size - begin;
  shapes.push_back(x.shape().with(place, rest < least_symbol ? rest : resized(size, rest)));
  return split_into(x, place, shapes, "split_at", positions);
}

Tensors split(const Tensor& x, std::initializer_list<std::int64_t> positions, int axis,
              Location where) {
  return split(x, std::vector(positions), axis, where);
}

Tensors unstack(const Tensor& x, int axis, Location where) {
  const OpScope scope("unstack", where);
  const int position = axis_in(x.shape(), axis);
  const std::int64_t count = x.shape()[position];
  if (count == 0) return {};
  check_part_count(x, position, count);
  return split_into(x, position, std::vector(count, x.shape().without(position)), "unstack", {});
}

}  // namespace candor
