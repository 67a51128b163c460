// Operators that work along axes.

#include <algorithm>
#include <array>
#include <cmath>

#include "candor/ops/rearrange.h"
#include "imported/node_call.h"
#include "ops/image.h"

namespace candor::detail::imported {
namespace {

using Reducer = Tensor (*)(const Tensor&, const Axes&, ReduceOptions, Location);

Tensor unchanged(const Tensor& x, Location /*where*/) { return x; }

/// In ONNX, the extreme of no numbers is the infinity with this sign.
template <Reducer reducer, int sign>
Tensor or_infinity(const Tensor& x, const Axes& axes, ReduceOptions options, Location where) {
  if (!is_floating(x.dtype()) || std::ranges::count(x.shape(), 0) == 0) {
    return reducer(x, axes, options, where);
  }
  return sum(x, axes, options, where) + sign * HUGE_VAL;
}

/// after(reducer(before(x)))
template <Reducer reducer, Tensor (*before)(const Tensor&, Location) = unchanged,
          Tensor (*after)(const Tensor&, Location) = unchanged>
Values reduction(const NodeCall& call) {
  const Location here = Location::current();
  const Value& x = call.value(0);
  const Integers given = call.list_or_input("axes", 1);
  const bool keepdims = call.flag("keepdims", true);
  std::vector<int> axes = axes_held(Layout::file, x.tensor.rank());
  if (!given.empty()) axes.clear();
  for (const std::int64_t axis : given) axes.push_back(x.place_of(axis));
  Tensor y = before(x.tensor, here);
  if (!given.empty() || !call.flag("noop_with_empty_axes")) {
    y = reducer(y, axes, {.keepdims = keepdims || x.layout != Layout::file}, here);
  }
  const Value kept(typed_like(after(y, here), x.tensor), x.layout);
  if (keepdims || x.layout == Layout::file ||
      (given.empty() && call.flag("noop_with_empty_axes"))) {
    return kept;
  }
  Shape shape;
  for (int axis = 0; axis < y.rank(); ++axis) {
    const int place = x.place_of(axis);
    if (std::ranges::count(axes, place) == 0) shape = shape.inserted(-1, y.shape()[place]);
  }
  return reshape(kept.in(Layout::file), shape);
}

template <Tensor (*find)(const Tensor&, int, ReduceOptions, Location)>
Values position_of_extreme(const NodeCall& call) {
  const Tensor x = call[0];
  const int axis = call.axis(0);
  const bool takes_last = call.flag("select_last_index");
  Tensor found = find(takes_last ? flip(x, axis) : x, axis, {call.flag("keepdims", true)},
                      Location::current());
  if (takes_last) found = size_as_tensor(x.shape()[axis], DType::int32) - 1 - found;
  return cast(found, DType::int64);
}

Tensor hardmax(const Tensor& x, int axis, Location /*where*/) {
  const Tensor entries = with_trailing_axes(arange(x.shape()[axis]), x.rank() - axis);
  return cast(argmax(x, axis, {.keepdims = true}) == entries, x.dtype());
}

/// Before opset 13, these took all the axes from `axis` on as one.
template <Tensor (*function)(const Tensor&, int, Location)>
Values over_classes(const NodeCall& call) {
  const Location here = Location::current();
  const Value& x = call.value(0);
  const bool is_old = call.settings().opset < 13;
  const int axis = call.axis(is_old ? 1 : -1);
  if (!is_old || axis == x.tensor.rank() - 1) {
    return Value(function(x.tensor, x.place_of(axis), here), x.layout);
  }
  const Shape shape = x.shape();
  const Shape rows{size_between(shape, 0, axis), size_between(shape, axis, shape.rank())};
  return reshape(function(reshape(call[0], rows), 1, here), shape);
}

Values run_cumsum(const NodeCall& call) {
  const Value& x = call.value(0);
  const Integers axis = call.integers(1);
  call.require(axis.size() == 1, "one axis");
  const CumsumOptions options{call.flag("exclusive"), call.flag("reverse")};
  return Value(typed_like(cumsum(x.tensor, x.place_of(axis[0]), options), x.tensor), x.layout);
}

constexpr std::string_view reducing = "axes keepdims noop_with_empty_axes";

constexpr auto reduction_table = std::to_array<Operator>({
    {"ArgMax", position_of_extreme<argmax>, "axis keepdims select_last_index"},
    {"ArgMin", position_of_extreme<argmin>, "axis keepdims select_last_index"},
    {"CumSum", run_cumsum, "exclusive reverse"},
    {"Hardmax", over_classes<hardmax>, "axis"},
    {"LogSoftmax", over_classes<log_softmax>, "axis"},
    {"ReduceL1", reduction<sum, abs>, reducing},
    {"ReduceL2", reduction<sum, square, sqrt>, reducing},
    {"ReduceLogSum", reduction<sum, unchanged, log>, reducing},
    {"ReduceLogSumExp", reduction<or_infinity<logsumexp, -1>>, reducing},
    {"ReduceMax", reduction<or_infinity<max, -1>>, reducing},
    {"ReduceMean", reduction<mean>, reducing},
    {"ReduceMin", reduction<or_infinity<min, 1>>, reducing},
    {"ReduceProd", reduction<prod>, reducing},
    {"ReduceSum", reduction<sum>, reducing},
    {"ReduceSumSquare", reduction<sum, square>, reducing},
    {"Softmax", over_classes<softmax>, "axis"},
});

}  // namespace

std::span<const Operator> reduction_operators() { return reduction_table; }

}  // namespace candor::detail::imported
