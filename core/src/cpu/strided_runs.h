#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "graph/op.h"

namespace candor::detail::cpu {

/// Visits the elements of a shape in row-major order, as runs that are evenly spaced in some other
/// array. Neighbouring axes are merged where the strides allow, to make the runs long.
class StridedRuns {
 public:
  StridedRuns(const Shape& shape, const Strides& strides) : offset_(strides.offset) {
    for (int axis = shape.rank() - 1; axis >= 0; --axis) {
      if (shape[axis] == 1) continue;
      if (rank_ > 0 && strides.steps[axis] == steps_[rank_ - 1] * sizes_[rank_ - 1]) {
        sizes_[rank_ - 1] *= shape[axis];
      } else {
        sizes_[rank_] = shape[axis];
        steps_[rank_++] = strides.steps[axis];
      }
    }
  }

  /// Reads an array of shape `from` as if it were broadcast to `to`.
  static StridedRuns broadcasting(const Shape& from, const Shape& to) {
    Strides strides;
    std::int64_t step = 1;
    for (int back = 1; back <= from.rank(); ++back) {
      strides.steps[to.rank() - back] = from[-back] == 1 ? 0 : step;
      step *= from[-back];
    }
    return {to, strides};
  }

  /// The spacing within a run.
  std::int64_t step() const { return steps_[0]; }

  /// Covers elements `begin` to `end`, calling `run(position, offset, length)`.
  template <class Run>
  void for_each(std::int64_t begin, std::int64_t end, Run run) const {
    std::array<std::int64_t, Shape::max_rank> index{};
    std::int64_t offset = offset_;
    std::int64_t rest = begin;
    for (int axis = 0; rest > 0; ++axis) {
      index[axis] = rest % sizes_[axis];
      rest /= sizes_[axis];
      offset += index[axis] * steps_[axis];
    }
    for (std::int64_t position = begin; position < end;) {
      const std::int64_t length = std::min(sizes_[0] - index[0], end - position);
      run(position, offset, length);
      position += length;
      offset -= index[0] * steps_[0];
      index[0] = 0;
      for (int axis = 1; axis < rank_; ++axis) {
        offset += steps_[axis];
        if (++index[axis] < sizes_[axis]) break;
        offset -= sizes_[axis] * steps_[axis];
        index[axis] = 0;
      }
    }
  }

  /// Copies elements `begin` to `end` of `from` to the start of `to`, converting them.
  template <class From, class To>
  void read(const From* from, std::int64_t begin, std::int64_t end, To* to) const {
    // A short row that repeats, as a bias does, is read once and then doubled.
    if (const std::int64_t count = end - begin; rank_ == 2 && steps_[1] == 0 && count > sizes_[0]) {
      read(from, begin, begin + sizes_[0], to);
      for (std::int64_t done = sizes_[0]; done < count; done *= 2) {
        std::copy_n(to, std::min(done, count - done), to + done);
      }
      return;
    }
    const std::int64_t spacing = step();
    // As in the gradient of a mean over a few channels.
    if (constexpr std::int64_t few = 4; rank_ == 2 && spacing == 0 && sizes_[0] <= few) {
      for (std::int64_t first = begin; first < std::min(end, begin + sizes_[0]); ++first) {
        const From* in = from + offset_ + first / sizes_[0] * steps_[1];
        for (std::int64_t i = 0; first + i * sizes_[0] < end; ++i) {
          to[first - begin + i * sizes_[0]] = static_cast<To>(in[i * steps_[1]]);
        }
      }
      return;
    }
    for_each(begin, end, [=](std::int64_t position, std::int64_t offset, std::int64_t length) {
      To* out = to + (position - begin);
      const From* in = from + offset;
      if (spacing == 0) {
        std::fill_n(out, length, static_cast<To>(*in));
      } else if (spacing == 1) {
        for (std::int64_t i = 0; i < length; ++i) out[i] = static_cast<To>(in[i]);
      } else {
        for (std::int64_t i = 0; i < length; ++i) out[i] = static_cast<To>(in[i * spacing]);
      }
    });
  }

 private:
  // The innermost axis comes first.
  int rank_ = 0;
  std::array<std::int64_t, Shape::max_rank> sizes_{1};
  std::array<std::int64_t, Shape::max_rank> steps_{};
  std::int64_t offset_;
};

}  // namespace candor::detail::cpu
