#pragma once

#include "backend/cuda/work/block.h"
#include "backend/cuda/work/divisor.h"
#include "backend/math/elements.h"

// Work on the elements of an array whose last axis is its channels.

namespace candor::detail::cuda {

/// The places of some elements of one channel. An absent one is negative.
using Places = std::array<std::int64_t, lanes>;

/// Zeros for what is absent.
template <class T>
CANDOR_EVERYWHERE Lanes<T> load(const T* from, const Places& places) {
  Lanes<T> values;
  CANDOR_UNROLL
  for (int k = 0; k < lanes; ++k) values[k] = places[k] >= 0 ? from[places[k]] : 0;
  return values;
}

/// Gives each item some elements of one channel, so that they share its constants.
struct ChannelItems {
  ChannelItems(std::int64_t all, std::int64_t channel_count)
      : elements(all),
        count(divide_up(all / channel_count, lanes) * channel_count),
        channels(channel_count) {}

  CANDOR_EVERYWHERE Places places_of(std::int64_t item) const {
    Places places;
    CANDOR_UNROLL
    for (int k = 0; k < lanes; ++k, item += count) places[k] = item < elements ? item : -1;
    return places;
  }

  std::int64_t elements;
  std::int64_t count;
  Divisor64 channels;
};

/// mask(relu(batch_norm(x + bias) + addend)), without the parts that are null. See Fused.
struct Epilogue {
  const float* bias = nullptr;
  const float* means = nullptr;
  const float* variances = nullptr;
  const float* gamma = nullptr;
  const float* beta = nullptr;
  float epsilon = 0;
  bool relu = false;
  float cap = no_cap;
  const float* addend = nullptr;
  const float* mask = nullptr;

  struct Channel {
    float shift = 0;
    float scale = 1;
    float beta = 0;
  };

  CANDOR_EVERYWHERE Channel channel(std::int64_t c) const {
    const float shift = bias != nullptr ? bias[c] : 0;
    if (means == nullptr) return {shift};
    return {shift - means[c], gamma[c] * inverse_deviation(variances[c], epsilon), beta[c]};
  }

  /// `out` may be the addend or the mask.
  CANDOR_EVERYWHERE void store(const Lanes<float>& x, const Channel& channel, const Places& places,
                               float* out) const {
    const Lanes<float> addends = addend != nullptr ? load(addend, places) : Lanes<float>{};
    const Lanes<float> masks = mask != nullptr ? load(mask, places) : Lanes<float>{{1, 1, 1, 1}};
    CANDOR_UNROLL
    for (int k = 0; k < lanes; ++k) {
      const float y = (x[k] + channel.shift) * channel.scale + channel.beta + addends[k];
      if (places[k] >= 0) {
        out[places[k]] = rectified_gradient(relu ? rectify(y, cap) : y, masks[k], cap);
      }
    }
  }
};

/// An epilogue by itself.
struct Finish {
  ChannelItems items;
  Epilogue epilogue;
  const float* x;
  float* out;

  CANDOR_EVERYWHERE void operator()(std::int64_t item) const {
    const Places places = items.places_of(item);
    epilogue.store(load(x, places), epilogue.channel(item % items.channels), places, out);
  }
};

/// An Op::batch_norm_grad.
struct NormGradient {
  ChannelItems items;
  const float* dy;
  const float* x;
  const float* moments;
  const float* gamma;
  const float* sums;
  float* out;
  float epsilon;
  float share;  ///< One over the number of rows.

  CANDOR_EVERYWHERE void operator()(std::int64_t item) const {
    const Places places = items.places_of(item);
    const Lanes<float> values = load(x, places);
    const Lanes<float> gradients = load(dy, places);
    const std::int64_t c = item % items.channels;
    const float mean = moments[c];
    const float inverse = inverse_deviation(moments[items.channels.size() + c], epsilon);
    const float scale = gamma[c] * inverse;
    const float sum = sums[c];
    const float dot = sums[items.channels.size() + c];
    CANDOR_UNROLL
    for (int k = 0; k < lanes; ++k) {
      const float through_moments = (sum + (values[k] - mean) * inverse * dot) * share;
      if (places[k] >= 0) out[places[k]] = scale * (gradients[k] - through_moments);
    }
  }
};

}  // namespace candor::detail::cuda
