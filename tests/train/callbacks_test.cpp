#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <thread>

#include "support/support.h"
#include "tensor_file.h"

#ifndef _WIN32
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>
#endif

namespace candor::test {
namespace {

/// Logs "score" from a list, one entry for each epoch.
struct Scripted : Callback {
  explicit Scripted(std::vector<double> each) : scores(std::move(each)) {}
  void on_epoch_end(Training& run, Logs& logs) override {
    logs.entry("score") = scores.at(run.epoch());
    weights.push_back(flat_weights(run.model()));
  }

  std::vector<double> scores;
  std::vector<std::vector<float>> weights;
};

struct Diary : Callback {
  void on_train_begin(Training&) override { text += "("; }
  void on_epoch_begin(Training& run) override { text += "e" + std::to_string(run.epoch()) + ":"; }
  void on_batch_end(Training& run, const Logs& logs) override {
    text += logs.contains("loss") ? std::to_string(run.step()) : "?";
  }
  void on_epoch_end(Training&, Logs&) override { text += ";"; }
  void on_train_end(Training&) override { text += ")"; }

  std::string text;
};

class Callbacks : public testing::Test {
 protected:
  Callbacks() {
    model.compile({.optimizer = SGD({.learning_rate = 0.1}), .loss = "mse", .metrics = {"mae"}});
  }

  History fit(std::int64_t epochs, std::vector<CallbackHandle> callbacks,
              Location where = Location::current()) const {
    return model.fit(
        x, y, {.batch_size = 2, .epochs = epochs, .verbose = 0, .callbacks = std::move(callbacks)},
        where);
  }
  std::string path(const std::string& name) const { return folder.path() / name; }

