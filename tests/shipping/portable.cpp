#include <candor/candor.h>

#include <iostream>
#include <string>

// Usage: candor_portable write|check FOLDER. One machine writes a model with what it computes, and
// another has to compute the same from the files.

using namespace candor;

namespace {

/// It has a layer for each family of kernels.
Model make_model() {
  const Tensor images = Input({12, 12, 3});
  Tensor x = Conv2D(24, 3, {.padding = Padding::same})(images);
  x = ReLU()(BatchNorm({.momentum = 0.5})(x));
  x = Conv2D(24, 3, {.padding = Padding::same, .activation = "gelu"})(x);
  x = Conv2D(20, 3, {.groups = 2})(MaxPool2D(2)(x));
  x = Reshape({4, 20})(DepthwiseConv2D(3)(x));
  x = LayerNorm()(x + MultiHeadAttention(2, 8)({x, x}));
  const Model model(images, Dense(3, {.activation = "softmax"})(LSTM(10)(x)));
  model.compile({.optimizer = SGD({.learning_rate = 0.05, .momentum = 0.9}),
                 .loss = "sparse_categorical_crossentropy"});
  return model;
}

void train(const Model& model, const Tensor& x) {
  model.fit(x, argmax(mean(x, {1, 2})), {.batch_size = 16, .verbose = 0, .shuffle = false});
}

void write(const std::string& folder) {
  const Model model = make_model();
  const Tensor x = random_normal({32, 12, 12, 3});
  train(model, x);
  model.save(folder + "/model.candor");
  const Tensor before = model.predict(x);
  train(model, x);
  save_safetensors(folder + "/expected.safetensors",
                   {{"x", x}, {"before", before}, {"after", model.predict(x)}});

  // For the tests of the C API.
  const Dense first(2, {.name = "dense"});
  Sequential{Input({3}, {.name = "features"}), first}.save(folder + "/linear.candor");
  // A layer keeps the name that it has in its first model.
  Sequential{Input({3}), Dense(3, {.name = "dense"}), first}.save(folder + "/namesakes.candor");
}

bool agrees(const char* what, const Tensor& actual, const Tensor& expected) {
  const float difference = max(abs(actual - expected)).item();
  std::cout << what << " differ by " << difference << '\n';
  return difference < 1e-5;
}

bool check(const std::string& folder) {
  std::cout << describe_device() << '\n';
  const Record<Tensor> expected = load_safetensors(folder + "/expected.safetensors");
  const Tensor x = expected["x"];
  const Model model = load_model(folder + "/model.candor");
  if (!agrees("the loaded model's predictions", model.predict(x), expected["before"])) return false;
  train(model, x);
  const std::string own = "mod\u00E8les/\u6A21\u578B.candor";
  model.save(own);
  model.save(own);  // Over the first.
  return agrees("those after training", load_model(own).predict(x), expected["after"]);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) return 2;
  set_seed(1);
  if (std::string(argv[1]) == "check") return check(argv[2]) ? 0 : 1;
  write(argv[2]);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
