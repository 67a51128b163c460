#include <candor/resnet.h>
#include <candor/safetensors.h>

#include "pytorch/state_dict.h"
#include "support/support.h"

namespace candor::test {
namespace {

std::int64_t count_trainable(const Model& model) {
  std::int64_t count = 0;
  for (const Variable& weight : model.trainable_variables()) count += weight.shape().elements();
  return count;
}

Shape output_shape_of(const Model& model, const Shape& image) {
  return model(Input(image)).shape().without(0);
}

TEST(ResNet, HasTimmsParameters) {
  const ResNetOptions quick{.kernel_initializer = Zeros()};
  EXPECT_EQ(count_trainable(ResNet18({224, 224, 3}, quick)), 11'689'512);
  EXPECT_EQ(count_trainable(ResNet50({224, 224, 3}, quick)), 25'557'032);
}

TEST(ResNet, V1HasKerassParameters) {
  const ResNet50V1 model({224, 224, 3}, {.kernel_initializer = Zeros()});
  EXPECT_EQ(model.count_params(), 25'636'712);
  EXPECT_EQ(count_trainable(model), 25'583'592);
}

TEST(ResNet, TakesAnyImageAndClassCount) {
  const Shape grey{9, 14, 1};
  EXPECT_EQ(count_trainable(ResNet20({32, 32, 3})), 272'474);
  EXPECT_EQ(output_shape_of(ResNet20(grey, {.classes = 7}), grey), Shape{7});
  EXPECT_EQ(output_shape_of(ResNet20(grey, {.include_top = false}), grey), (Shape{3, 4, 64}));
  const Shape thin{33, 1, 2};
  const ResNet18 base(thin, {.include_top = false, .kernel_initializer = Zeros()});
  EXPECT_EQ(output_shape_of(base, thin), (Shape{2, 1, 512}));
}

TEST(ResNet, RejectsWhatCannotWork) {
  expect_error("input-shape", {"(28, 28)"}, [] { ResNet20({28, 28}); });
  expect_error("input-shape", {"3 channels", "(3, 8, 8)"},
               [] { ResNet18({3, 8, 8}, {.weights = "imagenet"}); });
  expect_error("invalid-argument", {"no ImageNet weights for ResNet20"},
               [] { ResNet20({8, 8, 3}, {.weights = "imagenet"}); });
  expect_error("file-missing", {"absent.safetensors"},
               [] { ResNet20({8, 8, 3}, {.weights = "absent.safetensors"}); });
}

TEST(ResNet, FitWarnsOfPixelsThatAreScaledAlready) {
  const WarningActionScope short_run("batch-norm-lag");
  const ResNet20 model({8, 8, 3}, {.include_preprocessing = true});
  model.compile({.loss = "sparse_categorical_crossentropy"});
  const auto warnings = warnings_of(
      [&] { model.fit(random_uniform({4, 8, 8, 3}), Tensor({0, 1, 2, 3}, {4}), {.verbose = 0}); });
  ASSERT_EQ(warnings.size(), 1);
  EXPECT_EQ(warnings[0].code, "input-scale");
  EXPECT_STREQ(warnings[0].where.file, __FILE__);
}

/// A model's weights as PyTorch would have saved them.
Record<Tensor> state_dict_of(const Model& model) {
  const std::map<std::string, std::string> names{{"kernel", "weight"},
                                                 {"gamma", "weight"},
                                                 {"bias", "bias"},
                                                 {"beta", "bias"},
                                                 {"moving_mean", "running_mean"},
                                                 {"moving_variance", "running_var"}};
  Record<Tensor> tensors;
  for (const Variable& weight : model.variables()) {
    const Tensor value = weight.value();
    const std::string layer = weight.path().substr(0, weight.path().find('/'));
    tensors.entry(layer + "." + names.at(weight.name())) =
        value.rank() == 4 ? transpose(value, {3, 2, 0, 1}) : transpose(value);
  }
  tensors.entry("bn1.num_batches_tracked") = Tensor(7);
  return tensors;
}

TEST(PyTorchWeights, LoadFromAFileWithOrWithoutTheTop) {
  const TemporaryFolder folder;
  const std::string file = folder.path() / "resnet20.safetensors";
  const Shape image{8, 8, 3};
  const ResNet20 original(image);
  save_safetensors(file, state_dict_of(original));

  std::vector<float> expected = flat_weights(original);
  EXPECT_EQ(flat_weights(ResNet20(image, {.weights = file})), expected);
  expected.resize(expected.size() - (64 * 10 + 10));
  EXPECT_EQ(flat_weights(ResNet20(image, {.include_top = false, .weights = file})), expected);
  expect_error("weight-mismatch", {"fc.bias gives (10) where the model has (3)", "include_top"},
               [&] { ResNet20(image, {.weights = file, .classes = 3}); });
}

TEST(PyTorchWeights, ListEveryMismatchAndChangeNothing) {
  const Sequential model{Input({3}), Dense(2, {.name = "a"}), Dense(4, {.name = "b"})};
  const std::vector<float> before = flat_weights(model);
  Record<Tensor> tensors{{"a.weight", ones({2, 3})}, {"a.bias", ones({2})}, {"b.bias", ones({5})}};
  for (int i = 0; i < 8; ++i) tensors.entry("c." + std::to_string(i)) = ones({1});

  const auto errors = errors_of([&] { detail::set_pytorch_weights(model, tensors, {}); });
  ASSERT_EQ(errors.size(), 1);
  EXPECT_THAT(errors[0].facts,
              ElementsAre("missing: b.weight", "extra: c.0, c.1, c.2, c.3, c.4, c.5, and 2 more",
                          "misshapen: b.bias gives (5) where the model has (4)"));
  EXPECT_EQ(flat_weights(model), before);
}

}  // namespace
}  // namespace candor::test