  Model model = Sequential{Input({2}), Dense(1)};
  Tensor x = Dice(1).tensor({10, 2});
  Tensor y = Dice(2).tensor({10, 1});
  TemporaryFolder folder;
};

TEST_F(Callbacks, AreCalledInOrderAndStepsPerExecutionChangesNoResult) {
  const std::vector<Tensor> start = model.get_weights();
  const auto run = [&](std::int64_t together) {
    set_seed(1);
    model.set_weights(start);
    Diary diary;
    model.fit(x, y,
              {.batch_size = 2,
               .epochs = 3,
               .verbose = 0,
               .callbacks = {diary},
               .initial_epoch = 1,
               .steps_per_execution = together});
    return std::pair(diary.text, flat_weights(model));
  };
  const auto [each, weights] = run(1);
  EXPECT_EQ(each, "(e1:12345;e2:12345;)");
  EXPECT_EQ(run(2), std::pair(std::string("(e1:245;e2:245;)"), weights));
}

TEST_F(Callbacks, EarlyStoppingWaitsAndRestoresTheBestWeights) {
  Scripted scripted({1, 3, 3.05, 2, 9});
  EarlyStopping stopping({.monitor = "score",
                          .min_delta = 0.1,
                          .patience = 2,
                          .mode = Mode::max,
                          .restore_best_weights = true});
  EXPECT_EQ(fit(5, {scripted, stopping})["score"].size(), 4);
  EXPECT_EQ(stopping.best_epoch(), 1);
  EXPECT_EQ(flat_weights(model), scripted.weights[1]);
}

TEST_F(Callbacks, ModelCheckpointFillsInItsPathAndCanKeepOnlyTheBest) {
  Scripted scripted({2, 1, 3});
  fit(3, {scripted,
          ModelCheckpoint(path("new/best"),
                          {.monitor = "score", .save_best_only = true, .mode = Mode::min}),
          ModelCheckpoint(path("{epoch:02d}-{score:.1f}"), {.save_weights_only = true})});
  EXPECT_EQ(flat_weights(load_model(path("new/best"))), scripted.weights[1]);
  model.load_weights(path("01-2.0"));
  EXPECT_EQ(flat_weights(model), scripted.weights[0]);
}

TEST_F(Callbacks, SetTheLearningRate) {
  const LearningRateScheduler::Function halve = [](std::int64_t epoch, double rate) {
    return epoch == 0 ? 0.25 : rate / 2;
  };
  EXPECT_THAT(fit(3, {LearningRateScheduler(halve)})["learning_rate"],
              ElementsAre(0.25, 0.125, 0.0625));
  model.optimizer().set_learning_rate(0.25);
  const ReduceLROnPlateauOptions options{.monitor = "score",
                                         .factor = 0.5,
                                         .patience = 2,
                                         .mode = Mode::min,
                                         .cooldown = 2,
                                         .min_lr = 0.1};
  EXPECT_THAT(fit(8, {Scripted(std::vector(8, 1.0)), ReduceLROnPlateau(options)})["learning_rate"],
              ElementsAre(0.25, 0.25, 0.25, 0.125, 0.125, 0.125, 0.1, 0.1));
}

TEST_F(Callbacks, CSVLoggerKeepsNamesAsText) {
  const auto constant = [](const Tensor& y_true, const Tensor&) { return y_true * 0 + 0.5; };
  model.compile({.loss = constant,
                 .metrics = {Metric("=a,\"b\"", constant)},
                 .train_step = [](const Model& own, const Batch& shard, const Context& ctx) {
                   return own.measure(shard, own(shard.x, ctx), ctx);
                 }});
  fit(2, {CSVLogger(path("log.csv"))});
  fit(1, {CSVLogger(path("log.csv"), {.append = true})});
  EXPECT_EQ(detail::read_whole_file(path("log.csv")),
            "epoch,loss,\"'=a,\"\"b\"\"\"\n0,0.5,0.5\n1,0.5,0.5\n0,0.5,0.5\n");
}

TEST_F(Callbacks, MistakesAreFoundTogetherBeforeTheFirstUpdate) {
  const std::string file = folder.write("file", "");
  model.compile({.optimizer = SGD({.learning_rate = CosineDecay(0.1, 10)}),
                 .loss = "mse",
                 .metrics = {"mae", Metric("mine", [](const Tensor& y_true, const Tensor&) {
                               return y_true;
                             })}});
  std::string report;
  for (const Diagnostic& error : errors_of([&] {
         fit(1, {EarlyStopping(), EarlyStopping({.monitor = "maes"}),
                 EarlyStopping({.monitor = "mine"}), ModelCheckpoint(file + "/model"),
                 ModelCheckpoint("{epoc}"), ReduceLROnPlateau({.monitor = "loss"})});
       })) {
    EXPECT_THAT(error.where.file, testing::EndsWith("callbacks_test.cpp"));
    report += to_string(error);
  }
  for (const char* fact :
       {"EarlyStopping watches 'val_loss'", "pass validation_data", "loss, mae, mine",
        "did you mean 'mae'", "whether a higher 'mine' is better", "file/model' cannot be written",
        "'{epoc}' cannot be filled in", "ReduceLROnPlateau would replace the schedule"}) {
    EXPECT_THAT(report, HasSubstr(fact));
  }
  EXPECT_EQ(model.optimizer().iterations(), 0);

  model.optimizer().set_learning_rate(0.1);
  const std::vector<Diagnostic> warnings = warnings_of([&] {
    fit(1, {LearningRateScheduler([](std::int64_t, double) { return 0.1; }),
            ReduceLROnPlateau({.monitor = "mae", .mode = Mode::max})});
  });
  ASSERT_EQ(warnings.size(), 2);
  EXPECT_EQ(warnings[0].code, "monitor-direction");
  EXPECT_EQ(warnings[1].code, "rate-owners");
}

/// A run with every kind of state, from the start as a new process would make it. Its files go in
/// `folder`; it ends by writing its weights and history to "result".
void resumable_run(const std::string& folder, const Strategy& strategy, const CallbackHandle& extra,
                   std::int64_t epochs) {
  const WarningActionScope eight_rows_may_be_of_one_class("undefined-metric");
  set_seed(11);
  const Model model = strategy.scope([] {
    return Sequential{Dense(40), BatchNorm({.momentum = 0.9}), Dropout(0.2),
                      Dropout(0.2, {.seed = 3}), Dense(1, {.activation = "sigmoid"})};
  });
  model.compile(
      {.optimizer = Adam({.learning_rate = 0.1, .use_ema = true, .gradient_accumulation_steps = 2}),
       .loss = "binary_crossentropy",
       .metrics = {"auc"}});
  Dice dice(4);
  const Dataset batches = Dataset(dice.tensor({28, 3}), dice.labels({28}, 2))
                              .shuffle()
                              .batch(4)
                              .map([](const Batch& batch) {
                                return Batch{batch.x + random_normal(batch.x.shape()), batch.y};
                              })
                              .repeat()
                              .prefetch();
  const History history = model.fit(
      batches, {.epochs = epochs,
                .verbose = 0,
                .callbacks = {BackupAndRestore(folder + "/backup", {.save_freq = 2}), extra,
                              ReduceLROnPlateau({.factor = 0.9, .patience = 1}),
                              EarlyStopping({.patience = 1000, .restore_best_weights = true}),
                              CSVLogger(folder + "/log.csv"), ModelCheckpoint(folder + "/last"),
                              ModelCheckpoint(folder + "/best", {.save_best_only = true})},
                .validation_data = batches.take(2),
                .steps_per_epoch = 5});
  if (!history.contains("loss") || std::ssize(history["loss"]) < epochs) return;
  const std::vector<float> weights = flat_weights(model);
  save_safetensors(folder + "/result", {{"weights", Tensor(weights, {std::ssize(weights)})},
                                        {"auc", Tensor(history["auc"], {epochs})}});
}

void expect_same_files(const std::string& folder, const std::string& reference) {
  for (const char* name : {"/result", "/log.csv", "/last", "/best"}) {
    EXPECT_TRUE(detail::read_whole_file(folder + name) == detail::read_whole_file(reference + name))
        << name;
  }
  EXPECT_FALSE(std::filesystem::exists(folder + "/backup/backup.safetensors"));
}

struct InterruptAfter : Callback {
  explicit InterruptAfter(int count) : steps(count) {}
  void on_batch_end(Training& run, const Logs&) override {
    if (--steps == 0) run.interrupt();
  }
  int steps;
};

TEST_F(Callbacks, AnInterruptedRunGoesOnExactly) {
  for (const Strategy& strategy : {Strategy(), Strategy(MirroredStrategy(devices_under_test(2)))}) {
    const std::string broken = path("broken" + std::to_string(strategy.num_replicas()));
    resumable_run(path("whole"), strategy, Callback(), 4);
    for (const int steps : {1, 3, 1, 4, 2, 5, 100}) {
      resumable_run(broken, strategy, InterruptAfter(steps), 4);
    }
    expect_same_files(broken, path("whole"));
  }
}

TEST_F(Callbacks, AnotherRunsBackupIsRefused) {
  fit(2, {InterruptAfter(3), BackupAndRestore(path("backup"))});
  expect_error("backup-mismatch", {"3 steps an epoch", "5 steps an epoch", "backup.safetensors"},
               [&] {
                 model.fit(x, y,
                           {.batch_size = 4,
                            .verbose = 0,
                            .callbacks = {Callback(), BackupAndRestore(path("backup"))}});
               });
}

struct AtEpochEnd : Callback {
  explicit AtEpochEnd(std::function<void(Training&)> what) : action(std::move(what)) {}
  void on_epoch_end(Training& run, Logs&) override { action(run); }
  std::function<void(Training&)> action;
};

TEST_F(Callbacks, AResumedRunHasWhatWasFrozenFrozen) {
  const Variable bias = model.variables()[1];
  fit(3, {AtEpochEnd([&](Training&) { bias.set_trainable(false); }), InterruptAfter(7),
          BackupAndRestore(path("backup"))});
  const float frozen = bias.value().item();
  bias.set_trainable(true);
  fit(3, {Callback(), Callback(), BackupAndRestore(path("backup"))});
  EXPECT_EQ(bias.value().item(), frozen);
}

TEST_F(Callbacks, CannotCompileTheModel) {
  expect_error("compiled-in-fit", {"initial_epoch"}, [&] {
    fit(2, {AtEpochEnd([](Training& run) { run.model().compile({.loss = "mae"}); })});
  });
}

TEST_F(Callbacks, AnInterruptRestoresTheBestWeightsAndBacksUpTheLatest) {
  Scripted scores({1, 2, 3, 4});
  const EarlyStoppingOptions options{
      .monitor = "score", .patience = 9, .mode = Mode::min, .restore_best_weights = true};
  fit(4, {scores, EarlyStopping(options), AtEpochEnd([](Training& run) {
            if (run.epoch() == 2) run.interrupt();
          }),
          BackupAndRestore(path("backup"))});
  EXPECT_EQ(flat_weights(model), scores.weights.front());
  model.load_weights(path("backup/backup.safetensors"));
  EXPECT_EQ(flat_weights(model), scores.weights.back());
}

TEST_F(Callbacks, CSVLoggerAppendsItsRowsAndMendsAFileThatHasChanged) {
  const std::string log = folder.write("log.csv", "caf\xe9\n");
  std::filesystem::create_hard_link(log, path("same file"));
  const auto rows = [&] { return std::ranges::count(detail::read_whole_file(log), '\n'); };
  fit(3, {CSVLogger(log, {.append = true}), BackupAndRestore(path("backup"))});
  EXPECT_EQ(rows(), 5);
  EXPECT_TRUE(std::filesystem::equivalent(log, path("same file")));
  fit(3, {AtEpochEnd([&](Training&) { folder.write("log.csv", "0,"); }), CSVLogger(log)});
  EXPECT_EQ(rows(), 4);
}

#ifndef _WIN32
/// Tells the parent process, through a pipe on its standard input, that a step is done.
struct Heartbeat : Callback {
  void on_batch_end(Training&, const Logs&) override { EXPECT_EQ(write(STDIN_FILENO, "x", 1), 1); }
};

constexpr std::int64_t killed_epochs = 150;

// Not a test by itself: the next one runs it, in processes that it kills.
TEST(DISABLED_KilledRun, Child) {
  // NOLINTNEXTLINE(clang-analyzer-cplusplus.StringChecker): the parent sets it.
  resumable_run(std::getenv("CANDOR_TEST_FOLDER"), Strategy(), Heartbeat(), killed_epochs);
}

TEST_F(Callbacks, ARunThatIsKilledFiftyTimesEndsAsAnUnbrokenOneDoes) {
  const auto start = std::chrono::steady_clock::now();
  resumable_run(path("whole"), Strategy(), Callback(), killed_epochs);
  const auto one_step = (std::chrono::steady_clock::now() - start) / (5 * killed_epochs);

  setenv("CANDOR_TEST_FOLDER", path("killed").c_str(), 1);
  std::array<std::string, 3> words{"candor_tests", "--gtest_also_run_disabled_tests",
                                   "--gtest_filter=DISABLED_KilledRun.Child"};
  const std::array<char*, 4> arguments{words[0].data(), words[1].data(), words[2].data(), nullptr};
  Dice dice(9);
  for (int kills = 0; kills < 50; ++kills) {
    std::array<int, 2> beats{};
    ASSERT_EQ(pipe(beats.data()), 0);
    posix_spawn_file_actions_t plumbing;
    posix_spawn_file_actions_init(&plumbing);
    posix_spawn_file_actions_adddup2(&plumbing, beats[1], STDIN_FILENO);
    pid_t child = 0;
    ASSERT_EQ(posix_spawn(&child, "/proc/self/exe", &plumbing, nullptr, arguments.data(), environ),
              0);
    posix_spawn_file_actions_destroy(&plumbing);
    close(beats[1]);
    // Most of this run's time goes on saving, so that is where many of these moments fall.
    char beat = 0;
    for (int steps = dice.between(1, 5); steps > 0; --steps) {
      ASSERT_EQ(read(beats[0], &beat, 1), 1) << "it did not resume";
    }
    std::this_thread::sleep_for(one_step * dice.between(0, 150) / 100);
    kill(child, SIGKILL);
    int status = 0;
    waitpid(child, &status, 0);
    close(beats[0]);
    ASSERT_TRUE(WIFSIGNALED(status)) << "it finished before it was killed";
  }
  ASSERT_TRUE(std::filesystem::exists(path("killed/backup/backup.safetensors")));
  resumable_run(path("killed"), Strategy(), Callback(), killed_epochs);
  expect_same_files(path("killed"), path("whole"));
}
#endif

}  // namespace
}  // namespace candor::test
