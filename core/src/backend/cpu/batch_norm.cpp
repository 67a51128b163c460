#include <algorithm>

#include "backend/cpu/channels.h"
#include "backend/cpu/kernels.h"
#include "backend/math/elements.h"

// oneDNN's CPU batch norm cannot take in a residual add, nor hand the masked gradient to the
// shortcut, so each would cost another pass over the activations.

namespace candor::detail::cpu {
namespace {

Channels channels_of(const Value& x) { return {x.elements() / x.shape[-1], x.shape[-1]}; }

/// Scratch memory that starts with `count` per-channel arrays, each repeated to a row's width.
class WideArrays {
 public:
  WideArrays(const Channels& channels, int count)
      : channels_(channels), stride_(divide_up(channels.width(), 16) * 16), count_(count) {}

  std::size_t bytes() const { return count_ * stride_ * sizeof(float); }

  template <class Value>
  const float* fill(const Operands& io, int index, Value value) const {
    return channels_.spread(reinterpret_cast<float*>(io.scratch) + index * stride_, value);
  }

  const float* copy(const Operands& io, int index, const float* values) const {
    return fill(io, index, [=](std::int64_t c) { return values[c]; });
  }

 private:
  Channels channels_;
  std::int64_t stride_;
  int count_;
};

/// A (2, channels) array of means and variances.
struct Moments {
  const float* values;
  std::int64_t channels;
  float epsilon;

  float inverse_deviation(std::int64_t c) const {
    return detail::inverse_deviation(values[channels + c], epsilon);
  }
};

const float* advance(const float* optional, std::int64_t offset) {
  return optional != nullptr ? optional + offset : nullptr;
}

}  // namespace

Kernel make_moments(const Instruction& instruction) {
  const Channels channels = channels_of(instruction.inputs[0]);
  const WideArrays arrays(channels, 1);
  const auto run = [=](const Operands& io) {
    const float* x = io.in(0);
    const std::int64_t count = channels.count();
    // Measured from a rough mean, the squares do not cancel when the mean dwarfs the deviation.
    const std::int64_t samples = std::min<std::int64_t>(channels.rows(), 7);
    const std::int64_t spacing = channels.rows() / samples * count;
    const float* shift = arrays.fill(io, 0, [&](std::int64_t c) {
      float total = 0;
      for (std::int64_t i = 0; i < samples; ++i) total += x[i * spacing + c];
      return total / static_cast<float>(samples);
    });
    const double* totals = channels.sum(
        2, io.scratch + arrays.bytes(), [&](std::int64_t offset, Rows rows, float* sums) {
          loops().shifted_moments(rows, x + offset, shift, sums, sums + rows.width);
        });
    const double share = 1 / static_cast<double>(channels.rows());
    for (std::int64_t c = 0; c < count; ++c) {
      const double mean = totals[c] * share;
      io.out()[c] = static_cast<float>(shift[c] + mean);
      io.out()[count + c] =
          static_cast<float>(std::max(totals[count + c] * share - mean * mean, 0.0));
    }
  };
  return {run, arrays.bytes() + channels.sum_scratch_bytes(2)};
}

Kernel make_batch_norm(const Instruction& instruction) {
  const Channels channels = channels_of(instruction.inputs[0]);
  const WideArrays arrays(channels, 3);
  const auto epsilon = static_cast<float>(instruction.get<NormSettings>().epsilon);
  const auto run = [=, fused = instruction.fused](const Operands& io) {
    const Moments moments{io.in(1), channels.count(), epsilon};
    const float* mean = arrays.copy(io, 0, moments.values);
    const float* scale = arrays.fill(
        io, 1, [&](std::int64_t c) { return io.in(2)[c] * moments.inverse_deviation(c); });
    const float* beta = arrays.copy(io, 2, io.in(3));
    const float* addend = fused.addend ? io.in(4) : nullptr;
    channels.run([&](std::int64_t offset, Rows rows) {
      loops().normalize(rows, {io.in(0) + offset, advance(addend, offset), mean, scale, beta,
                               fused.relu, fused.cap, io.out() + offset});
    });
  };
  Kernel kernel{run, arrays.bytes(), {0}};
  if (instruction.fused.addend) kernel.overwritable.push_back(4);
  return kernel;
}

Kernel make_batch_norm_sums(const Instruction& instruction) {
  const Channels channels = channels_of(instruction.inputs[1]);
  const WideArrays arrays(channels, 1);
  const auto epsilon = static_cast<float>(instruction.get<NormSettings>().epsilon);
  const auto run = [=, fused = instruction.fused](const Operands& io) {
    const std::int64_t count = channels.count();
    const Moments moments{io.in(2), count, epsilon};
    const float* mean = arrays.copy(io, 0, moments.values);
    const float* y = fused.mask ? io.in(3) : nullptr;
    const float* addend = fused.addend ? io.in(4) : nullptr;
    const double* totals = channels.sum(
        2, io.scratch + arrays.bytes(), [&](std::int64_t offset, Rows rows, float* sums) {
          loops().gradient_sums(
              rows, {io.in(0) + offset, advance(addend, offset), advance(y, offset),
                     io.in(1) + offset, mean, fused.mask ? io.out(1) + offset : nullptr, sums,
                     sums + rows.width, fused.cap});
        });
    for (std::int64_t c = 0; c < count; ++c) {
      io.out()[c] = static_cast<float>(totals[c]);
      io.out()[count + c] = static_cast<float>(totals[count + c]) * moments.inverse_deviation(c);
    }
  };
  Kernel kernel{run, arrays.bytes() + channels.sum_scratch_bytes(2)};
  if (instruction.fused.mask) kernel.overwritable = {0, 3};
  return kernel;
}

Kernel make_batch_norm_grad(const Instruction& instruction) {
  const Channels channels = channels_of(instruction.inputs[1]);
  const WideArrays arrays(channels, 4);
  const auto epsilon = static_cast<float>(instruction.get<NormSettings>().epsilon);
  const auto run = [=](const Operands& io) {
    const std::int64_t count = channels.count();
    const Moments moments{io.in(2), count, epsilon};
    const float* sums = io.in(4);
    const float share = 1 / static_cast<float>(channels.rows());
    const float* mean = arrays.copy(io, 0, moments.values);
    const float* scale = arrays.fill(
        io, 1, [&](std::int64_t c) { return io.in(3)[c] * moments.inverse_deviation(c); });
    const float* slope = arrays.fill(io, 2, [&](std::int64_t c) {
      return -scale[c] * moments.inverse_deviation(c) * sums[count + c] * share;
    });
    const float* shift =
        arrays.fill(io, 3, [&](std::int64_t c) { return -scale[c] * sums[c] * share; });
    channels.run([&](std::int64_t offset, Rows rows) {
      loops().input_gradient(rows, {io.in(0) + offset, io.in(1) + offset, mean, scale, slope, shift,
                                    io.out() + offset});
    });
  };
  return {run, arrays.bytes(), {1, 0}};
}

}  // namespace candor::detail::cpu
