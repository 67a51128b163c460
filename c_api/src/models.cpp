#include <algorithm>
#include <filesystem>

#include "base/open_sizes.h"
#include "base/paths.h"
#include "candor/keras.h"
#include "candor/onnx.h"
#include "file_format.h"
#include "model/model_lock.h"
#include "model_handle.h"
#include "storage/stored_weights.h"

// A model's files, inputs and weights.

using namespace candor;
using namespace candor::detail::c;

namespace {

Model load_any_model(const std::string& path) {
  using enum detail::FileFormat;
  const detail::FileFormat format = detail::format_of_file(path);
  if (format == safetensors) return load_model(path);
  if (format == onnx || (format == unknown && path.ends_with(".onnx"))) return load_onnx(path);
  std::error_code ignored;
  const bool is_from_keras = format == keras || format == zip || format == hdf5 ||
                             is_directory(detail::path_of(path), ignored);
  return is_from_keras ? load_keras(path) : load_model(path);
}

const Variable& weight_named(const candor_model* model, const char* name) {
  return detail::find_by_name("weight", given(name, "name"), given(model, "model")->weights)
      .variable;
}

}  // namespace

candor_model::candor_model(const Model& loaded)
    : model(loaded), inputs(model.input_names()), outputs(model.output_names()) {
  for (const auto& [key, variable] : detail::named_weights(model)) {
    weights.push_back({key, variable});
  }
}

candor_error* candor_model_load(const char* path, candor_model** model) {
  return guarded(__func__, [&] {
    candor_model*& result = cleared(model, "model");
    result = new candor_model(load_any_model(given(path, "path")));
  });
}

candor_error* candor_model_save(const candor_model* model, const char* path) {
  return guarded(__func__, [&] {
    const std::string file = given(path, "path");
    if (file.ends_with(".keras")) return save_keras(model_of(model), file);
    if (file.ends_with(".onnx")) return export_onnx(model_of(model), file);
    model_of(model).save(file);
  });
}

void candor_model_free(candor_model* model) { delete model; }

size_t candor_model_input_count(const candor_model* model) {
  return model != nullptr ? model->inputs.size() : 0;
}

size_t candor_model_output_count(const candor_model* model) {
  return model != nullptr ? model->outputs.size() : 0;
}

const char* candor_model_input_name(const candor_model* model, size_t index) {
  return index < candor_model_input_count(model) ? model->inputs[index].c_str() : nullptr;
}

const char* candor_model_output_name(const candor_model* model, size_t index) {
  return index < candor_model_output_count(model) ? model->outputs[index].c_str() : nullptr;
}

candor_error* candor_model_describe_input(const candor_model* model, size_t index,
                                          candor_dtype* dtype, int64_t* shape, size_t* rank) {
  return guarded(__func__, [&] {
    const Tensors inputs = model_of(model).input();
    if (index >= inputs.count()) {
      detail::reject_argument("index",
                              fmt::format("below {}, the number of inputs", inputs.count()),
                              static_cast<double>(index));
    }
    const Tensor& input = inputs[index];
    *given(dtype, "dtype") = static_cast<candor_dtype>(input.dtype());
    *given(rank, "rank") = input.rank();
    std::ranges::transform(input.shape(), given(shape, "shape"),
                           [](std::int64_t size) { return detail::is_open(size) ? -1 : size; });
  });
}

size_t candor_model_weight_count(const candor_model* model) {
  return model != nullptr ? model->weights.size() : 0;
}

const char* candor_model_weight_name(const candor_model* model, size_t index) {
  return index < candor_model_weight_count(model) ? model->weights[index].name.c_str() : nullptr;
}

candor_error* candor_model_get_weight(const candor_model* model, const char* name,
                                      candor_tensor** value) {
  return guarded(__func__, [&] {
    candor_tensor*& result = cleared(value, "value");
    const detail::ModelLock lock(model_of(model), "get_weight", detail::WeightAccess::reads);
    result = new candor_tensor(weight_named(model, name).value());
  });
}

candor_error* candor_model_set_weight(candor_model* model, const char* name,
                                      const candor_tensor* value) {
  return guarded(__func__, [&] {
    const detail::ModelLock lock(model_of(model), "set_weight", detail::WeightAccess::writes);
    weight_named(model, name).assign(given(value, "value")->tensor);
  });
}

candor_error* candor_model_set_trainable(candor_model* model, const char* layer, int trainable) {
  return guarded(__func__, [&] {
    const detail::ModelLock lock(model_of(model), "set_trainable", detail::WeightAccess::writes);
    if (layer == nullptr) return model->model.set_trainable(trainable != 0);
    model->model.get_layer(layer).set_trainable(trainable != 0);
  });
}
