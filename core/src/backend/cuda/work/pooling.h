#pragma once

#include "backend/cuda/work/divisor.h"
#include "backend/math/pooling.h"

// Op::pool and Op::unpool. An item is an element of the result, so unpooling gathers from the
// windows that its pixel is in, and needs no atomics. Places within one image have 32 bits.

namespace candor::detail::cuda {

/// A PoolAxis that divides quickly.
struct Slide {
  struct Span {
    int begin;
    int end;
  };

  Divisor32 large;
  Divisor32 small;
  Divisor32 stride;
  int size;
  int pad_before;

  CANDOR_EVERYWHERE Span covered(int window) const {
    const int begin = window * stride.size() - pad_before;
    return {begin > 0 ? begin : 0, size < large.size() - begin ? begin + size : large.size()};
  }

  CANDOR_EVERYWHERE Span covering(int pixel) const {
    const int padded = pixel + pad_before;
    const int end = padded / stride + 1;
    return {padded < size ? 0 : (padded - size) / stride + 1,
            end < small.size() ? end : small.size()};
  }
};

struct Windows {
  /// A window or a pixel, along each axis.
  using Point = std::array<int, 3>;
  using Box = std::array<Slide::Span, 3>;

  std::array<Slide, 3> axes;
  Divisor32 channels;
  Divisor64 large_image;  ///< Its elements.
  Divisor64 small_image;
  bool average;

  CANDOR_EVERYWHERE Box covered(const Point& window) const {
    return {axes[0].covered(window[0]), axes[1].covered(window[1]), axes[2].covered(window[2])};
  }

  CANDOR_EVERYWHERE float weight_in(const Point& window) const {
    if (!average) return 1;
    const Box box = covered(window);
    return 1 / static_cast<float>((box[0].end - box[0].begin) * (box[1].end - box[1].begin) *
                                  (box[2].end - box[2].begin));
  }

  /// On the `side` of the large images or the small.
  template <Divisor32 Slide::* side>
  CANDOR_EVERYWHERE Point point_of(int pixel) const {
    const int column = (axes[2].*side).take_from(pixel);
    const int row = (axes[1].*side).take_from(pixel);
    return {pixel, row, column};
  }

  /// Calls `visit(point, place in the image)` for each pixel of a box.
  template <Divisor32 Slide::* side, class Visit>
  CANDOR_EVERYWHERE void for_each(const Box& box, int channel, Visit visit) const {
    for (int plane = box[0].begin; plane < box[0].end; ++plane) {
      for (int row = box[1].begin; row < box[1].end; ++row) {
        const int first = (plane * (axes[1].*side).size() + row) * (axes[2].*side).size();
        for (int column = box[2].begin; column < box[2].end; ++column) {
          visit(Point{plane, row, column}, (first + column) * channels.size() + channel);
        }
      }
    }
  }
};

struct Pool {
  Windows windows;
  const float* in;
  const float* contest;  ///< Null unless only the place of its largest value in a window counts.
  float* out;
  std::int32_t* winners = nullptr;  ///< If given, it gets those places, and `out` nothing.

  CANDOR_EVERYWHERE void operator()(std::int64_t i) const {
    std::int64_t image = i;
    auto pixel = static_cast<int>(windows.small_image.take_from(image));
    const int channel = windows.channels.take_from(pixel);
    const Windows::Point window = windows.point_of<&Slide::small>(pixel);
    const std::int64_t first = image * windows.large_image.size();
    float value = 0;
    int winner = -1;
    windows.for_each<&Slide::large>(windows.covered(window), channel, [&](auto, int at) {
      if (contest == nullptr) {
        value += in[first + at];
      } else if (const float rival = contest[first + at]; winner < 0 || wins_window(rival, value)) {
        value = rival;
        winner = at;
      }
    });
    if (winners != nullptr) {
      winners[i] = winner;
    } else {
      out[i] = contest != nullptr ? in[first + winner] : value * windows.weight_in(window);
    }
  }
};

struct Unpool {
  Windows windows;
  const float* in;
  const std::int32_t* winners;  ///< From Pool, or null.
  float* out;

  CANDOR_EVERYWHERE void operator()(std::int64_t i) const {
    std::int64_t image = i;
    const auto own = static_cast<int>(windows.large_image.take_from(image));
    const Windows::Point pixel = windows.point_of<&Slide::large>(own / windows.channels);
    const Windows::Box box{windows.axes[0].covering(pixel[0]), windows.axes[1].covering(pixel[1]),
                           windows.axes[2].covering(pixel[2])};
    const std::int64_t first = image * windows.small_image.size();
    float total = 0;
    windows.for_each<&Slide::small>(box, own % windows.channels, [&](auto window, int at) {
      if (winners == nullptr || winners[first + at] == own) {
        total += in[first + at] * windows.weight_in(window);
      }
    });
    out[i] = total;
  }
};

}  // namespace candor::detail::cuda
