#include <algorithm>

#include "backend/cuda/kernels/folding.h"
#include "backend/cuda/kernels/tiled_product.h"

// Attention as products that read the heads where they lie. Only a bounded chunk of the scores
// exists at a time, and the backward pass works it out again.

namespace candor::detail::cuda {
namespace {

/// The query, the key, the value or the scores, as a batch of matrices.
struct Heads {
  std::int64_t first;
  Extent columns;
  Extent rows;
  Extent group;  ///< The query's heads that share one of the key's.
  Extent key_heads;
  Extent examples;

  Indexer each_head() const { return indexer({group, key_heads, examples}, first); }
  Indexer each_group() const { return indexer({key_heads, examples}, first); }
  Factor by_rows() const { return {nullptr, indexer({rows}), indexer({columns})}; }
  Factor by_columns() const { return {nullptr, indexer({columns}), indexer({rows})}; }
  Factor by_columns_in_group() const {
    return {nullptr, indexer({columns}), indexer({group, rows})};
  }
};

/// Some queries of some examples.
struct Chunk {
  std::int64_t first_example;
  std::int64_t examples;
  std::int64_t first_query;
  std::int64_t queries;
};

/// The three products among the scores, something laid out like the query, and something like the
/// key, each of which gives one from the other two.
struct HeadProducts {
  TiledProduct to_scores;
  TiledProduct to_queries;
  TiledProduct to_keys;
};

class Attention {
 public:
  Attention(const Instruction& instruction, Launcher& gpu)
      : gpu_(gpu),
        settings_(instruction.get<AttentionSettings>()),
        is_gradient_(instruction.op == Op::attention_grad),
        query_(instruction.inputs[0].shape),
        key_(instruction.inputs[1].shape),
        group_(query_[2] / key_[2]),
        rows_{.heads = query_[2],
              .queries = 1,
              .all_queries = query_[1],
              .keys = narrow(key_[1]),
              .scale = static_cast<float>(settings_.scale),
              .dropout = static_cast<float>(settings_.dropout)} {
    const std::int64_t value_depth = instruction.inputs[2].shape[3];
    if (settings_.has_mask) {
      rows_.mask.steps = steps_in(instruction.inputs[AttentionSettings::mask_at]);
    }
    if (settings_.has_bias) rows_.bias.steps = steps_in(instruction.inputs[settings_.bias_at()]);

    const std::int64_t most_scores = gpu.memory_bytes() / 1024;  // A 256th of it.
    const std::int64_t most_queries =
        std::max<std::int64_t>(most_scores / std::max<std::int64_t>(query_[2] * key_[1], 1), 1);
    const std::int64_t queries = std::min(query_[1], most_queries);
    const std::int64_t examples = std::min(query_[0], most_queries / queries);
    for (std::int64_t example = 0; example < query_[0]; example += examples) {
      for (std::int64_t query = 0; query < query_[1]; query += queries) {
        const Chunk chunk{example, std::min(examples, query_[0] - example), query,
                          std::min(queries, query_[1] - query)};
        stages_.push_back(
            {chunk, products_for(chunk, query_[3]), products_for(chunk, value_depth)});
      }
    }
    const std::int64_t scores = examples * queries * query_[2] * key_[1];
    scratch_.add<float>(scores);
    gradients_at_ = scratch_.add<float>(is_gradient_ ? scores : 0);
  }

  std::size_t scratch_bytes() const { return scratch_.bytes(); }

  void operator()(const Operands& io) const {
    for (const Stage& stage : stages_) run(stage, io);
  }

 private:
  using Keys = Causality::Keys;

  struct Stage {
    Chunk chunk;
    HeadProducts with_keys;
    HeadProducts with_values;
  };

  static std::array<std::int64_t, 3> steps_in(const Value& over_scores) {
    const Strides dense = row_major(over_scores.shape);
    const auto step = [&](int axis) { return over_scores.shape[axis] > 1 ? dense.steps[axis] : 0; };
    return {step(0), step(1), step(2)};
  }

