#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>

#include "backend/cpu/parallel.h"
#include "backend/cpu/simd/loops.h"

namespace candor::detail::cpu {

/// A (rows, channels) array, cut up for the loops that work channel by channel: see Rows.
class Channels {
 public:
  Channels(std::int64_t rows, std::int64_t channels)
      : rows_(rows),
        channels_(channels),
        width_(channels * repeats(rows, channels)),
        wide_rows_(divide_up(rows * channels, width_), width_),
        tasks_(tasks_for(wide_rows_, width_)),
        results_(channels, 2 * tasks_) {}

  std::int64_t rows() const { return rows_; }
  std::int64_t count() const { return channels_; }
  std::int64_t width() const { return width_; }

  /// Fills `wide` with `value(channel)`, repeated, and returns it.
  template <class Value>
  const float* spread(float* wide, Value value) const {
    for (std::int64_t c = 0; c < channels_; ++c) wide[c] = value(c);
    for (std::int64_t i = channels_; i < width_; i += channels_) {
      std::copy_n(wide, channels_, wide + i);
    }
    return wide;
  }

  /// Calls `body(offset, Rows)` on each task's share.
  template <class Body>
  void run(Body body) const {
    wide_rows_.share_out(tasks_, [&](Task task) {
      const std::int64_t begin = start_of(task.number);
      body(begin * width_, between(begin, start_of(task.number + 1)));
    });
  }

  std::size_t sum_scratch_bytes(int sums) const { return tasks_ * task_bytes(sums); }

  /// Adds up `sums` quantities for each channel. `body(offset, Rows, partial)` adds to `partial`,
  /// which is (sums, width). The result is (sums, channels), and lies in `scratch`.
  template <class Body>
  const double* sum(int sums, std::byte* scratch, Body body) const {
    // Float32 adds up a few rows at a time and float64 the rest, so long sums keep their precision.
    constexpr std::int64_t rows_in_float = 256;
    const auto totals_of = [&](std::int64_t task) {
      return reinterpret_cast<double*>(scratch + task * task_bytes(sums));
    };
    wide_rows_.share_out(tasks_, [&](Task task) {
      const std::int64_t end = start_of(task.number + 1);
      double* totals = totals_of(task.number);
      auto* partial = reinterpret_cast<float*>(totals + sums * channels_);
      std::fill_n(totals, sums * channels_, 0.0);
      for (std::int64_t row = start_of(task.number); row < end; row += rows_in_float) {
        std::fill_n(partial, sums * width_, 0.0F);
        body(row * width_, between(row, std::min(row + rows_in_float, end)), partial);
        fold(sums, partial, totals);
      }
    });
    double* result = totals_of(0);
    results_.run([&](int, std::int64_t begin, std::int64_t end) {
      for (std::int64_t task = 1; task < tasks_; ++task) {
        for (std::int64_t i = sums * begin; i < sums * end; ++i) result[i] += totals_of(task)[i];
      }
    });
    return result;
  }

 private:
  static std::int64_t repeats(std::int64_t rows, std::int64_t channels) {
    constexpr std::int64_t wide_enough = 128;
    constexpr std::int64_t widest_vector = 16;
    if (channels >= wide_enough) return 1;
    const std::int64_t whole_vectors = widest_vector / std::gcd(channels, widest_vector);
    const std::int64_t wanted = divide_up(wide_enough, channels * whole_vectors) * whole_vectors;
    return std::clamp<std::int64_t>(rows / 8, 1,
                                    wanted);  // Repeating must cost less than it saves.
  }

  /// Several for each thread if they are long, so that a fast core can help a slow one.
  static std::int64_t tasks_for(const Partition& rows, std::int64_t width) {
    const std::int64_t least_rows = std::max<std::int64_t>(64, 32'768 / width);
    const std::int64_t each = rows.parts() == 1 ? 1 : rows.count() / rows.parts() / least_rows;
    return rows.parts() * std::clamp<std::int64_t>(each, 1, 8);
  }

  std::int64_t start_of(std::int64_t task) const { return wide_rows_.count() * task / tasks_; }

  Rows between(std::int64_t begin, std::int64_t end) const {
    return {std::min(end * width_, rows_ * channels_) - begin * width_, width_};
  }

  std::size_t task_bytes(int sums) const {
    return divide_up(sums * (channels_ * 8 + width_ * 4), 64) * 64;
  }

  void fold(int sums, const float* partial, double* totals) const {
    for (int s = 0; s < sums; ++s) {
      for (std::int64_t i = 0; i < width_; i += channels_) {
        for (std::int64_t c = 0; c < channels_; ++c) {
          totals[s * channels_ + c] += partial[s * width_ + i + c];
        }
      }
    }
  }

  std::int64_t rows_;
  std::int64_t channels_;
  std::int64_t width_;
  Partition wide_rows_;
  std::int64_t tasks_;
  Partition results_;  ///< The channels, for adding up the tasks' sums.
};

}  // namespace candor::detail::cpu
