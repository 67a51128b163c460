#include <cmath>
#include <limits>

#include "base/report.h"
#include "candor/ops.h"
#include "ops/attention_weights.h"
#include "ops/fused_form.h"
#include "ops/internal.h"
#include "ops/mask_rules.h"
#include "ops/written_attention.h"
#include "runtime/random_stream.h"

namespace candor {

using namespace detail;

namespace {

Shape scores_shape(const Tensor& query, const Tensor& key) {
  return {query.shape()[0], query.shape()[2], query.shape()[1], key.shape()[1]};
}

/// (batch, heads, steps, depth), with each of the tensor's own heads repeated as needed.
Tensor by_head(const Tensor& x, std::int64_t heads) {
  Tensor own = transpose(x, {0, 2, 1, 3});
  if (x.shape()[2] == heads) return own;
  std::vector<int> picks(heads);
  for (int head = 0; head < heads; ++head) {
    picks[head] = static_cast<int>(head * x.shape()[2] / heads);
  }
  return gather(own, Tensor(picks, {heads}), 1);
}

/// The result and the weights, from the inputs of an Op::attention.
Tensors attend_plainly(const Tensors& in, const AttentionSettings& settings) {
  const std::int64_t heads = in[0].shape()[2];
  Tensor scores = matmul(by_head(in[0] * settings.scale, heads),
                         transpose(by_head(in[1], heads), {0, 1, 3, 2}));
  if (settings.has_bias) scores += in[settings.bias_at()];
  Tensor allowed = settings.has_mask ? in[AttentionSettings::mask_at] : Tensor();
  if (settings.causal) {
    allowed = both_masks(allowed, causal_mask(in[0].shape()[1], in[1].shape()[1],
                                              in[AttentionSettings::first_query_at]));
  }
  const bool may_hide = allowed.defined() || settings.has_bias;
  const Tensor weights = may_hide ? masked_softmax(scores, allowed) : softmax(scores);
  Tensor kept = weights;
  if (settings.dropout > 0) {
    static constexpr Primitive random{Op::random};
    const Tensor draws = record(random, nodes_of(in[settings.draw_at()]), weights.shape(),
                                DType::float32, Distribution::uniform);
    kept =
        where(draws >= static_cast<float>(settings.dropout), weights / (1 - settings.dropout), 0);
  }
  return {transpose(matmul_as_written(kept, by_head(in[2], heads)), {0, 2, 1, 3}), weights};
}

Tensors record_attention(const Tensors& in, const AttentionSettings& settings) {
  static constexpr Primitive primitive{Op::attention};
  Tuple results{{{in[0].shape().with(3, in[2].shape()[3]), DType::float32},
                 {scores_shape(in[0], in[1]).with(3, 2), DType::float32}}};
  return record_tuple(primitive, nodes_in(in), std::move(results), settings);
}

Tensors record_attention_grad(const Tensors& in, const Tensors& results, const Tensor& upstream,
                              const AttentionSettings& settings) {
  static constexpr Primitive primitive{Op::attention_grad};
  Nodes nodes = nodes_in(in);
  for (const Tensor& more : {results[0], results[1], upstream}) nodes.push_back(node_of(more));
  Tuple gradients;
  for (std::size_t i = 0; i < 3; ++i) gradients.results.push_back({in[i].shape(), DType::float32});
  return record_tuple(primitive, std::move(nodes), std::move(gradients), settings);
}

void check_heads(const Shape& query, const Shape& key, const Shape& value) {
  const auto reject = [&](const char* fix) {
    fail({.code = "shape-mismatch",
          .message = fmt::format("the query is {}, the key {} and the value {}", query, key, value),
          .fix = fix});
  };
  if (query.rank() != 4 || key.rank() != 4 || value.rank() != 4) {
    reject("give each as (batch, steps, heads, depth); for one head, use expand_dims(x, 2)");
  }
  if (!sizes_agree(query[0], key[0]) || !shapes_agree(key.without(3), value.without(3))) {
    reject("give all three one batch size, and the key and the value the same steps and heads");
  }
  for (const std::int64_t size : {query[2], query[3], key[2], key[3], value[3]}) {
    if (size == 0 || is_open(size)) reject("give the heads and the depth fixed sizes above 0");
  }
  if (query[3] != key[3]) reject("give the query and the key the same depth, on their last axis");
  if (query[2] % key[2] != 0) {
    reject(
        "give the key a number of heads that divides the query's; heads are on axis 2, after "
        "the steps");
  }
}

/// With four axes, of which the last is whole.
Tensor over_scores(Tensor x, std::string_view role, const Shape& scores) {
  bool fits = x.rank() <= 4;
  for (int axis = -1; fits && axis >= -x.rank(); --axis) {
    fits = x.shape()[axis] == 1 || sizes_agree(x.shape()[axis], scores[axis]);
  }
  // Three axes could as well begin with the batch as with the heads.
  if (!fits || x.rank() == 3) {
    fail({.code = "shape-mismatch",
          .message = fmt::format("the {} is {}, but the scores are {}", role, x.shape(), scores),
          .fix = "give it as (queries, keys), or as (batch, heads, queries, keys) with 1 for any "
                 "axis that it does not vary along; padding is (batch, 1, 1, keys)"});
  }
  while (x.rank() < 4) x = expand_dims(x, 0);
  return x.shape()[3] == 1 ? broadcast_to(x, x.shape().with(3, scores[3])) : x;
}

struct AttentionOperands {
  Tensors inputs;
  AttentionSettings settings;
};

AttentionOperands attention_operands(const Tensor& query, const Tensor& key, const Tensor& value,
                                     const DotProductOptions& options) {
  check_heads(query.shape(), key.shape(), value.shape());
  require_fraction("dropout", options.dropout);
  if (options.first_query < 0 || options.first_query >= least_symbol) {
    reject_argument("first_query", "from 0 to 2^30", static_cast<double>(options.first_query));
  }
  const Shape scores = scores_shape(query, key);
  Tensor mask = both_masks(mask_of_steps(key), mask_of_steps(value));
  const UnmaskedScope unmasked;
  if (mask.defined()) mask = expand_dims(expand_dims(mask, 1), 1);
  if (options.mask.defined()) {
    if (options.mask.dtype() != DType::boolean) {
      fail({.code = "dtype-mismatch",
            .message = fmt::format("the mask is {}, and not bool", options.mask.dtype()),
            .fix = "for ones and zeros pass mask != 0; values to add to the scores are a .bias"});
    }
    mask = both_masks(mask, over_scores(options.mask, "mask", scores));
  }
  const DType dtype = real_dtype_of(query, key, value, options.bias.defined() ? options.bias : key);
  Tensors inputs;
  for (const Tensor& x : {query, key, value}) inputs.push_back(cast(x, dtype));
  inputs.push_back(Tensor(static_cast<int>(options.first_query)));
  if (mask.defined()) inputs.push_back(mask);
  if (options.bias.defined()) {
    inputs.push_back(over_scores(cast(options.bias, dtype), "bias", scores));
  }
  if (options.dropout > 0) inputs.push_back(draw_input(scores, options.seed, DrawFor::examples));
  return {inputs,
          {.scale = options.scale.value_or(1 / std::sqrt(static_cast<double>(query.shape()[3]))),
           .dropout = options.dropout,
           .causal = options.causal,
           .has_mask = mask.defined(),
           .has_bias = options.bias.defined()}};
}

Call attention_call(const DotProductOptions& options, double scale) {
  Call call{"attention",
            {options.mask.defined() ? 1 : 0, options.bias.defined() ? 1 : 0, options.causal ? 1 : 0,
             options.first_query, options.seed ? 1 : 0},
            {scale, options.dropout}};
  // In pieces too small to be taken for an open size.
  for (int shift = 0; shift < 64; shift += 16) {
    call.integers.push_back(static_cast<std::int64_t>(options.seed.value_or(0) >> shift & 0xFFFF));
  }
  return call;
}

}  // namespace

Tensor detail::causal_mask(std::int64_t queries, std::int64_t keys, const Tensor& first_query) {
  return reshape(arange(keys), {1, 1, 1, keys}) <=
         reshape(arange(queries) + first_query, {1, 1, queries, 1});
}

Tensor detail::masked_softmax(const Tensor& scores, const Tensor& allowed) {
  if (scores.shape()[-1] == 0) return scores;
  constexpr float hidden = std::numeric_limits<float>::lowest();
  const Tensor visible = allowed.defined() ? where(allowed, scores, hidden) : scores;
  const Tensor is_empty = max(visible, -1, {.keepdims = true}) <= hidden;
  return where(is_empty, 0, softmax(where(is_empty, 0, visible)));
}

Tensors detail::attention_and_weights(const Tensor& query, const Tensor& key, const Tensor& value,
                                      const DotProductOptions& options) {
  const auto [inputs, settings] = attention_operands(query, key, value, options);
  const UnmaskedScope unmasked;
  return attend_plainly(inputs, settings);
}

Tensor attention(const Tensor& query, const Tensor& key, const Tensor& value,
                 const DotProductOptions& options, Location where) {
  const OpScope scope("attention", where);
  const AttentionOperands operands = attention_operands(query, key, value, options);
  const AttentionSettings settings = operands.settings;
  FusedForm form{
      .definition = [settings](const Tensors& in) { return attend_plainly(in, settings)[0]; },
      .forward = [settings](const Tensors& in) { return record_attention(in, settings); },
      .backward =
          [settings](const Tensors& in, const Tensors& results, const Tensor& upstream) {
            return record_attention_grad(in, results, upstream, settings);
          },
      .gradients = 3};
  Tensor result =
      set_mask(record_either_form(std::move(form), operands.inputs), mask_of_steps(query));
  if (!node_of(result)->symbolic) return result;
  Tensors given{query, key, value};
  for (const Tensor& more : {options.mask, options.bias}) {
    if (more.defined()) given.push_back(more);
  }
  return mark_call(result, given, attention_call(options, settings.scale));
}

}  // namespace candor
