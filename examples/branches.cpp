// A wide-and-deep model that tells a penguin's species, with an optimizer for each part, on two
// replicas.

#include "common.h"

using namespace candor;

namespace {

Model wide_and_deep(const CsvTable& table, const Tensor& measured) {
  const auto species = std::ssize(table.vocabularies["species"]);
  const Tensor sizes = Input({measured.shape()[1]});
  const Tensor island = Input({}, {DType::int32});
  const Tensor sex = Input({}, {DType::int32});

  const Tensor categories = concat({CategoryEncoding(table.vocabularies["island"])(island),
                                    CategoryEncoding(table.vocabularies["sex"])(sex)},
                                   -1);
  const Normalization scale;
  scale.adapt(measured);
  const Tensor hidden = Dense(16, {.activation = "relu", .name = "deep"})(scale(sizes));
  return {{sizes, island, sex},
          softmax(Dense(species, {.name = "wide"})(categories) + Dense(species)(hidden))};
}

// Every replica updates the same variables, whatever its rows.
Results train_step(const Model& model, const Batch& shard, const Context& ctx) {
  Results results = model.measure(shard, model(shard.x, ctx), ctx);
  const std::vector<Variable> wide = model.get_layer("wide").trainable_variables();
  std::vector<Variable> deep = model.trainable_variables();
  std::erase_if(deep, [](const Variable& weight) { return weight.path().starts_with("wide/"); });
  model.optimizers()[0].apply(grad(results["loss"], deep), ctx);
  model.optimizers()[1].apply(grad(results["loss"], wide), ctx);
  return results;
}

void train(const example::Settings& settings) {
  const CsvTable table = load_csv(settings.data, {.labels = {"species"},
                                                  .categorical = {"island", "sex", "species"},
                                                  .exclude = {"year"},
                                                  .missing = MissingValues::drop_row});
  const TrainTestSplit rows = train_test_split(table.rows, {.stratify = true});
  const Batch training = example::first_rows(rows.train, settings.limit);

  const MirroredStrategy strategy({"cpu:0", "cpu:1"});
  const Model model = strategy.scope([&] { return wide_and_deep(table, training.x[0]); });
  model.compile({.optimizer = Adam({.learning_rate = 0.01}),
                 .loss = "sparse_categorical_crossentropy",
                 .metrics = {"accuracy"},
                 .other_optimizers = {Adagrad({.learning_rate = 0.1})},
                 .train_step = train_step});
  model.fit(Dataset(training).shuffle().batch(32),
            {.epochs = settings.epochs, .callbacks = {example::SaveOnExit(settings.save)}});
  std::cout << "test_accuracy=" << model.evaluate(rows.test.x, rows.test.y)["accuracy"] << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  return example::run(
      argc, argv, "Classifies penguins with a wide-and-deep model.",
      {.data = "../shared/data/penguins.csv", .epochs = 10, .save = "branches.safetensors"}, train);
}
