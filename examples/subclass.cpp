// A subclassed model that tells a red wine's quality, from 0 to 10, by its chemistry.

#include "common.h"

using namespace candor;

namespace {

struct Taster : Module {
  Normalization scale = add("scale", Normalization());
  Dense hidden = add("hidden", Dense(32, {.activation = "relu"}));
  Dense out = add("out", Dense(11));

  Tensor call(const Tensor& x, const Context& ctx) override {
    return out(hidden(scale(x, ctx), ctx), ctx);
  }
};

void train(const example::Settings& settings) {
  const CsvTable wines =
      load_csv(settings.data, {.labels = {"quality"}, .label_dtype = DType::int32});
  const auto [training, test] = train_test_split(example::first_rows(wines.rows, settings.limit),
                                                 {.test_size = 0.2, .stratify = true});

  Taster taster;
  taster.scale.adapt(training.x);
  const Model model(std::move(taster));
  // The labels are class numbers, so the loss is sparse; there is no softmax, so it takes logits.
  model.compile({.optimizer = Adadelta({.learning_rate = 1}),
                 .loss = SparseCategoricalCrossentropy({.from_logits = true}),
                 .metrics = {"accuracy"}});
  model.fit(training.x, training.y,
            {.batch_size = 64,
             .epochs = settings.epochs,
             .verbose = 2,
             .callbacks = {EarlyStopping({.patience = 10, .restore_best_weights = true}),
                           example::SaveOnExit(settings.save)},
             .validation_split = 0.2});

  register_module<Taster>();
  std::cout << "test_accuracy=" << load_model(settings.save).evaluate(test.x, test.y)["accuracy"]
            << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  return example::run(
      argc, argv, "Classifies the quality of wines.",
      {.data = "../shared/data/winequality-red.csv", .epochs = 100, .save = "subclass.safetensors"},
      train);
}
