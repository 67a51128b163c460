#include <algorithm>
#include <memory>

#include "candor/predictor.h"
#include "model_handle.h"
#include "options.h"

using namespace candor;
using namespace candor::detail::c;

struct candor_predictor {
  Predictor predictor;
};

candor_error* candor_model_predict(const candor_model* model, candor_tensor* const* x,
                                   size_t x_count, const candor_option* options,
                                   size_t option_count, candor_tensor** outputs,
                                   size_t output_count) {
  return guarded(__func__, [&] {
    std::ranges::fill(given(outputs, output_count, "outputs"), nullptr);
    const Tensors results = model_of(model).predict(
        tensors_of(x, x_count, "x"), predict_options(given(options, option_count, "options")));
    require_count("output_count", output_count, results.count(), "the model gives");
    std::vector<std::unique_ptr<candor_tensor>> made;
    for (const Tensor& result : results) made.push_back(std::make_unique<candor_tensor>(result));
    for (std::size_t i = 0; i < output_count; ++i) outputs[i] = made[i].release();
  });
}

candor_error* candor_predictor_create(const candor_model* model, const candor_tensor* example,
                                      candor_predictor** predictor) {
  return guarded(__func__, [&] {
    candor_predictor*& result = cleared(predictor, "predictor");
    result = new candor_predictor{Predictor(model_of(model), given(example, "example")->tensor)};
  });
}

candor_error* candor_predictor_run(candor_predictor* predictor, const float* input,
                                   size_t input_count, float* output, size_t output_count) {
  return guarded(__func__, [&] {
    const std::span<const float> result =
        given(predictor, "predictor")->predictor(given(input, input_count, "input"));
    require_count("output_count", output_count, result.size(), "the model gives");
    std::ranges::copy(result, given(output, output_count, "output").begin());
  });
}

void candor_predictor_free(candor_predictor* predictor) { delete predictor; }
