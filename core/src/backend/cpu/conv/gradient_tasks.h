#pragma once

#include <array>
#include <vector>

#include "backend/cpu/conv/blocks.h"

namespace candor::detail::cpu {

/// How a kernel's gradient is cut up for the threads: into pieces of a matrix, which fit in cache,
/// and into shares of the batch, whose gradients are then added in order.
struct GradientCut {
  /// What an algorithm costs, in cycles.
  struct Costs {
    double for_each_weight;  ///< Over the whole batch.
    double for_each_line;    ///< To ready one row or one column of a piece, likewise.
    double for_each_copy;    ///< Of one weight, in one more share.
  };

  /// Smaller pieces ready their inputs more often, and more shares write more copies of the
  /// gradient. This takes the cheapest mix that keeps the threads evenly busy.
  static GradientCut cheapest(const Partition& threads, std::array<std::int64_t, 2> matrix,
                              std::array<std::int64_t, 2> largest_piece, Costs costs);

  std::array<std::int64_t, 2> matrix;
  std::int64_t rows;  ///< Of a piece.
  std::int64_t columns;
  std::int64_t shares;

  std::int64_t pieces() const { return divide_up(matrix[0], rows) * divide_up(matrix[1], columns); }
};

class GradientTasks {
 public:
  struct Piece {
    Range rows;
    Range columns;
  };

  GradientTasks(Partition threads, const GradientCut& cut, const Convolution& c,
                std::int64_t own_floats);

  std::int64_t shares() const { return shares_; }
  std::int64_t scratch_floats() const {
    return threads_.parts() * own_floats_ + (shares_ - 1) * share_floats_;
  }

  /// Calls `task(piece, share, gradient, scratch)`, which writes its piece of the gradient.
  template <class Compute>
  void run(const Factors& io, Compute task) const {
    float* others = io.scratch + threads_.parts() * own_floats_;
    threads_.share_out(std::ssize(pieces_) * shares_, [&](Task own) {
      const std::int64_t share = own.number / std::ssize(pieces_);
      task(pieces_[own.number % std::ssize(pieces_)], share,
           share == 0 ? io.result : others + (share - 1) * share_floats_,
           io.scratch + own.part * own_floats_);
    });
    if (shares_ > 1) add_shares(others, io.result);
  }

 private:
  void add_shares(const float* others, float* result) const;

  Partition threads_;
  std::vector<Piece> pieces_;
  std::int64_t shares_;
  std::int64_t own_floats_;
  Partition weights_;
  std::int64_t share_floats_;
};

}  // namespace candor::detail::cpu