  HeadProducts products_for(const Chunk& chunk, std::int64_t depth) const {
    const std::int64_t heads = query_[2];
    const std::int64_t keys = key_[1];
    const std::int64_t matrix = chunk.queries * keys;
    const Heads scores{0,
                       {keys, 1},
                       {chunk.queries, keys},
                       {group_, matrix},
                       {key_[2], group_ * matrix},
                       {chunk.examples, heads * matrix}};
    const Heads query{(chunk.first_example * query_[1] + chunk.first_query) * heads * depth,
                      {depth, 1},
                      {chunk.queries, heads * depth},
                      {group_, depth},
                      {key_[2], group_ * depth},
                      {chunk.examples, query_[1] * heads * depth}};
    const Heads key{chunk.first_example * keys * key_[2] * depth,
                    {depth, 1},
                    {keys, key_[2] * depth},
                    {group_, 0},
                    {key_[2], depth},
                    {chunk.examples, keys * key_[2] * depth}};
    return {{Deep::both,
             {query.by_rows(),
              key.by_rows(),
              indexer({scores.rows}),
              {query.each_head(), key.each_head(), scores.each_head()}},
             gpu_},
            {Deep::left,
             {scores.by_rows(),
              key.by_columns(),
              indexer({query.rows}),
              {scores.each_head(), key.each_head(), query.each_head()}},
             gpu_},
            {Deep::neither,
             {scores.by_columns_in_group(),
              query.by_columns_in_group(),
              indexer({key.rows}),
              {scores.each_group(), query.each_group(), key.each_group()}},
             gpu_}};
  }

  AttentionRows rows_of(const Chunk& chunk, const Operands& io) const {
    AttentionRows rows = rows_;
    rows.queries = chunk.queries;
    rows.first_example = chunk.first_example;
    rows.queries_before = chunk.first_query;
    if (settings_.causal) rows.first_query = io.in<std::int32_t>(AttentionSettings::first_query_at);
    if (settings_.has_mask) rows.mask.values = io.in<std::uint8_t>(AttentionSettings::mask_at);
    if (settings_.has_bias) rows.bias.values = io.in(settings_.bias_at());
    if (settings_.dropout > 0) rows.draw = io.in<DrawInput>(settings_.draw_at());
    rows.scores = ScratchParts::at<float>(io, 0);
    if (is_gradient_) {
      rows.gradients = ScratchParts::at<float>(io, gradients_at_);
    } else {
      rows.sums = io.out<Exponentials<float>>(1);
    }
    return rows;
  }

  void run(const Stage& stage, const Operands& io) const {
    const Chunk& chunk = stage.chunk;
    const AttentionRows rows = rows_of(chunk, io);
    const auto multiply = [&](const TiledProduct& product, Keys keys, const float* left,
                              const float* right, float* out) {
      const bool adds = keys == Keys::rows && chunk.first_query > 0;
      product.launch(left, right, out, adds,
                     {settings_.causal ? keys : Keys::none, rows.first_query,
                      narrow(chunk.first_query), narrow(group_)});
    };
    const float* dy = is_gradient_ ? io.in(settings_.input_count() + 2) : nullptr;
    multiply(stage.with_keys.to_scores, Keys::columns, io.in(0), io.in(1), rows.scores);
    if (is_gradient_) {
      multiply(stage.with_values.to_scores, Keys::columns, dy, io.in(2), rows.gradients);
    }
    launch_rows(gpu_, rows, chunk.examples * query_[2] * chunk.queries, key_[1]);
    if (!is_gradient_) {
      return multiply(stage.with_values.to_queries, Keys::depth, rows.scores, io.in(2), io.out());
    }
    multiply(stage.with_keys.to_queries, Keys::depth, rows.gradients, io.in(1), io.out(0));
    multiply(stage.with_keys.to_keys, Keys::rows, rows.gradients, io.in(0), io.out(1));
    multiply(stage.with_values.to_keys, Keys::rows, rows.scores, dy, io.out(2));
  }

  Launcher& gpu_;
  AttentionSettings settings_;
  bool is_gradient_;
  Shape query_;
  Shape key_;
  std::int64_t group_;
  AttentionRows rows_;
  std::vector<Stage> stages_;
  ScratchParts scratch_;
  std::size_t gradients_at_ = 0;
};

}  // namespace

Kernel make_attention(const Instruction& instruction, Launcher& gpu) {
  if (instruction.inputs[0].elements() == 0) {
    return {[&gpu, results = instruction.outputs](const Operands& io) {
      for (std::size_t i = 0; i < results.size(); ++i) {
        gpu.fill(io.outputs[i], 0, results[i].bytes());
      }
    }};
  }
  Attention attention(instruction, gpu);
  const std::size_t scratch_bytes = attention.scratch_bytes();
  return {std::move(attention), scratch_bytes};
}

}  // namespace candor::detail::cuda
