#pragma once

#include "backend/cuda/work/channels.h"
#include "backend/cuda/work/matrices.h"

// Convolutions that keep each channel to itself. Their indexers leave the channels out.

namespace candor::detail::cuda {

/// The forward pass, or the input's gradient. An item is one channel of `lanes` pixels, which share
/// the work on each tap.
struct Depthwise {
  Divisor64 channels;
  Factor images;  ///< Pixels by taps.
  const float* kernel;
  Indexer taps;
  Indexer pixels;  ///< The result's.
  float* out;
  Epilogue epilogue;

  std::int64_t items() const { return divide_up(pixels.count, lanes) * channels.size(); }

  CANDOR_EVERYWHERE void operator()(std::int64_t item) const {
    const std::int64_t c = channels.take_from(item);
    const auto first = static_cast<std::int32_t>(item * lanes);
    std::array<Spot, lanes> patches;
    Places places;
    CANDOR_UNROLL
    for (int k = 0; k < lanes; ++k) {
      patches[k] = images.lines(first + k);
      places[k] = first + k < pixels.count ? pixels(first + k).offset + c : -1;
    }
    Lanes<float> sums{};
    for (std::int32_t tap = 0; tap < taps.count; ++tap) {
      const Spot within = images.depth(tap);
      const float weight = kernel[taps(tap).offset + c];
      CANDOR_UNROLL
      for (int k = 0; k < lanes; ++k) {
        const Spot spot = patches[k] + within;
        if (images.frame.contains(spot)) sums[k] += images.values[spot.offset + c] * weight;
      }
    }
    epilogue.store(sums, epilogue.channel(c), places, out);
  }
};

/// The kernel's gradient, for a Fold over the pixels. A result is one channel of `lanes` taps.
struct DepthwiseGradient {
  using Total = Lanes<float>;

  Divisor64 channels;
  Factor images;  ///< Pixels by taps.
  const float* dy;
  Indexer taps;
  float* out;

  CANDOR_EVERYWHERE Total term(std::int64_t, std::int64_t pixel, std::int64_t result) const {
    const std::int64_t c = channels.take_from(result);
    const Spot patch = images.lines(static_cast<std::int32_t>(pixel));
    const float gradient = dy[pixel * channels.size() + c];
    Total terms;
    CANDOR_UNROLL
    for (int k = 0; k < lanes; ++k) {
      const Spot spot = patch + images.depth(static_cast<std::int32_t>(result * lanes + k));
      terms[k] = images.frame.contains(spot) ? images.values[spot.offset + c] * gradient : 0;
    }
    return terms;
  }

  CANDOR_EVERYWHERE Total join(Total a, Total b) const {
    return {{a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3]}};
  }

  CANDOR_EVERYWHERE void finish(std::int64_t result, Total sums) const {
    const std::int64_t c = channels.take_from(result);
    CANDOR_UNROLL
    for (int k = 0; k < lanes; ++k) {
      const auto tap = static_cast<std::int32_t>(result * lanes + k);
      if (tap < taps.count) out[taps(tap).offset + c] = sums[k];
    }
  }
};

}  // namespace candor::detail::cuda
