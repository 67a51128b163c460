#include "support/support.h"

namespace candor::test {
namespace {

TEST(PyTorch, ADenseAfterAFlattenReadsChannelsFirst) {
  Dice dice(1);
  const Tensor image = Input({2, 3, 4});
  const Tensor extra = Input({5});
  const Dense head(2, {.use_bias = false, .name = "head"});
  const Model model({extra, image}, head(Concatenate()({extra, Dropout(0.5)(Flatten()(image))})));
  const Tensor weight = dice.tensor({2, 29});
  const TemporaryFolder folder;
  save_safetensors(folder.path() / "in", {{"head.weight", weight}});
  load_pytorch_weights(model, folder.path() / "in");

  const Tensors x{dice.tensor({3, 5}), dice.tensor({3, 2, 3, 4})};
  const Tensor features = concat({x[0], reshape(transpose(x[1], {0, 3, 1, 2}), {3, 24})}, 1);
  expect_close(model.predict(x), matmul(features, transpose(weight)));
  save_pytorch_weights(model, folder.path() / "out", {.modules = {"fc"}});
  expect_close(load_safetensors(folder.path() / "out")["fc.weight"], weight, 0);
}

TEST(PyTorch, FlattenedEmbeddingsKeepTheirOrderAndNumberedModulesSortByNumber) {
  Dice dice(2);
  const Sequential model{Input({3}), Embedding(5, 2), Flatten(), Dense(1, {.use_bias = false})};
  const Tensor table = dice.tensor({5, 2});
  const Tensor weight = dice.tensor({1, 6});
  const TemporaryFolder folder;
  save_safetensors(folder.path() / "in", {{"10.weight", weight}, {"9.weight", table}});
  load_pytorch_weights(model, folder.path() / "in");
  expect_close(model.get_weights()[0], table, 0);
  expect_close(model.get_weights()[1], transpose(weight), 0);
}

TEST(PyTorch, AFileThatDoesNotFitChangesNothing) {
  const Sequential model{Input({3}), Dense(2, {.name = "fc"})};
  const std::vector<float> before = flat_weights(model);
  const TemporaryFolder folder;
  const std::string path = folder.path() / "in";
  save_safetensors(path, {{"fc.weight", ones({2, 3})}, {"other.bias", ones({2})}});
  expect_error("weight-mismatch", {"missing: fc.bias", "extra: other.bias", ".modules"},
               [&] { load_pytorch_weights(model, path); });
  expect_error("invalid-argument", {"1 layer", "2 names"},
               [&] { load_pytorch_weights(model, path, {.modules = {"a", "b"}}); });
  EXPECT_EQ(flat_weights(model), before);
}

}  // namespace
}  // namespace candor::test
