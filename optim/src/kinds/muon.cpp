#include <algorithm>
#include <cmath>

#include "kinds/built_in.h"

// Muon, as its authors have it. Keras's has other options.

namespace candor {

using namespace detail;

namespace {

void muon_fields(Fields& fields, MuonOptions& options) {
  fields.add("momentum", options.momentum);
  fields.add("nesterov", options.nesterov);
  fields.add("ns_steps", options.ns_steps);
  fields.add("unit_norm", options.unit_norm);
  fields.add("exclude_layers", options.exclude_layers);
  fields.add("adam_lr_ratio", options.adam_lr_ratio);
  fields.add("adam_beta_1", options.adam_beta_1);
  fields.add("adam_beta_2", options.adam_beta_2);
  fields.add("epsilon", options.epsilon);
  common_fields(fields, options);
}

/// Pushes every singular value toward 1, and keeps the singular vectors. The quintic's coefficients
/// trade exactness for a steep start, so the values end between about 0.7 and 1.2.
Tensor orthogonalize(const Tensor& matrix, std::int64_t iterations) {
  const bool is_tall = matrix.shape()[0] > matrix.shape()[1];
  Tensor x = matrix / maximum(sqrt(sum(square(matrix))), 1e-12F);
  for (std::int64_t i = 0; i < iterations; ++i) {
    const Tensor gram =
        is_tall ? matmul(transpose(x), x) : matmul(x, transpose(x));  // The smaller.
    const Tensor factor = -4.775F * gram + 2.0315F * matmul(gram, gram);
    x = 3.4445F * x + (is_tall ? matmul(x, factor) : matmul(factor, x));
  }
  return x;
}

/// Advances a kernel's `velocity`, and returns the direction of descent.
Tensor muon_direction(const Tensor& gradient, Tensor& velocity, const MuonOptions& options) {
  velocity = velocity * options.momentum + gradient;
  const Tensor ahead = options.nesterov ? velocity * options.momentum + gradient : velocity;
  const std::int64_t filters = gradient.shape()[-1];
  const std::int64_t inputs = gradient.shape().elements() / filters;
  // So that each filter moves by about 1, even where there are too many to be orthogonal.
  const double gain =
      std::sqrt(std::max(1.0, static_cast<double>(filters) / static_cast<double>(inputs)));
  return reshape(orthogonalize(reshape(ahead, {inputs, filters}), options.ns_steps) * gain,
                 gradient.shape());
}

/// Scaled so that its filters have a mean square norm of 1, which also undoes any decay.
Tensor with_unit_filters(const Tensor& kernel) {
  return kernel * rsqrt(maximum(sum(square(kernel)) / kernel.shape()[-1], 1e-30F));
}

Recipe muon(const MuonOptions& options, Location where) {
  const OpScope scope("Muon", where);
  require_fraction("momentum", options.momentum);
  require_non_negative("adam_lr_ratio", options.adam_lr_ratio);
  require_fraction("adam_beta_1", options.adam_beta_1);
  require_fraction("adam_beta_2", options.adam_beta_2);
  require_positive("epsilon", options.epsilon);
  if (options.ns_steps < 1 || options.ns_steps > 100) {
    reject_argument("ns_steps", "from 1 to 100", static_cast<double>(options.ns_steps));
  }
  const AdamOptions others{
      .beta_1 = options.adam_beta_1, .beta_2 = options.adam_beta_2, .epsilon = options.epsilon};
  const auto factors = [=](double rate, std::int64_t t) {
    return std::vector{
        adam_step_size(rate * options.adam_lr_ratio, t, others.beta_1, others.beta_2)};
  };
  const auto rule = [=](const Tensor& w, const Tensor& g, Slots& s, const Tensor& rate) {
    const auto names_it = [&](const std::string& name) { return is_named(s.path(), name); };
    if (w.rank() < 2 || w.shape().elements() == 0 ||
        std::ranges::any_of(options.exclude_layers, names_it)) {
      return adam_update(w, g, s, others);
    }
    const Tensor direction = muon_direction(g, s["momentum"], options);
    return (options.unit_norm ? with_unit_filters(w) : w) - direction * rate;
  };
  Recipe recipe =
      built_in_recipe(muon_fields, options, {"Muon", {"momentum", "velocity"}, factors}, rule);
  recipe.reads_paths = true;
  return recipe;
}

}  // namespace

Muon::Muon(const MuonOptions& options, Location where) : Optimizer(muon(options, where)) {}

StoredKind<Optimizer> declare(OptimizerTag<Muon> /*tag*/) {
  return optimizer_kind<Muon, muon_fields>("Muon", false);
}

}  // namespace candor
