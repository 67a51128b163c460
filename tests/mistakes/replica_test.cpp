#include "mistakes/diagnosis.h"

namespace candor::test {
namespace {

class ReplicaMistake : public ::testing::Test {
 protected:
  static Model regressor() { return Sequential{Input({4}), Dense(1, {.name = "line"})}; }

  MirroredStrategy strategy{devices_under_test(4)};
  Model model = strategy.scope(regressor);
  SGD optimizer = strategy.scope([] { return SGD(); });
  Batch data = table_of(3, 65);
  DistributedBatch batch = strategy.distribute(*Dataset(data).batch(32).begin());
};

TEST_F(ReplicaMistake, 1TheWrongDivisor) {
  const Told reduced{
      "reduced-loss", "model.fit", {"4 replicas", "8 rows", "of 32", "4 times too small"}};
  expect_warned(reduced, [&](const Attempt& attempt) {
    model.compile({.loss = [&](const Tensor& y, const Tensor& p) {
      return attempt.fixed ? square(y - p) : sum(square(y - p)) / 32;
    }});
    model.fit(data.x, data.y, quietly);
  });
  expect_warned({"replica-mean",
                 "apply(",
                 {"mean (replica_test.cpp:", "8 rows", "of 32", "4 times", "compute_average_loss"}},
                [&](const Attempt& attempt) {
                  const auto step = [&](const Batch& shard, const Context& ctx) {
                    const Tensor each = square(model(shard.x));
                    const Tensor loss =
                        attempt.fixed ? compute_average_loss(each, ctx) : mean(each);
                    optimizer.apply(grad(loss, model.trainable_variables()), ctx);
                  };
                  strategy.run(step, batch);
                });
}

TEST_F(ReplicaMistake, 2ReplicasWithNoRows) {
  model.compile({.loss = "mse"});
  expect_warned({"small-batch", "model.fit", {"batch of 2", "4 replicas"}},
                [&](const Attempt& attempt) {
                  const FitOptions options{.batch_size = attempt.fixed ? 32 : 2, .verbose = 0};
                  EXPECT_TRUE(std::isfinite(model.fit(data.x, data.y, options)["loss"].back()));
                });
}

TEST_F(ReplicaMistake, 3MadeOutsideTheScope) {
  const Told layer{"outside-scope", "compile", {"'early/kernel'", "replica_test.cpp:", "scope"}};
  expect_stopped(layer, [&](const Attempt& attempt) {
    const auto make = [] { return Dense(1, {.name = "early"}); };
    const Dense early = attempt.fixed ? strategy.scope(make) : make();
    const Model own = strategy.scope([&] { return Sequential{Input({4}), early}; });
    own.compile({.loss = "mse"});
    own.fit(data.x, data.y, quietly);
  });
  expect_stopped({"outside-scope", "apply(", {"the optimizer"}}, [&](const Attempt& attempt) {
    const SGD own = attempt.fixed ? optimizer : SGD();
    const auto step = [&](const Batch& shard, const Context& ctx) {
      own.apply(grad(compute_average_loss(square(model(shard.x)), ctx), model.variables()), ctx);
    };
    strategy.run(step, batch);
  });
}

TEST_F(ReplicaMistake, 4ResultsWithOtherNames) {
  const Told told{"replica-mismatch", "strategy.run", {"replica 0", "even", "replica 1", "odd"}};
  expect_stopped(told, [&](const Attempt& attempt) {
    const auto step = [&](const Context& ctx) -> Results {
      const bool is_odd = !attempt.fixed && ctx.replica_id() % 2 == 1;
      return {{"loss", Tensor(1.0)}, {is_odd ? "odd" : "even", Tensor(2.0)}};
    };
    strategy.run(step);
  });
}

TEST_F(ReplicaMistake, 5OneReplicaCrashes) {
  const Told told{"replica-failed", "strategy.run", {"replica 2", "step", "out of tape"}};
  expect_stopped(told, [&](const Attempt& attempt) {
    EXPECT_EQ(optimizer.iterations(), 0);
    const auto step = [&](const Batch& shard, const Context& ctx) {
      optimizer.apply(grad(compute_average_loss(model(shard.x), ctx), model.variables()), ctx);
      if (!attempt.fixed && ctx.replica_id() == 2) throw std::runtime_error("out of tape");
    };
    strategy.run(step, batch);
  });
}

TEST_F(ReplicaMistake, 6ADeviceThatIsAbsent) {
  expect_stopped({"no-device", "MirroredStrategy", {"gpu:101", "cpu:0"}},
                 [](const Attempt& attempt) {
                   const MirroredStrategy other({"cpu:0", attempt.fixed ? "cpu:1" : "gpu:101"});
                 });
}

TEST_F(ReplicaMistake, 7OneSeedOnEveryReplica) {
  expect_warned({"replica-seed", "set_seed", {"42", "replica_id"}}, [&](const Attempt& attempt) {
    const auto step = [&](const Context& ctx) {
      set_seed(42 + (attempt.fixed ? ctx.replica_id() : 0));
      return dropout(ones({1, 64}), 0.5);
    };
    const Tensor masks = strategy.gather(strategy.run(step));
    EXPECT_EQ(max(variance(masks, 0)).item() > 0, attempt.fixed);
  });
}

}  // namespace
}  // namespace candor::test
