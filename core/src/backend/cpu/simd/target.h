#pragma once

#include "backend/cpu/simd/loops.h"
#include "backend/math/elements.h"

// The members of Loops, for the instruction set that this source is being built for.

namespace candor::detail::cpu::CANDOR_TARGET {

void map(Function function, const Lane<float>* operands, float* out, std::int64_t count);
float sum(const float* x, std::int64_t count);
Ends ends(const float* x, std::int64_t count);
bool all_within(const float* x, std::int64_t count, float limit);

void column_sums(Rows rows, const float* x, float* sums);
void shifted_moments(Rows rows, const float* x, const float* shift, float* sum, float* squares);
void gradient_sums(Rows rows, const GradientSumsArgs& args);
void normalize(Rows rows, const NormalizeArgs& args);
void input_gradient(Rows rows, const InputGradientArgs& args);

void pool(const PoolGeometry& geometry, const float* large, const float* winners, float* small);
void unpool(const PoolGeometry& geometry, const float* small, const float* winners, float* large);

void normalize_rows(const NormRows& rows, const float* beta, float* y);
void row_norm_gradients(const NormRows& rows, const float* dy, float* dx, float* sums);

void mask_and_bias(float* scores, const std::uint8_t* mask, const float* bias, std::int64_t count);
void add_scores(const ScoreTile& tile, SoftmaxSums* sums, float* carry);
SoftmaxSums exponentiate_row(const float* logits, std::int64_t count, float* out);
void weigh_scores(const ScoreTile& tile, const SoftmaxSums* sums);
void score_gradients(const ScoreTile& weights, float* gradients, const float* keeps,
                     const float* means);
void draw_keeps(const DrawInput& draw, std::int64_t count, double rate, float* keeps);
void scale_rows(const RowCopy& copy, const float* factors);

void multiply_patches(const PatchProduct& product);
void multiply_matrices(const MatrixProduct& product);
void depthwise(const PatchProduct& product, const Aheads& ahead);
void depthwise_gradient(const PatchProduct& product, const Aheads& ahead);
void dot_rows(const float* matrix, std::int64_t rows, std::int64_t depth, const float* vector,
              float* result);
void finish_rows(const Epilogue& epilogue, std::int64_t rows, std::int64_t columns, float* y);
void copy_rows(const RowCopy& copy);
void transpose_rows(const RowCopy& copy);

void transform_images(const Tiles& tiles, const float* images, const Planes& planes);
void transform_gradients(const Tiles& tiles, const float* images, const Planes& planes);
void restore_images(const Tiles& tiles, const Planes& planes, const Epilogue& epilogue,
                    float* images);
void transform_weights(std::int64_t size, const float* taps, std::int64_t count,
                       const Planes& planes);
void restore_weights(std::int64_t size, const Planes& planes, std::int64_t columns,
                     std::int64_t tap_step, float* taps);

}  // namespace candor::detail::cpu::CANDOR_TARGET
