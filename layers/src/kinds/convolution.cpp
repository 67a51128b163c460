#include "candor/layers/convolution.h"

#include "built_in.h"
#include "candor/ops.h"
#include "diagnostics/report.h"
#include "ops/window.h"

namespace candor {

using namespace detail;

namespace {

class Conv2DModule final : public BuiltIn<Module> {
 public:
  Conv2DModule(std::int64_t filters, Size2D kernel_size, const Conv2DOptions& options,
               Location where)
      : BuiltIn("Conv2D", options.name, where),
        filters_(filters),
        size_(kernel_size),
        options_(options) {
    require_positive("filters", static_cast<double>(filters));
    require_size("kernel_size", kernel_size);
    require_size("strides", options.strides);
    require_size("dilation_rate", options.dilation_rate);
    set_trainable(options.trainable);
  }

 private:
  void build(const Shape& input) override {
    require_images(input);
    kernel_ = add_weight(
        "kernel", {size_.height, size_.width, input[-1], filters_},
        {.initializer = options_.kernel_initializer, .regularizer = options_.kernel_regularizer});
    if (!options_.use_bias) return;
    bias_ = add_weight(
        "bias", {filters_},
        {.initializer = options_.bias_initializer, .regularizer = options_.bias_regularizer});
  }

  Tensor call(const Tensor& x, const Context& /*ctx*/) override {
    require_images(x.shape());
    require_features(x.shape(), kernel_.shape()[2]);
    const Tensor product =
        conv2d(x, kernel_, {options_.strides, options_.padding, options_.dilation_rate});
    return options_.activation(options_.use_bias ? product + bias_ : product);
  }

  std::int64_t filters_;
  Size2D size_;
  Conv2DOptions options_;
  Variable kernel_;
  Variable bias_;
};

}  // namespace

Conv2D::Conv2D(std::int64_t filters, Size2D kernel_size, const Conv2DOptions& options,
               Location where)
    : Layer(make_module<Conv2DModule>("Conv2D", where, filters, kernel_size, options)) {}

}  // namespace candor
