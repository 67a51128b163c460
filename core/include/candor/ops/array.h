#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "candor/tensor.h"

namespace candor {

Tensor zeros(const Shape& shape, DType dtype = DType::float32,
             Location where = Location::current());
Tensor ones(const Shape& shape, DType dtype = DType::float32, Location where = Location::current());
Tensor full(const Shape& shape, double value, DType dtype = DType::float32,
            Location where = Location::current());
/// 0, 1, ..., count - 1, as int32.
Tensor arange(std::int64_t count, Location where = Location::current());
/// start, start + step, ..., up to but not including `stop`.
Tensor arange(double start, double stop, double step, DType dtype,
              Location where = Location::current());
/// The same as int32 if all three are integers, and otherwise as float32.
template <Arithmetic Start, Arithmetic Stop, Arithmetic Step = int>
Tensor arange(Start start, Stop stop, Step step = 1, Location where = Location::current()) {
  return arange(static_cast<double>(start), static_cast<double>(stop), static_cast<double>(step),
                std::is_integral_v<decltype(start + stop + step)> ? DType::int32 : DType::float32,
                where);
}

/// `count` evenly spaced values, of which the first is `start` and the last is `stop`.
Tensor linspace(double start, double stop, std::int64_t count, DType dtype = DType::float32,
                Location where = Location::current());

/// The identity matrix.
Tensor eye(std::int64_t size, DType dtype = DType::float32, Location where = Location::current());
/// Zeros, with ones on diagonal `k`. Diagonals above the main one have positive numbers.
Tensor eye(std::int64_t rows, std::int64_t columns, int k = 0, DType dtype = DType::float32,
           Location where = Location::current());

/// One size may be -1: it takes what is left.
Tensor reshape(const Tensor& x, const Shape& shape, Location where = Location::current());
Tensor expand_dims(const Tensor& x, int axis, Location where = Location::current());
Tensor squeeze(const Tensor& x, int axis, Location where = Location::current());
Tensor broadcast_to(const Tensor& x, const Shape& shape, Location where = Location::current());

/// Axis i of the result is axis order[i] of `x`. With no order, the axes are reversed.
Tensor transpose(const Tensor& x, const std::vector<int>& order = {},
                 Location where = Location::current());

/// Part of an axis, as Python's begin:end:step. Negative positions count from the end. Unlike in
/// Python, a position outside the axis is an error. `{}` is the whole axis.
struct Range {
  std::optional<std::int64_t> begin{};
  std::optional<std::int64_t> end{};
  std::int64_t step = 1;
};

/// One range for each leading axis: slice(x, {{0, 8}, {}, {.step = -1}}).
Tensor slice(const Tensor& x, const std::vector<Range>& ranges,
             Location where = Location::current());

/// How many elements go at each end of an axis.
struct Margin {
  std::int64_t before = 0;
  std::int64_t after = 0;
};

/// Surrounds `x` with zeros, with one margin for each axis.
Tensor pad(const Tensor& x, const std::vector<Margin>& margins,
           Location where = Location::current());

/// What `pad` puts on either side of 1 2 3.
enum class PadMode : std::uint8_t {
  constant,   ///< v v | 1 2 3 | v v
  reflect,    ///< 3 2 | 1 2 3 | 2 1, so a margin must be shorter than its axis.
  symmetric,  ///< 2 1 | 1 2 3 | 3 2, so a margin must be no longer than its axis.
};

struct PadOptions {
  PadMode mode = PadMode::constant;
  double constant_values = 0;
};

Tensor pad(const Tensor& x, const std::vector<Margin>& margins, const PadOptions& options,
           Location where = Location::current());

Tensor concat(const Tensors& parts, int axis = 0, Location where = Location::current());
Tensor stack(const Tensors& parts, int axis = 0, Location where = Location::current());

/// Cuts `axis` into `sections` equal parts.
Tensors split(const Tensor& x, std::int64_t sections, int axis = 0,
              Location where = Location::current());
/// Cuts it before each of `positions`, as NumPy does: {2, 5} gives [0, 2), [2, 5) and the rest.
Tensors split(const Tensor& x, const std::vector<std::int64_t>& positions, int axis = 0,
              Location where = Location::current());
Tensors split(const Tensor& x, std::initializer_list<std::int64_t> positions, int axis = 0,
              Location where = Location::current());
/// The reverse of stack: one tensor for each entry of `axis`, without that axis.
Tensors unstack(const Tensor& x, int axis = 0, Location where = Location::current());

/// Picks entries of `axis`. In the result, the shape of `indices` takes that axis's place.
Tensor gather(const Tensor& x, const Tensor& indices, int axis = 0,
              Location where = Location::current());

/// Adds a last axis of `classes` float32 values, with a 1 at each label.
Tensor one_hot(const Tensor& labels, std::int64_t classes, Location where = Location::current());

/// one_hot for labels as Keras takes them: (n) or (n, 1), as integers or as whole floats.
Tensor to_categorical(const Tensor& labels, std::int64_t classes,
                      Location where = Location::current());

}  // namespace candor
