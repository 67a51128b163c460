#pragma once

#include "backend/cuda/work/products.h"
#include "backend/cuda/work/softmax.h"
#include "backend/math/draws.h"

namespace candor::detail::cuda {

/// What attention does between its products, for Teams. An item is one query's row of scores, in
/// (examples, heads, queries, keys), of some examples and some queries. It turns them into weights,
/// after dropout, and the gradients of those into the gradients of the scores.
struct AttentionRows {
  struct Total {
    Exponentials<float> sums;
    float gradients = 0;  ///< Times the exponentials.
  };

  /// A mask or a bias, which may be broadcast.
  template <class T>
  struct OverScores {
    const T* values = nullptr;
    std::array<std::int64_t, 3> steps{};

    CANDOR_EVERYWHERE const T* row(std::int64_t example, std::int64_t head,
                                   std::int64_t query) const {
      if (values == nullptr) return nullptr;
      return values + example * steps[0] + head * steps[1] + query * steps[2];
    }
  };

  /// Products read whole tiles and stages, and so this far into what causality hides.
  static constexpr int overreach = largest_tile + 2 * stage_depth;
  static constexpr float hidden = std::numeric_limits<float>::lowest();

  Divisor64 heads;
  Divisor64 queries;
  std::int64_t all_queries = 0;
  std::int64_t keys = 0;
  std::int64_t first_example = 0;
  std::int64_t queries_before = 0;
  float scale = 1;
  float dropout = 0;
  const std::int32_t* first_query = nullptr;  ///< Null unless it is causal.
  OverScores<std::uint8_t> mask{};
  OverScores<float> bias{};
  const DrawInput* draw = nullptr;
  float* scores = nullptr;
  float* gradients = nullptr;           ///< Null in the forward pass.
  Exponentials<float>* sums = nullptr;  ///< Null in the backward pass.

  struct Row {
    std::int64_t number;  ///< Among those of all scores.
    int seen;
    float* scores;
    float* gradients;
    const std::uint8_t* mask;
    const float* bias;
  };

  CANDOR_EVERYWHERE Row row_of(std::int64_t item) const {
    std::int64_t example = item;
    const std::int64_t query = queries_before + queries.take_from(example);
    const std::int64_t head = heads.take_from(example);
    example += first_example;
    const std::int64_t seen = first_query != nullptr ? *first_query + query + 1 : keys;
    return {(example * heads.size() + head) * all_queries + query,
            static_cast<int>(seen < keys ? seen : keys),
            scores + item * keys,
            gradients != nullptr ? gradients + item * keys : nullptr,
            mask.row(example, head, query),
            bias.row(example, head, query)};
  }

  CANDOR_EVERYWHERE float logit(const Row& row, int key) const {
    if (row.mask != nullptr && row.mask[key] == 0) return hidden;
    return row.scores[key] * scale + (row.bias != nullptr ? row.bias[key] : 0);
  }

  CANDOR_EVERYWHERE float exponential(const Row& row, int key, float largest) const {
    const float value = logit(row, key);
    return value <= hidden ? 0 : expf(value - largest);
  }

  /// Dropout's factor.
  CANDOR_EVERYWHERE float keep(const Row& row, int key) const {
    if (draw == nullptr) return 1;
    const std::int64_t at = draw->first + row.number * keys + key;
    const FourDraws four = draw_four(Distribution::uniform, draw->key, at / 4);
    const float own = at % 4 == 0   ? four[0]
                      : at % 4 == 1 ? four[1]
                      : at % 4 == 2 ? four[2]
                                    : four[3];
    return own >= dropout ? 1 / (1 - dropout) : 0;
  }

  CANDOR_EVERYWHERE Total part(std::int64_t item, Member me) const {
    const Row row = row_of(item);
    Total own;
    float& largest = own.sums.largest;
    for (int key = me.number; key < row.seen; key += me.of) {
      largest = fmaxf(largest, logit(row, key));
    }
    for (int key = me.number; key < row.seen; key += me.of) {
      const float value = exponential(row, key, largest);
      own.sums.total += value;
      if (gradients != nullptr) own.gradients += value * keep(row, key) * row.gradients[key];
    }
    return own;
  }

  CANDOR_EVERYWHERE Total join(Total a, Total b) const {
    const Exponentials<float> both = a.sums.joined(b.sums);
    return {both, a.gradients * a.sums.factor_for(both.largest) +
                      b.gradients * b.sums.factor_for(both.largest)};
  }

  CANDOR_EVERYWHERE void finish(std::int64_t item, Member me, Total all) const {
    const Row row = row_of(item);
    if (sums != nullptr && me.number == 0) sums[row.number] = all.sums;
    const float share = all.sums.total == 0 ? 0 : 1 / all.sums.total;
    int key = me.number;
    for (; key < row.seen; key += me.of) {
      const float weight = exponential(row, key, all.sums.largest) * share;
      const float kept = keep(row, key);
      if (gradients != nullptr) {
        row.gradients[key] = weight * (kept * row.gradients[key] - all.gradients * share) * scale;
      }
      row.scores[key] = weight * kept;
    }
    for (; key < keys && key - overreach < row.seen; key += me.of) {
      row.scores[key] = 0;
      if (gradients != nullptr) row.gradients[key] = 0;
    }
  }
};

}  // namespace candor::detail::cuda
