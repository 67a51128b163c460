// A whole file is guarded by the archive's checksums, so an input that starts with "{" is taken for
// the configuration alone, and is given the weights of a real model.

#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>

#include "candor/candor.h"
#include "fuzz.h"
#include "keras/archive.h"
#include "storage/config_json.h"
#include "tensor_file.h"

namespace candor::fuzz {
namespace {

std::string scratch_path() {
  return std::filesystem::temp_directory_path() / fmt::format("candor-fuzz-{}.keras", getpid());
}

struct KerasSample {
  std::string bytes;
  detail::KerasArchive archive;
};

KerasSample make_keras_sample() {
  set_diagnostic_sink([](const Diagnostic&) {});
  const Tensor image = Input({4, 4, 2});
  const Sequential block{Conv2D(2, 2, {.kernel_regularizer = "l2"}), BatchNorm(), MaxPool2D(),
                         Dropout(0.1), Flatten()};
  const Dense shared(2);
  const Model model(image,
                    Activation("softmax")(Add()({shared(shared(block(image))), block(image)})));
  model.compile({.optimizer = Adam({.learning_rate = CosineDecay(0.1, 5)}),
                 .loss = "mse",
                 .metrics = {"auc"}});
  model.fit(zeros({2, 4, 4, 2}), zeros({2, 2}), {.verbose = 0});
  save_keras(model, scratch_path());
  KerasSample made{detail::read_whole_file(scratch_path()),
                   detail::read_keras_archive(scratch_path())};
  std::filesystem::remove(scratch_path());
  return made;
}

const KerasSample& keras_sample() {
  static const KerasSample made = make_keras_sample();
  return made;
}

}  // namespace

std::vector<std::string> seeds() {
  return {detail::to_json(keras_sample().archive.model), keras_sample().bytes};
}

void parse(const Trial& input) {
  detail::KerasArchive archive = keras_sample().archive;
  if (!input.bytes.starts_with('{')) {
    load_keras(input.path);
    return;
  }
  archive.model = detail::from_json(std::string(input.bytes));
  detail::write_keras_archive(scratch_path(), archive);
  load_keras(scratch_path());
}

}  // namespace candor::fuzz
