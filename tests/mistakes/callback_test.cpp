#include "mistakes/diagnosis.h"

namespace candor::test {
namespace {

void fit_with(const Attempt& attempt, const CompileOptions& compiled,
              const std::vector<CallbackHandle>& callbacks) {
  const Batch data = table_of(2);
  const Model model = classifier_for(attempt, 1, "sigmoid");
  model.compile(compiled);
  model.fit(data.x, data.y,
            {.epochs = 2, .verbose = 0, .callbacks = callbacks, .validation_split = 0.25});
}

CompileOptions with_auc() { return {.loss = "binary_crossentropy", .metrics = {"auc"}}; }

TEST(CallbackMistake, 1AKeyThatIsNeverLogged) {
  const Told told{"monitor-missing", "EarlyStopping", {"'val_accuracy'", "val_loss, val_auc"}};
  expect_stopped(told, [](const Attempt& attempt) {
    const EarlyStopping stop({.monitor = attempt.fixed ? "val_auc" : "val_accuracy"});
    fit_with(attempt, with_auc(), {EarlyStopping(stop)});
  });
}

TEST(CallbackMistake, 1AKeyThatTheUsersStepNeverLogs) {
  for (const std::string key : {"loss", "val_loss"}) {
    int steps = 0;
    const auto program = [&](const Attempt& attempt) {
      CompileOptions options = with_auc();
      options.test_step = [](const Model& model, const Batch& rows, const Context& ctx) {
        return model.measure(rows, model(rows.x, ctx), ctx);
      };
      options.train_step = [&](const Model& model, const Batch& rows, const Context& ctx) {
        steps += attempt.fixed || ctx.replica_id() > 0 ? 0 : 1;
        Results results = model.measure(rows, model(rows.x, ctx), ctx);
        model.optimizer().apply(grad(results["loss"], model.trainable_variables()), ctx);
        return results;
      };
      const EarlyStopping stop({.monitor = key + (attempt.fixed ? "" : "s"), .mode = Mode::min});
      fit_with(attempt, options, {EarlyStopping(stop)});
    };
    expect_stopped({"monitor-missing", "EarlyStopping", {"did you mean '" + key}}, program);
    EXPECT_EQ(steps, key == "loss" ? 4 : 0);  // At most one in each style.
  }
}

TEST(CallbackMistake, 2WhichWayIsBetter) {
  const Metric margin("margin", [](const Tensor& y, const Tensor& p) { return abs(y - p); });
  expect_stopped({"monitor-direction", "EarlyStopping", {"'val_margin'", "Mode::max"}},
                 [&](const Attempt& attempt) {
                   const Mode mode = attempt.fixed ? Mode::min : Mode::automatic;
                   const EarlyStopping stop({.monitor = "val_margin", .mode = mode});
                   fit_with(attempt, {.loss = "mse", .metrics = {margin}}, {EarlyStopping(stop)});
                 });
  expect_warned({"monitor-direction", "EarlyStopping", {"lower 'val_auc'"}},
                [](const Attempt& attempt) {
                  const Mode mode = attempt.fixed ? Mode::automatic : Mode::min;
                  const EarlyStopping stop({.monitor = "val_auc", .mode = mode});
                  fit_with(attempt, with_auc(), {EarlyStopping(stop)});
                });
}

TEST(CallbackMistake, 3APathThatCannotBeWritten) {
  const TemporaryFolder folder;
  const std::string file = folder.write("file", "");
  expect_stopped({"file-unwritable", "ModelCheckpoint", {file + "/runs/best", "Not a directory"}},
                 [&](const Attempt& attempt) {
                   const std::string path = file + (attempt.fixed ? "s" : "") + "/runs/best";
                   fit_with(attempt, with_auc(), {ModelCheckpoint(path)});
                 });
  EXPECT_TRUE(exists(folder.path() / "files/runs/best"));
}

TEST(CallbackMistake, 4TwoOwnersOfTheRate) {
  expect_warned({"rate-owners", "ReduceLROnPlateau", {"LearningRateScheduler", "wins"}},
                [](const Attempt& attempt) {
                  std::vector<CallbackHandle> callbacks{ReduceLROnPlateau()};
                  const auto schedule = [](std::int64_t, double) { return 0.01; };
                  if (!attempt.fixed) callbacks.emplace_back(LearningRateScheduler(schedule));
                  fit_with(attempt, with_auc(), callbacks);
                });
  expect_stopped({"rate-owners", "ReduceLROnPlateau", {"schedule that Adam", "keep one"}},
                 [](const Attempt& attempt) {
                   const Schedule rate = attempt.fixed ? Schedule(0.01) : CosineDecay(0.01, 9);
                   const Adam adam({.learning_rate = rate});
                   fit_with(attempt, {.optimizer = adam, .loss = "mse"}, {ReduceLROnPlateau()});
                 });
}

}  // namespace
}  // namespace candor::test
