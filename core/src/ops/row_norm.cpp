#include "base/report.h"
#include "candor/ops.h"
#include "ops/fused_form.h"
#include "ops/internal.h"
#include "ops/mask_rules.h"

namespace candor {

using namespace detail;

namespace {

FusedForm row_norm_form(RowNormSettings settings) {
  static constexpr Primitive forward{Op::row_norm};
  static constexpr Primitive backward{Op::row_norm_grad};
  return {.definition =
              [settings](const Tensors& in) {
                const auto row_mean = [](const Tensor& x) {
                  return mean(x, -1, {.keepdims = true});
                };
                const bool centres = settings.kind == RowNormSettings::Kind::layer;
                const Tensor x = centres ? in[0] - row_mean(in[0]) : in[0];
                const Tensor y = x * rsqrt(row_mean(square(x)) + settings.epsilon) * in[1];
                return centres ? y + in[2] : y;
              },
          .forward = [settings](const Tensors& in) -> Tensors {
            return record(forward, nodes_in(in), in[0].shape(), DType::float32, settings);
          },
          .backward =
              [settings](const Tensors& in, const Tensors& /*results*/, const Tensor& upstream) {
                Tuple gradients;
                for (const Tensor& x : in) gradients.results.push_back({x.shape(), x.dtype()});
                return record_tuple(backward, nodes_of(in[0], in[1], upstream),
                                    std::move(gradients), settings);
              },
          .gradients = 3};
}

Tensor for_each_feature(const Tensor& parameter, std::string_view name, const Tensor& x) {
  if (x.rank() == 0 || !shapes_agree(parameter.shape(), {x.shape()[-1]})) {
    fail({.code = "shape-mismatch",
          .message =
              fmt::format("{} is {}, but the input is {}", name, parameter.shape(), x.shape()),
          .fix = "give a vector with one value for each entry of the input's last axis"});
  }
  return cast(parameter, x.dtype());
}

Tensor normalize_rows(const Tensor& x, const Tensor& gamma, const Tensor& beta,
                      RowNormSettings settings) {
  require_non_negative("epsilon", settings.epsilon);
  const Tensor rows = cast(x, real_dtype_of(x, gamma, beta));
  const Tensor y = record_either_form(
      row_norm_form(settings),
      {rows, for_each_feature(gamma, "gamma", rows), for_each_feature(beta, "beta", rows)});
  const Tensor mask = mask_on(x);
  return set_mask(y, mask.defined() && mask.rank() == x.rank() ? lose_mask(*node_of(x)) : mask);
}

}  // namespace

Tensor layer_norm(const Tensor& x, const Tensor& gamma, const Tensor& beta, double epsilon,
                  Location where) {
  const OpScope scope("layer_norm", where);
  const Tensor y = normalize_rows(x, gamma, beta, {epsilon, RowNormSettings::Kind::layer});
  return keep_call(y, {x, gamma, beta}, [&] { return Call{"layer_norm", {}, {epsilon}}; });
}

Tensor rms_norm(const Tensor& x, const Tensor& gamma, double epsilon, Location where) {
  const OpScope scope("rms_norm", where);
  const Tensor y = normalize_rows(x, gamma, zeros(gamma.shape()),
                                  {epsilon, RowNormSettings::Kind::root_mean_square});
  return keep_call(y, {x, gamma}, [&] { return Call{"rms_norm", {}, {epsilon}}; });
}

}  // namespace candor
