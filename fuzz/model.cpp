// A whole file is guarded by its checksum, so an input that starts with "{" is taken for the
// settings alone, and is given the tensors of a real model.

#include <filesystem>

#include "candor/candor.h"
#include "fuzz.h"
#include "storage/config_json.h"
#include "storage/model_file.h"

namespace candor::fuzz {
namespace {

detail::ModelFile file_of_a_model() {
  set_diagnostic_sink([](const Diagnostic&) {});
  const Tensor image = Input({4, 4, 2});
  const Sequential block{Conv2D(2, 2, {.kernel_regularizer = "l2"}), BatchNorm(), MaxPool2D(),
                         Dropout(0.1), Flatten()};
  const Tensor features = concat(
      {block(image), mean(slice(transpose(image, {0, 2, 1, 3}), {{}, {1, 3}}), {1, 2}) * 2}, 1);
  const Model model(image, softmax(Dense(2)(features)));
  model.compile({.optimizer = Adam({.learning_rate = CosineDecay(0.1, 5)}),
                 .loss = "mse",
                 .metrics = {"auc"}});
  model.fit(zeros({2, 4, 4, 2}), zeros({2, 2}), {.verbose = 0});
  detail::ModelFile file = detail::snapshot(model, true);
  detail::add_architecture(file, model);
  return file;
}

const detail::ModelFile& sample() {
  static const detail::ModelFile file = file_of_a_model();
  return file;
}

}  // namespace

std::vector<std::string> seeds() {
  const std::string path = std::filesystem::temp_directory_path() / "candor-fuzz-seed";
  detail::write_model_file(path, sample());
  std::vector<std::string> files{detail::to_json(sample().settings), detail::read_whole_file(path)};
  std::filesystem::remove(path);
  return files;
}

void parse(const Trial& input) {
  const detail::ModelFile& real = sample();
  if (!input.bytes.starts_with('{')) {
    load_model(input.path);
    return;
  }
  detail::model_from({real.tensors, detail::from_json(std::string(input.bytes))}, true);
}

}  // namespace candor::fuzz
