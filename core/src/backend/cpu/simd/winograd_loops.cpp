#include <array>

#include "backend/cpu/simd/target.h"
#include "backend/cpu/simd/vector.h"

// Winograd's method evaluates a tile and a filter at six points in each direction, multiplies
// there, and interpolates. The points are 0, +-a, +-b and infinity. These a and b are exact in
// binary, and lose far less precision than the customary 1 and 2.

namespace candor::detail::cpu::CANDOR_TARGET {
namespace {

constexpr float a = 0.625F;
constexpr float b = 1.5F;
constexpr float aa = a * a;
constexpr float bb = b * b;
// The reciprocals of the denominators of Lagrange's polynomials.
constexpr float at_0 = 1 / (aa * bb);
constexpr float at_a = 1 / (2 * aa * (aa - bb));
constexpr float at_b = 1 / (2 * bb * (bb - aa));

template <std::size_t size>
using Line = std::array<Vector, size>;

/// B' in the literature.
[[gnu::always_inline]] inline Line<6> from_pixels(const Line<6>& d) {
  const Vector even_a = d[4] - bb * d[2];
  const Vector odd_a = d[3] - bb * d[1];
  const Vector even_b = d[4] - aa * d[2];
  const Vector odd_b = d[3] - aa * d[1];
  return {even_a - aa * (d[2] - bb * d[0]),
          even_a + a * odd_a,
          even_a - a * odd_a,
          even_b + b * odd_b,
          even_b - b * odd_b,
          d[5] - bb * d[3] - aa * odd_a};
}

/// The polynomial with these coefficients, at each point: A.
template <std::size_t size>
[[gnu::always_inline]] inline Line<6> evaluate(const Line<size>& y) {
  const auto every_other = [&](std::size_t first, float square) {
    Vector sum = y[first];
    if (first + 2 < size) sum += square * y[first + 2];
    if (first + 4 < size) sum += square * square * y[first + 4];
    return sum;
  };
  const Vector even_a = every_other(0, aa);
  const Vector odd_a = every_other(1, aa);
  const Vector even_b = every_other(0, bb);
  const Vector odd_b = every_other(1, bb);
  return {
      y[0],       even_a + a * odd_a, even_a - a * odd_a, even_b + b * odd_b, even_b - b * odd_b,
      y[size - 1]};
}

/// Its transpose: A'.
template <std::size_t size>
[[gnu::always_inline]] inline Line<size> combine(const Line<6>& m) {
  const Line<2> by_a{m[1] + m[2], m[1] - m[2]};
  const Line<2> by_b{m[3] + m[4], m[3] - m[4]};
  constexpr std::array powers_of_a{1.0F, a, aa, a * aa, aa * aa};
  constexpr std::array powers_of_b{1.0F, b, bb, b * bb, bb * bb};
  Line<size> y;
#pragma GCC unroll 5
  for (std::size_t i = 0; i < size; ++i) {
    y[i] = powers_of_a[i] * by_a[i % 2];
    if (i == 0) y[i] += m[0];
    if (i == size - 1) y[i] += m[5];
    y[i] += powers_of_b[i] * by_b[i % 2];
  }
  return y;
}

[[gnu::always_inline]] inline Line<6> weighed(const Line<6>& u) {
  return {at_0 * u[0], at_a * u[1], at_a * u[2], at_b * u[3], at_b * u[4], u[5]};
}

/// G.
template <std::size_t size>
[[gnu::always_inline]] inline Line<6> from_taps(const Line<size>& g) {
  return weighed(evaluate(g));
}

/// G'.
template <std::size_t size>
[[gnu::always_inline]] inline Line<size> to_taps(const Line<6>& u) {
  return combine<size>(weighed(u));
}

/// Applies `line` down the columns of a square, and then along its rows. `load(index)` and
/// `store(index, value)` count along the rows.
template <std::size_t in, std::size_t out, class Load, class Store>
[[gnu::always_inline]] inline void transform_square(Line<out> (*line)(const Line<in>&), Load load,
                                                    Store store) {
  std::array<Line<in>, out> half;
#pragma GCC unroll 6
  for (std::size_t column = 0; column < in; ++column) {
    Line<in> before;
#pragma GCC unroll 6
    for (std::size_t row = 0; row < in; ++row) before[row] = load(row * in + column);
    const Line<out> after = line(before);
#pragma GCC unroll 6
    for (std::size_t row = 0; row < out; ++row) half[row][column] = after[row];
  }
#pragma GCC unroll 6
  for (std::size_t row = 0; row < out; ++row) {
    const Line<out> after = line(half[row]);
#pragma GCC unroll 6
    for (std::size_t column = 0; column < out; ++column) store(row * out + column, after[column]);
  }
}

/// Stores a square's values in one plane after another.
[[gnu::always_inline]] inline auto into_planes(float* first, std::int64_t plane_step) {
  return [=](std::size_t, Vector value) mutable {
    AllLanes::store(first, value);
    first += plane_step;
  };
}

[[gnu::always_inline]] inline auto from_planes(const float* first, std::int64_t plane_step) {
  return [=](std::size_t point) { return AllLanes::load(first + point * plane_step); };
}

/// A tile's first pixel, which may lie in the padding.
struct Corner {
  std::int64_t offset;
  std::int64_t row;
  std::int64_t column;
};

/// Calls `visit(index, corner)` for each tile.
template <class Visit>
[[gnu::always_inline]] inline void for_each_tile(const Tiles& t, Visit visit) {
  std::int64_t image = t.first / (t.down * t.across);
  std::int64_t down = t.first / t.across % t.down;
  std::int64_t across = t.first % t.across;
  for (std::int64_t index = 0; index < t.count; ++index) {
    const std::int64_t row = t.side * down - t.pad_top;
    const std::int64_t column = t.side * across - t.pad_left;
    visit(index, Corner{((image * t.height + row) * t.width + column) * t.pixel_step, row, column});
    if (++across < t.across) continue;
    across = 0;
    if (++down < t.down) continue;
    down = 0;
    ++image;
  }
}

/// A bit for each of `side` positions from `first` that lies within `length`, `spacing` apart.
std::uint64_t bits_inside(std::int64_t first, std::int64_t side, std::int64_t length,
                          std::int64_t spacing) {
  std::uint64_t bits = 0;
  for (std::int64_t i = 0; i < side; ++i) {
    bits |= static_cast<std::uint64_t>(first + i >= 0 && first + i < length) << (i * spacing);
  }
  return bits;
}

template <std::size_t size, Line<6> (*line)(const Line<size>&)>
[[gnu::flatten]] void transform_tiles(const Tiles t, const float* images, const Planes planes) {
  std::array<std::int64_t, size * size> offsets;
  for (std::size_t i = 0; i < offsets.size(); ++i) {
    offsets[i] = (i / size * t.width + i % size) * t.pixel_step;
  }
  SteadyFetch fetch(t.ahead, t.count * ((t.channels + lanes - 1) / lanes));
  for_each_tile(t, [&](std::int64_t index, const Corner& corner) {
    const std::uint64_t inside = bits_inside(corner.row, size, t.height, size) *
                                 bits_inside(corner.column, size, t.width, 1);
    std::array<const float*, size * size> pixels;
#pragma omp simd
    for (std::size_t i = 0; i < size * size; ++i) {
      const std::int64_t offset = corner.offset + offsets[i];
      pixels[i] = (inside >> i & 1) != 0 ? images + offset : t.zeros;
    }
    for_each_vector(t.channels, [&](std::int64_t channel, auto part) {
      fetch();
      transform_square(
          line, [&](std::size_t pixel) { return part.load(pixels[pixel] + channel); },
          into_planes(planes.data + index * planes.row_step + channel, planes.plane_step));
    });
  });
}

template <std::int64_t side>
[[gnu::flatten]] void restore_tiles(const Tiles t, const Planes planes, const Epilogue epilogue,
                                    float* images) {
  SteadyFetch fetch(t.ahead, t.count * ((t.channels + lanes - 1) / lanes));
  for_each_tile(t, [&](std::int64_t index, const Corner& corner) {
    const std::int64_t rows = t.height - corner.row < side ? t.height - corner.row : side;
    const std::int64_t columns = t.width - corner.column;
    for_each_vector(t.channels, [&](std::int64_t channel, auto part) {
      fetch();
      Line<side * side> results;
      transform_square(
          combine<side>,
          from_planes(planes.data + index * planes.row_step + channel, planes.plane_step),
          [&](std::size_t pixel, Vector value) { results[pixel] = value; });
      for (std::int64_t down = 0; down < rows; ++down) {
        const std::int64_t start = corner.offset + down * t.width * t.pixel_step + channel;
#pragma GCC unroll 5
        for (std::int64_t across = 0; across < side; ++across) {
          if (across == columns) break;
          finish(results[down * side + across], epilogue, part, channel,
                 start + across * t.pixel_step, images);
        }
      }
    });
  });
}

template <std::size_t size>
void transform_taps(const float* taps, std::int64_t count, const Planes& planes) {
  for (std::int64_t i = 0; i < count; i += lanes) {
    transform_square(from_taps<size>, from_planes(taps + i, count),
                     into_planes(planes.data + i, planes.plane_step));
  }
}

template <std::size_t size>
void restore_taps(const Planes& planes, std::int64_t columns, std::int64_t tap_step, float* taps) {
  for_each_vector(columns, [&](std::int64_t column, auto part) {
    transform_square(
        to_taps<size>, from_planes(planes.data + column, planes.plane_step),
        [&](std::size_t tap, Vector value) { part.store(taps + tap * tap_step + column, value); });
  });
}

}  // namespace

void transform_images(const Tiles& tiles, const float* images, const Planes& planes) {
  transform_tiles<6, from_pixels>(tiles, images, planes);
}

void transform_gradients(const Tiles& tiles, const float* images, const Planes& planes) {
  (tiles.side == 4 ? transform_tiles<4, evaluate<4>>
                   : transform_tiles<5, evaluate<5>>)(tiles, images, planes);
}

void restore_images(const Tiles& tiles, const Planes& planes, const Epilogue& epilogue,
                    float* images) {
  (tiles.side == 4 ? restore_tiles<4> : restore_tiles<5>)(tiles, planes, epilogue, images);
}

void transform_weights(std::int64_t size, const float* taps, std::int64_t count,
                       const Planes& planes) {
  (size == 3 ? transform_taps<3> : transform_taps<2>)(taps, count, planes);
}

void restore_weights(std::int64_t size, const Planes& planes, std::int64_t columns,
                     std::int64_t tap_step, float* taps) {
  (size == 3 ? restore_taps<3> : restore_taps<2>)(planes, columns, tap_step, taps);
}

}  // namespace candor::detail::cpu::CANDOR_TARGET
