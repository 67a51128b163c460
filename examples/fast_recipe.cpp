#include "fast_recipe.h"

#include <Eigen/SVD>

using namespace candor;

namespace fast_recipe {
namespace {

constexpr int classes = 10;

Tensor mirrored(const Tensor& images) { return slice(images, {{}, {}, {.step = -1}}); }

/// Adds a border that reflects the pixels inside it.
Tensor with_border(Tensor images, int width) {
  for (const int axis : {1, 2}) {
    const std::int64_t last = images.shape()[axis] - 1;
    images = gather(images, last - abs(last - abs(arange(last + 1 + 2 * width) - width)), axis);
  }
  return images;
}

/// The principal components of 2x2 patches, each scaled to a variance of 1, and their negatives.
Tensor whitening_kernel(const Tensor& images) {
  const std::int64_t size = 4 * images.shape()[3];
  const Tensor copies = reshape(one_hot(arange(size), size), {2, 2, -1, size});
  const Tensor patches = reshape(conv2d(images, copies), {-1, size});
  const std::vector<double> covariance =
      (matmul(transpose(patches), patches) / patches.shape()[0]).to_vector<double>();
  const Eigen::JacobiSVD<Eigen::MatrixXd, Eigen::NoQRPreconditioner> svd(
      Eigen::MatrixXd::Map(covariance.data(), size, size), Eigen::ComputeFullU);
  const auto tensor = [](const auto& values, const Shape& shape) {
    return Tensor(std::vector(values.data(), values.data() + values.size()), shape);
  };
  // Eigen stores a matrix by columns.
  const Tensor components = transpose(tensor(svd.matrixU(), {size, size})) *
                            rsqrt(tensor(svd.singularValues(), {size}) + 5e-4);
  return reshape(concat({components, -components}, 1), {2, 2, -1, 2 * size});
}

/// The first filters pass their channel through, and the rest are random.
Tensor partly_identity(const Shape& shape) {
  const std::int64_t channels = shape[2];
  const double limit = 1 / std::sqrt(9.0 * static_cast<double>(channels));
  const Tensor identity = reshape(one_hot(arange(channels), channels), {1, 1, channels, channels});
  return concat(
      {pad(identity, {{1, 1}, {1, 1}, {}, {}}),
       random_uniform(shape.with(3, shape[3] - channels), {.minval = -limit, .maxval = limit})},
      3);
}

Sequential block(int filters) {
  const auto conv = [=] {
    return Conv2D(
        filters, 3,
        {.padding = Padding::same, .use_bias = false, .kernel_initializer = partly_identity});
  };
  const auto norm = [] { return BatchNorm({.momentum = 0.8, .epsilon = 1e-5, .scale = false}); };
  return {conv(), MaxPool2D(2), norm(), Activation("gelu"), conv(), norm(), Activation("gelu")};
}

}  // namespace

Model network(const Tensor& images, int width) {
  const Tensor sample = slice(images, {{0, std::min<std::int64_t>(images.shape()[0], 1000)}});
  const Normalization standardize;
  standardize.adapt(sample);
  Tensor whitening = whitening_kernel(standardize(sample));

  Sequential model{Input(images.shape().without(0)), standardize};
  model.add(Conv2D(whitening.shape()[3], 2,
                   {.activation = "gelu",
                    .use_bias = false,
                    .kernel_initializer = [=](const Shape&) { return whitening; },
                    .trainable = false}));
  for (const int filters : {64, width, width}) model.add(block(filters));
  model.add(GlobalMaxPool2D());
  model.add(Rescaling(1.0 / 9));
  model.add(Dense(classes, {.activation = "softmax", .use_bias = false, .name = "head"}));
  return model;
}

Dataset training_batches(const Batch& rows, std::int64_t batch_size) {
  const Shape shape = rows.x.shape();
  const auto shift = [shape](const Batch& batch) {
    return Batch{random_crop(with_border(batch.x, 2), {shape[1], shape[2]}), batch.y};
  };
  const Dataset both_ways(concat({rows.x, mirrored(rows.x)}), concat({rows.y, rows.y}));
  return both_ways.shuffle().repeat().batch(batch_size).map(shift).prefetch();
}

void compile(const Model& model, std::int64_t steps) {
  // The more steps there are, the more noise they add up.
  const double peak = std::min(0.15, 2.4 / std::sqrt(static_cast<double>(steps)));
  model.compile({.optimizer = Muon({.learning_rate = LinearDecay(peak, steps, {.alpha = 0.02}),
                                    .momentum = 0.7,
                                    .ns_steps = 3,
                                    .unit_norm = true,
                                    .exclude_layers = {"head"},
                                    .adam_lr_ratio = 0.02 / peak,
                                    .adam_beta_1 = 0.85,
                                    .adam_beta_2 = 0.99,
                                    .weight_decay = 0.005 / peak,
                                    .use_ema = true,
                                    .ema_momentum = 0.9,
                                    .groups = {{"beta", 1.5}}}),
                 .loss = CategoricalCrossentropy({.label_smoothing = 0.2}),
                 .metrics = {"accuracy"}});
}

double accuracy_with_views(const Model& model, const Batch& rows) {
  const Shape shape = rows.x.shape();
  const Tensor bordered = with_border(rows.x, 1);
  Tensor scores = zeros({});
  for (const int shift : {0, 1, 2}) {
    const Tensor view = slice(bordered, {{}, {shift, shift + shape[1]}, {shift, shift + shape[2]}});
    for (const Tensor& images : {view, mirrored(view)}) {
      scores += log(model.predict(images, {.batch_size = 128})) * (shift == 1 ? 2 : 1);
    }
  }
  return mean(argmax(scores, 1) == argmax(rows.y, 1)).item();
}

}  // namespace fast_recipe
