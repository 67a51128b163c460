#include "workloads.h"

#include <candor/resnet.h>

#include <array>
#include <utility>

namespace candor::bench {
namespace {

constexpr int gpt_vocabulary = 4096;
constexpr int catalogue = 500'000;

Tensor conv(const Tensor& x, int filters, int strides, const char* activation) {
  return Conv2D(filters, 3,
                {.strides = strides, .padding = Padding::same, .activation = activation})(x);
}

Tensor conv_bn(const Tensor& x, int filters) {
  return BatchNorm()(Conv2D(filters, 3, {.padding = Padding::same, .use_bias = false})(x));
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
    x = MaxPool2D()(relu(conv_bn(relu(conv_bn(x, filters)), filters)));
  }
  return classify(Flatten()(x));
}

Tensor resnet20(const Tensor& input) { return ResNet20(input.shape().without(0))(input); }

Tensor resnet50(const Tensor& input) {
  const ResNet50V1 base(input.shape().without(0), {.include_top = false});
  return classify(Dropout(0.7)(GlobalAveragePool2D()(base(input))));
}

template <int width, int depth, int dropped_percent = 0>
Tensor gpt(const Tensor& ids) {
  Tensor x = LearnedPositions(ids.shape()[1])(Embedding(gpt_vocabulary, width)(ids));
  for (int i = 0; i < depth; ++i) {
    x = TransformerBlock(
        4, 4 * width, {.use_causal_mask = true, .attention_dropout = dropped_percent / 100.0})(x);
  }
  return Dense(gpt_vocabulary)(LayerNorm({.epsilon = 1e-5})(x));
}

Tensor resnet18(const Tensor& input) { return ResNet18(input.shape().without(0))(input); }

Tensor unet_level(const Tensor& input, int filters) {
  const auto twice = [=](const Tensor& x) {
    return relu(conv_bn(relu(conv_bn(x, filters)), filters));
  };
  Tensor skip = twice(input);
  if (filters == 128) return skip;
  const Tensor below = unet_level(MaxPool2D()(skip), 2 * filters);
  return twice(concat({skip, Conv2DTranspose(filters, 2, {.strides = 2})(below)}, 3));
}

Tensor unet(const Tensor& input) { return Conv2D(1, 1)(unet_level(input, 16)); }

Tensor unet3d_level(const Tensor& input, int filters) {
  const auto once = [=](const Tensor& x) {
    return relu(BatchNorm()(Conv3D(filters, 3, {.padding = Padding::same, .use_bias = false})(x)));
  };
  Tensor skip = once(once(input));
  if (filters == 64) return skip;
  const Tensor below = unet3d_level(MaxPool3D()(skip), 2 * filters);
  return once(once(concat({skip, Conv3DTranspose(filters, 2, {.strides = 2})(below)}, 4)));
}

Tensor unet3d(const Tensor& input) { return Conv3D(1, 1)(unet3d_level(input, 16)); }

Tensor lstm(const Tensor& input) { return classify(LSTM(256)(input)); }

Tensor mobilenet(const Tensor& input) {
  const auto normed = [](const Tensor& x, std::int64_t filters, int size = 1, int strides = 1) {
    return BatchNorm()(Conv2D(
        filters, size, {.strides = strides, .padding = Padding::same, .use_bias = false})(x));
  };
  const auto relu6 = [](const Tensor& x) { return ReLU({.max_value = 6})(x); };
  struct Stage {
    int growth, filters, blocks, strides;
  };
  Tensor x = relu6(normed(input, 32, 3, 2));
  for (const Stage& stage : {Stage{1, 16, 1, 1},
                             {6, 24, 2, 2},
                             {6, 32, 3, 2},
                             {6, 64, 4, 2},
                             {6, 96, 3, 1},
                             {6, 160, 3, 2},
                             {6, 320, 1, 1}}) {
    for (int block = 0; block < stage.blocks; ++block) {
      Tensor y = stage.growth > 1 ? relu6(normed(x, x.shape()[-1] * stage.growth)) : x;
      y = DepthwiseConv2D(3, {.strides = block == 0 ? stage.strides : 1,
                              .padding = Padding::same,
                              .use_bias = false})(y);
      y = normed(relu6(BatchNorm()(y)), stage.filters);
      x = block == 0 ? y : x + y;
    }
  }
  return classify(GlobalAveragePool2D()(relu6(normed(x, 1280))));
}

Tensor tcn(const Tensor& input) {
  Tensor x = input;
  for (int i = 0; i < 8; ++i) {
    x += Conv1D(64, 3,
                {.padding = Padding::causal, .dilation_rate = 1 << i, .activation = "relu"})(x);
  }
  return classify(GlobalAveragePool1D()(x));
}

Tensor hidden_layers(Tensor x, int count, int units, const char* activation) {
  for (int i = 0; i < count; ++i) x = Dense(units, {.activation = activation})(x);
  return x;
}

Tensor wide_mlp(const Tensor& input) { return classify(hidden_layers(input, 2, 1024, "relu")); }
Tensor policy(const Tensor& input) { return classify(hidden_layers(input, 2, 64, "tanh")); }
Tensor pinn(const Tensor& input) { return Dense(1)(hidden_layers(input, 3, 64, "tanh")); }

/// The residual of Burgers' equation, at points whose columns are place and time.
Tensor burgers(const Model& model, const Tensor& points) {
  const auto column = [](const Tensor& x, std::int64_t i) { return slice(x, {{}, {i, i + 1}}); };
  const Tensor u = model(points, Context().with_training(true));
  const Tensor first = grad(sum(u), Tensors(points));
  const Tensor second = grad(sum(column(first, 0)), Tensors(points));
  return mean(square(column(first, 1) + u * column(first, 0) - 0.01 * column(second, 0)));
}

Tensor recommender(const Tensor& pairs) {
  return classify(hidden_layers(Flatten()(Embedding(catalogue, 32)(pairs)), 1, 64, "relu"));
}

}  // namespace

