#include "cpu/simd/target.h"

namespace candor::detail::cpu::CANDOR_TARGET {

extern const Loops table;
const Loops table{
    .instruction_set = CANDOR_TARGET_NAME,
    .map = map,
    .sum = sum,
    .all_finite = all_finite,
    .add_bias = add_bias,
    .column_sums = column_sums,
    .shifted_moments = shifted_moments,
    .gradient_sums = gradient_sums,
    .normalize = normalize,
    .input_gradient = input_gradient,
    .pool = pool,
    .unpool = unpool,
    .add_outer_products = add_outer_products,
};

}  // namespace candor::detail::cpu::CANDOR_TARGET
