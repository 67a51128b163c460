#include <array>

#include "backend/cpu/simd/target.h"
#include "backend/cpu/simd/vector_math.h"

namespace candor::detail::cpu::CANDOR_TARGET {
namespace {

/// Hides what follows the scores in their last vector.
[[gnu::always_inline]] inline void hide_rest(float* row, std::int64_t columns) {
  if (columns % lanes != 0) AllLanes::store(row + columns, Vector{} + hidden_score);
}

/// What to subtract from a row's scores, so that hidden ones vanish even if there are no others.
inline float shift_for(float largest) { return largest > hidden_score ? largest : 0; }

}  // namespace

void mask_and_bias(float* scores, const std::uint8_t* mask, const float* bias, std::int64_t count) {
  if (bias != nullptr) {
#pragma omp simd
    for (std::int64_t i = 0; i < count; ++i) scores[i] += bias[i];
  }
  if (mask == nullptr) return;
#pragma omp simd
  for (std::int64_t i = 0; i < count; ++i) {
    const float score = scores[i];
    scores[i] = mask[i] != 0 ? score : hidden_score;
  }
}

void add_scores(const ScoreTile& tile, SoftmaxSums* sums, float* carry) {
  const auto larger = [](Vector x, Vector y) { return x > y ? x : y; };
  const std::int64_t columns = tile.columns;
  // A loop of its own, so that the rows' chains of comparisons overlap.
  for (std::int64_t r = 0; r < tile.rows; ++r) {
    float* row = tile.data + r * ScoreTile::row_step;
    hide_rest(row, columns);
    Vector largest = Vector{} + sums[r].largest;
    for (std::int64_t i = 0; i < columns; i += lanes) {
      largest = larger(AllLanes::load(row + i), largest);
    }
    const float now = fold_lanes(largest, larger);
    carry[r] = sums[r].largest - shift_for(now);
    sums[r].largest = now;
  }
  for_each_vector(tile.rows, [=](std::int64_t r, auto part) {
    part.store(carry + r, exp_of_negative(part.load(carry + r)));
  });
  for (std::int64_t r = 0; r < tile.rows; ++r) {
    float* row = tile.data + r * ScoreTile::row_step;
    const float shift = shift_for(sums[r].largest);
    Vector total{};
    for (std::int64_t i = 0; i < columns; i += lanes) {
      const Vector weights = exp_of_negative(AllLanes::load(row + i) - shift);
      AllLanes::store(row + i, weights);
      total += weights;
    }
    sums[r].total =
        sums[r].total * carry[r] + fold_lanes(total, [](Vector x, Vector y) { return x + y; });
  }
}

SoftmaxSums exponentiate_row(const float* logits, std::int64_t count, float* out) {
  const auto larger = [](Vector x, Vector y) { return x > y ? x : y; };
  // Two chains of comparisons, which overlap. The last vectors may cover some logits again.
  const float* last = logits + count - 2 * lanes;
  std::array most{AllLanes::load(last), AllLanes::load(last + lanes)};
  for (const float* at = logits; at < last; at += 2 * lanes) {
    most = {larger(AllLanes::load(at), most[0]), larger(AllLanes::load(at + lanes), most[1])};
  }
  const float largest = fold_lanes(larger(most[0], most[1]), larger);
  Vector total{};
  for_each_vector(count, [&](std::int64_t at, auto part) {
    __builtin_prefetch(logits + count + at, 0, 2);  // The next row.
    part.store(out + at, exp_of_negative(part.load(logits + at) - largest));
    total += part.load(out + at);
  });
  return {largest, fold_lanes(total, [](Vector x, Vector y) { return x + y; })};
}

void weigh_scores(const ScoreTile& tile, const SoftmaxSums* sums) {
  const std::int64_t columns = tile.columns;
  for (std::int64_t r = 0; r < tile.rows; ++r) {
    float* row = tile.data + r * ScoreTile::row_step;
    const float shift = shift_for(sums[r].largest);
    const float factor = sums[r].total == 0 ? 0 : 1 / sums[r].total;
    for (std::int64_t i = 0; i < columns; i += lanes) {
      AllLanes::store(row + i, exp_of_negative(AllLanes::load(row + i) - shift) * factor);
    }
  }
}

void score_gradients(const ScoreTile& weights, float* gradients, const float* keeps,
                     const float* means) {
  const ScoreTile tile = weights;
  for (std::int64_t r = 0; r < tile.rows; ++r) {
    const float mean = means[r];
    const std::int64_t start = r * ScoreTile::row_step;
    for (std::int64_t at = start; at < start + tile.columns; at += lanes) {
      const Vector weight = AllLanes::load(tile.data + at);
      Vector gradient = AllLanes::load(gradients + at);
      if (keeps != nullptr) {
        gradient *= AllLanes::load(keeps + at);
        AllLanes::store(tile.data + at, weight * AllLanes::load(keeps + at));
      }
      AllLanes::store(gradients + at, weight * (gradient - mean));
    }
  }
}

[[gnu::flatten]] void draw_keeps(const DrawInput& draw, std::int64_t count, double rate,
                                 float* keeps) {
  const RandomKey key = draw.key;
  const std::int64_t first_group = draw.first / 4;
  const std::int64_t lead = draw.first % 4;
  std::array<std::uint32_t, ScoreTile::most_columns + 4> bits;
  for (std::int64_t group = 0; group < (lead + count + 3) / 4; ++group) {
    const PhiloxBlock block = philox(key.seed, first_group + group, key.draw);
    for (int i = 0; i < 4; ++i) bits[4 * group + i] = block[i];
  }
  const float least = static_cast<float>(rate) * 0x1p24F;
  const auto factor = static_cast<float>(1 / (1 - rate));
#pragma omp simd
  for (std::int64_t i = 0; i < count; ++i) {
    keeps[i] =
        static_cast<float>(static_cast<std::int32_t>(bits[lead + i] >> 8)) >= least ? factor : 0;
  }
}

void scale_rows(const RowCopy& copy, const float* factors) {
  for (std::int64_t r = 0; r < copy.rows; ++r) {
    for_each_vector(copy.length,
                    [from = copy.from + r * copy.from_step, to = copy.to + r * copy.to_step,
                     factor = factors[r]](std::int64_t at, auto part) {
                      part.store(to + at, part.load(from + at) * factor);
                    });
  }
}

}  // namespace candor::detail::cpu::CANDOR_TARGET
