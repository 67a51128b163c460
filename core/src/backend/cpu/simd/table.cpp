#include "backend/cpu/simd/target.h"
#include "backend/cpu/simd/vector.h"

namespace candor::detail::cpu::CANDOR_TARGET {

extern const Loops table;
const Loops table{
#ifdef __aarch64__
    .instruction_set = "neon",
#else
    .instruction_set = CANDOR_TARGET_NAME,
#endif
    .map = map,
    .sum = sum,
    .ends = ends,
    .all_within = all_within,
    .column_sums = column_sums,
    .shifted_moments = shifted_moments,
    .gradient_sums = gradient_sums,
    .normalize = normalize,
    .input_gradient = input_gradient,
    .pool = pool,
    .unpool = unpool,
    .normalize_rows = normalize_rows,
    .row_norm_gradients = row_norm_gradients,
    .attention =
        {
            .mask_and_bias = mask_and_bias,
            .add_scores = add_scores,
            .exponentiate_row = exponentiate_row,
            .weigh_scores = weigh_scores,
            .score_gradients = score_gradients,
            .draw_keeps = draw_keeps,
            .scale_rows = scale_rows,
        },
    .products =
        {
            .lanes = lanes,
            .panel_width = lanes * widest_tile,
            .multiply_patches = multiply_patches,
            .multiply_matrices = multiply_matrices,
            .depthwise = depthwise,
            .depthwise_gradient = depthwise_gradient,
            .dot_rows = dot_rows,
            .finish_rows = finish_rows,
            .copy_rows = copy_rows,
            .transpose_rows = transpose_rows,
            .transform_images = transform_images,
            .transform_gradients = transform_gradients,
            .restore_images = restore_images,
            .transform_weights = transform_weights,
            .restore_weights = restore_weights,
        },
};

}  // namespace candor::detail::cpu::CANDOR_TARGET