std::span<const Workload> workloads() {
  constexpr const char* labels = "sparse_categorical_crossentropy";
  const SparseCategoricalCrossentropy logits({.from_logits = true});
  static const auto all = std::to_array<Workload>({
      {"mlp", mlp, {64, 8}, labels, 618},
      {"colorizer", colorizer, {32, 100, 100, 1}, "mse", 32'202},
      {"convnet", convnet, {128, 32, 32, 3}, labels, 307'946},
      {"resnet20", resnet20, {128, 32, 32, 3}, labels, 272'474},
      {"resnet50", resnet50, {128, 32, 32, 3}, labels, 23'555'082},
      {"resnet18", resnet18, {16, 224, 224, 3}, labels, 11'689'512},
      {"gpt", gpt<256, 4>, {8, 256}, logits, 5'326'336, gpt_vocabulary},
      {"gpt_long", gpt<128, 2>, {1, 4096}, logits, 1'973'760, gpt_vocabulary},
      {"gpt_long_dropout", gpt<128, 2, 10>, {1, 4096}, logits, 1'973'760, gpt_vocabulary},
      {"unet", unet, {8, 128, 128, 3}, "mse", 482'737},
      {"unet3d", unet3d, {2, 32, 32, 32, 1}, "mse", 339569},
      {"lstm", lstm, {32, 100, 128}, labels, 396'810},
      {"mobilenet", mobilenet, {32, 96, 96, 3}, labels, 2'236'682},
      {"tcn", tcn, {16, 1024, 64}, labels, 99'466},
      {"wide_mlp", wide_mlp, {128, 784}, labels, 1'863'690},
      {"policy", policy, {64, 17}, labels, 5962},
      {"pinn", pinn, {2048, 2}, "mse", 8577, 0, burgers},
      {"recommender", recommender, {1024, 2}, labels, 16'004'810, catalogue},
  });
  return all;
}

Model compiled_model(const Workload& workload) {
  const Tensor input = Input(workload.batch.without(0));
  Model model(input, workload.network(input));
  model.compile({.optimizer = Adam(), .loss = workload.loss});
  return model;
}

Batch random_batch(const Workload& workload, const Model& model, const Shape& shape) {
  const int ids = workload.vocabulary;
  const Tensor x = ids > 0 ? random_integers(shape, 0, ids) : random_uniform(shape);
  const Shape output = model(Input(shape.without(0))).shape().with(0, shape[0]);
  if (output.rank() == 2 && output[1] > 1) return {x, random_integers({shape[0]}, 0, 10)};
  return {x, ids > 0 ? random_integers(shape, 0, ids) : random_uniform(output)};
}

}  // namespace candor::bench
