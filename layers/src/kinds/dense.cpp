#include "candor/layers/dense.h"

#include "built_in.h"
#include "candor/ops.h"
#include "diagnostics/report.h"

namespace candor {

using namespace detail;

namespace {

class DenseModule final : public BuiltIn<Module> {
 public:
  DenseModule(std::int64_t units, const DenseOptions& options, Location where)
      : BuiltIn("Dense", options.name, where), units_(units), options_(options) {
    require_positive("units", static_cast<double>(units));
    set_trainable(options.trainable);
  }

 private:
  void build(const Shape& input) override {
    require_features(input);
    kernel_ = add_weight(
        "kernel", {input[-1], units_},
        {.initializer = options_.kernel_initializer, .regularizer = options_.kernel_regularizer});
    if (!options_.use_bias) return;
    bias_ = add_weight(
        "bias", {units_},
        {.initializer = options_.bias_initializer, .regularizer = options_.bias_regularizer});
  }

  Tensor call(const Tensor& x, const Context& /*ctx*/) override {
    require_features(x.shape(), kernel_.shape()[0]);
    const Tensor product = matmul(x, kernel_);
    return options_.activation(options_.use_bias ? product + bias_ : product);
  }

  std::int64_t units_;
  DenseOptions options_;
  Variable kernel_;
  Variable bias_;
};

}  // namespace

Dense::Dense(std::int64_t units, const DenseOptions& options, Location where)
    : Layer(make_module<DenseModule>("Dense", where, units, options)) {}

}  // namespace candor
