#include "workloads.h"

#include <array>
#include <utility>

namespace candor::bench {
namespace {

Tensor conv(const Tensor& x, int filters, int strides, const char* activation) {
  return Conv2D(filters, 3,
                {.strides = strides, .padding = Padding::same, .activation = activation})(x);
}

Tensor conv_bn(const Tensor& x, int filters, int size, int strides = 1, bool bias = false) {
  return BatchNorm()(
      Conv2D(filters, size, {.strides = strides, .padding = Padding::same, .use_bias = bias})(x));
}

Tensor classify(const Tensor& features) { return Dense(10, {.activation = "softmax"})(features); }

Tensor mlp(const Tensor& input) { return classify(Dense(32, {.activation = "relu"})(input)); }

Tensor colorizer(const Tensor& input) {
  Tensor x = input;
  for (const auto& [filters, strides] :
       {std::pair(8, 2), {8, 1}, {16, 1}, {16, 2}, {32, 1}, {32, 2}}) {
    x = conv(x, filters, strides, "relu");
  }
  for (const int filters : {32, 16}) x = conv(UpSampling2D()(x), filters, 1, "relu");
  return conv(UpSampling2D()(x), 2, 1, "tanh");
}

Tensor convnet(const Tensor& input) {
  Tensor x = input;
  for (const int filters : {32, 64, 128}) {
    x = MaxPool2D()(relu(conv_bn(relu(conv_bn(x, filters, 3)), filters, 3)));
  }
  return classify(Flatten()(x));
}

Tensor resnet20(const Tensor& input) {
  Tensor x = relu(conv_bn(input, 16, 3));
  for (const int filters : {16, 32, 64}) {
    for (int block = 0; block < 3; ++block) {
      const int strides = x.shape()[-1] == filters ? 1 : 2;
      const Tensor body = conv_bn(relu(conv_bn(x, filters, 3, strides)), filters, 3);
      x = relu(body + (strides == 1 ? x : conv_bn(x, filters, 1, 2)));
    }
  }
  return classify(GlobalAveragePool2D()(x));
}

/// Keras's variant: biased convolutions, and the stride on a block's first 1x1.
Tensor resnet50(const Tensor& input) {
  Tensor x = relu(BatchNorm()(Conv2D(64, 7, {.strides = 2})(ZeroPadding2D(3)(input))));
  x = MaxPool2D(3, {.strides = 2})(ZeroPadding2D(1)(x));
  for (const auto& [width, blocks] : {std::pair(64, 3), {128, 4}, {256, 6}, {512, 3}}) {
    for (int block = 0; block < blocks; ++block) {
      const int strides = block == 0 && width > 64 ? 2 : 1;
      const Tensor shortcut = block == 0 ? conv_bn(x, 4 * width, 1, strides, true) : x;
      x = relu(conv_bn(x, width, 1, strides, true));
      x = relu(conv_bn(x, width, 3, 1, true));
      x = relu(conv_bn(x, 4 * width, 1, 1, true) + shortcut);
    }
  }
  return classify(Dropout(0.7)(GlobalAveragePool2D()(x)));
}

}  // namespace

std::span<const Workload> workloads() {
  constexpr const char* labels = "sparse_categorical_crossentropy";
  static const auto all = std::to_array<Workload>({
      {"mlp", mlp, {64, 8}, labels, 618},
      {"colorizer", colorizer, {32, 100, 100, 1}, "mse", 32'202},
      {"convnet", convnet, {128, 32, 32, 3}, labels, 307'946},
      {"resnet20", resnet20, {128, 32, 32, 3}, labels, 272'474},
      {"resnet50", resnet50, {128, 32, 32, 3}, labels, 23'555'082},
  });
  return all;
}

}  // namespace candor::bench
