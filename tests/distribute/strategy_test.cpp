#include <set>
#include <thread>

#include "base/platform.h"
#include "distribute/scenario.h"
#include "plan/plan_cache.h"
#include "runtime/evaluate.h"
#include "runtime/tensor_data.h"

// The figures are those of the description of tf.distribute that Candor follows.

namespace candor::test {
namespace {

std::vector<float> items(const PerReplica<Tensor>& values) {
  return values.transform([](const Tensor& value) { return value.item(); }).parts();
}

std::vector<std::int64_t> rows_over(int rows, int replicas) {
  const DistributedBatch cut =
      MirroredStrategy(devices_under_test(replicas)).distribute(Batch{arange(rows)});
  std::vector<int> seen;
  for (const Batch& part : cut.parts()) {
    for (const int row : part.x.to_vector<int>()) seen.push_back(row);
  }
  EXPECT_EQ(seen, arange(rows).to_vector<int>());
  return cut.transform([](const Batch& part) { return part.x.shape()[0]; }).parts();
}

TEST(Strategy, CutsABatchByTheCeilingRule) {
  EXPECT_THAT(rows_over(10, 4), ElementsAre(3, 3, 3, 1));
  EXPECT_THAT(rows_over(4, 3), ElementsAre(2, 2, 0));
  EXPECT_THAT(rows_over(1, 4), ElementsAre(1, 0, 0, 0));
}

TEST(Strategy, RunGivesEachReplicaItsPartAndTheRestToAll) {
  const MirroredStrategy strategy({"cpu:0", "cpu:1"});
  std::vector<int> order;
  const PerReplica<int> sums = strategy.run(
      [&](int own, int common, const Context& ctx) {
        order.push_back(ctx.replica_id());
        return own + common + 100 * ctx.num_replicas();
      },
      PerReplica<int>{1, 2}, 10);
  EXPECT_THAT(strategy.local_results(sums), ElementsAre(211, 212));
  EXPECT_THAT(strategy.local_results(5), ElementsAre(5));
  EXPECT_THAT(order, ElementsAre(0, 1));
  expect_error("replica-count", {"3 parts", "2 replicas"},
               [&] { strategy.run([](int, const Context&) {}, PerReplica<int>{1, 2, 3}); });
}

TEST(Strategy, TheDefaultIsOneReplicaOnTheCallingThread) {
  const Strategy strategy;
  const auto threads = strategy.run([](const Context& ctx) {
    EXPECT_EQ(ctx.num_replicas(), 1);
    expect_values(all_reduce(Reduce::mean, Tensor(3.0), ctx), {3});
    return std::this_thread::get_id();
  });
  EXPECT_THAT(threads.parts(), ElementsAre(std::this_thread::get_id()));
  EXPECT_THAT(strategy.devices(), ElementsAre(current_device()));
}

TEST(Strategy, ReducesAndGathers) {
  const MirroredStrategy strategy(devices_under_test(2));
  const PerReplica<Tensor> even{Tensor({1, 2}, {2}), Tensor({3, 4}, {2})};
  expect_values(strategy.reduce(Reduce::sum, even), {4, 6});
  expect_values(strategy.reduce(Reduce::mean, even), {2, 3});

  const PerReplica<Tensor> uneven{Tensor({1, 2, 3}, {3}), Tensor({10}, {1})};
  expect_values(strategy.reduce(Reduce::sum, uneven, 0), {16});
  expect_values(strategy.reduce(Reduce::mean, uneven, 0), {4});
  expect_values(strategy.gather(uneven), {1, 2, 3, 10});
  expect_error("replica-mismatch", {"replica 0 has int32 (3)", "replica 1 has int32 (1)", "axis 0"},
               [&] { strategy.reduce(Reduce::sum, uneven); });

  const PerReplica<Tensor> tables{zeros({3, 5}), zeros({1, 5})};
  EXPECT_EQ(strategy.gather(tables).shape(), Shape({4, 5}));
  expect_error("replica-mismatch", {"(3, 5)", "(1, 5)"}, [&] { strategy.gather(tables, 1); });
  expect_error("invalid-axis", {"scalars"},
               [&] { strategy.gather(PerReplica<Tensor>{Tensor(1), Tensor(2)}); });
}

TEST(Strategy, MatchesResultsByName) {
  const MirroredStrategy strategy(devices_under_test(2));
  const Results sums = strategy.reduce(Reduce::sum, strategy.run([](const Context& ctx) {
    return ctx.replica_id() == 0 ? Results{{"b", Tensor(1)}, {"a", Tensor(10)}}
                                 : Results{{"a", Tensor(20)}, {"b", Tensor(2)}};
  }));
  EXPECT_THAT(sums.keys(), ElementsAre("b", "a"));
  expect_values(sums["a"], {30});
  expect_values(sums["b"], {3});
}

TEST(Strategy, AllReduceGivesEveryReplicaTheResultAndHasAGradient) {
  const MirroredStrategy strategy(devices_under_test(2));
  const auto results = strategy.run([](const Context& ctx) {
    const Tensor own(ctx.replica_id() + 1.0);
    const Tensor total = all_reduce(Reduce::sum, own, ctx);
    EXPECT_EQ(total.item(), 3);  // A read in mid-step.
    return Tensors{total, all_reduce(Reduce::mean, own, ctx),
                   all_reduce(Reduce::sum, Tensor((1 << 24) + ctx.replica_id()), ctx) - (1 << 25),
                   grad(square(total), own)};
  });
  // Both replicas have (a + b)^2, so the derivative of their sum is 2 x 2 x 3.
  for (const Tensors& own : results.parts()) {
    EXPECT_THAT((std::vector{own[0].item(), own[1].item(), own[2].item(), own[3].item()}),
                ElementsAre(3, 1.5, 1, 12));
  }
}

TEST(Strategy, AllReduceAddsInTheReplicasOrderAtAnySize) {
  for (const int replicas : {2, 3, 5}) {
    // NCCL has an order of its own.
    const MirroredStrategy strategy(current_device() == "cpu:0"
                                        ? cpu_devices(replicas)
                                        : split_gpu(current_device(), replicas));
    for (const int size : {0, 1, 15, 17, 4099, 70'001}) {
      Dice dice(size);
      std::vector<Tensor> parts;
      std::vector<float> expected(size);
      while (std::ssize(parts) < replicas) {
        parts.push_back(dice.tensor({size}));
        std::ranges::transform(expected, parts.back().to_vector(), expected.begin(), std::plus());
      }
      const auto sums = strategy.run(
          [](const Tensor& own, const Context& ctx) { return all_reduce(Reduce::sum, own, ctx); },
          PerReplica<Tensor>(parts));
      for (const Tensor& total : sums.parts()) EXPECT_EQ(total.to_vector(), expected);
    }
  }
}

TEST(Strategy, OneReplicaAloneMayKeepACollectivesResult) {
  Tensor kept;
  MirroredStrategy(devices_under_test(3)).run([&](const Context& ctx) {
    const Tensor total = all_reduce(Reduce::sum, Tensor(2.0), ctx);
    if (ctx.replica_id() == 1) kept = total;
  });
  expect_values(kept, {6});
}

TEST(Strategy, MergeCallRunsOnceAcrossTheReplicas) {
  const MirroredStrategy strategy(devices_under_test(3));
  int merges = 0;
  const auto results = strategy.run([&](const Context& ctx) -> Tensor {
    const auto total = [&](const PerReplica<Tensors>& values) {
      ++merges;
      return strategy.reduce(Reduce::sum, values);
    };
    const Tensor first = merge_call(total, Tensor(ctx.replica_id() + 1.0), ctx);
    return merge_call(total, first, ctx) + ctx.replica_id();
  });
  EXPECT_THAT(items(results), ElementsAre(18, 19, 20));
  EXPECT_EQ(merges, 2);
}

TEST(Strategy, ComputesEachReplicasShareOfTheLoss) {
  const MirroredStrategy strategy(devices_under_test(4));
  const auto share = [](const Batch& shard, std::optional<std::int64_t> size, const Context& ctx) {
    return compute_average_loss(shard.x, ctx, {.global_batch_size = size});
  };
  const auto total = [&](const auto& batch, std::optional<std::int64_t> size) {
    return strategy.reduce(Reduce::sum, strategy.run(share, batch, size));
  };
  const DistributedBatch ten = strategy.distribute(Batch{arange(10) + 1.0});
  expect_values(Tensor(items(strategy.run(share, ten, 10)), {4}), {0.6, 1.5, 2.4, 1.0});
  expect_values(total(ten, {}), {5.5});
  // Parts that did not come from distribute have no known global size.
  expect_values(total(PerReplica<Batch>(ten.parts()), {}), {6.25});

  const DistributedBatch last = strategy.distribute(Batch{Tensor({8.0}, {1})});
  expect_values(total(last, 10), {0.8});
  expect_values(total(last, {}), {8});
  expect_values(total(last, 0), {0});
  expect_values(total(PerReplica<Batch>(last.parts()), {}), {2});

  expect_values(
      compute_average_loss(Tensor({1, 2}, {2}), {}, {.sample_weight = Tensor({3, 5}, {2})}), {6.5});
  const auto penalties =
      strategy.run([](const Context& ctx) { return scale_regularization_loss(Tensor(0.2), ctx); });
  expect_values(Tensor(items(penalties), {4}), {0.05, 0.05, 0.05, 0.05});
}

Variable mirrored_variable(const Strategy& strategy, double value, Synchronization when,
                           Aggregation how) {
  return strategy.scope([=] {
    return Variable(Tensor(value),
                    {.name = "tracked", .synchronization = when, .aggregation = how});
  });
}

void add_one_and_three(const Strategy& strategy, const Variable& variable) {
  strategy.run(
      [&](const Context& ctx) { variable.assign_add(Tensor(1.0 + 2 * ctx.replica_id())); });
}

std::vector<float> copies_of(const Strategy& strategy, const Variable& variable) {
  return items(strategy.run([&](const Context&) { return variable.value(); }));
}

TEST(MirroredVariable, CombinesWritesByItsAggregation) {
  const MirroredStrategy strategy(devices_under_test(2));
  for (const auto& [how, expected] :
       {std::pair(Aggregation::sum, 9), std::pair(Aggregation::mean, 7),
        std::pair(Aggregation::only_first_replica, 6)}) {
    const Variable variable = mirrored_variable(strategy, 5, Synchronization::on_write, how);
    add_one_and_three(strategy, variable);
    EXPECT_THAT(copies_of(strategy, variable), ElementsAre(expected, expected));
    variable.assign(Tensor(1.0));
    EXPECT_THAT(copies_of(strategy, variable), ElementsAre(1, 1));
  }
  const Variable plain =
      mirrored_variable(strategy, 5, Synchronization::on_write, Aggregation::none);
  expect_error("no-aggregation", {"'tracked'", "Aggregation::sum"},
               [&] { add_one_and_three(strategy, plain); });
  expect_values(plain, {5});

  const Variable steps =
      strategy.scope([] { return Variable(Tensor(1 << 24), {.aggregation = Aggregation::sum}); });
  strategy.run([&](const Context& ctx) { steps.assign_add(Tensor(ctx.replica_id())); });
  EXPECT_EQ(steps.value().item<int>(), (1 << 24) + 1);
}

TEST(MirroredVariable, SynchronizedOnReadIsCombinedOnlyOutsideRun) {
  const MirroredStrategy strategy(devices_under_test(2));
  const Variable total = mirrored_variable(strategy, 0, Synchronization::on_read, Aggregation::sum);
  const Variable average =
      mirrored_variable(strategy, 0, Synchronization::on_read, Aggregation::mean);
  add_one_and_three(strategy, total);
  add_one_and_three(strategy, average);
  expect_values(total, {4});
  expect_values(average, {2});
  EXPECT_THAT(copies_of(strategy, total), ElementsAre(1, 3));
  EXPECT_FALSE(total.trainable());

  total.assign(Tensor(6.0));
  average.assign(Tensor(6.0));
  EXPECT_THAT(copies_of(strategy, total), ElementsAre(3, 3));
  EXPECT_THAT(copies_of(strategy, average), ElementsAre(6, 6));
  expect_error("outside-run", {"'tracked'"}, [&] { total.assign_add(Tensor(1.0)); });
  expect_error("no-aggregation", {"on read"}, [&] {
    mirrored_variable(strategy, 0, Synchronization::on_read, Aggregation::none);
  });

  const Variable count = strategy.scope([] {
    return Variable(Tensor(7),
                    {.synchronization = Synchronization::on_read, .aggregation = Aggregation::sum});
  });
  EXPECT_EQ(count.value().item<int>(), 7);
  expect_error("dtype-mismatch", {"mean"},
               [] { Variable(Tensor(1), {.aggregation = Aggregation::mean}); });
}

TEST(MirroredBatchNorm, UsesEachReplicasOwnRowsUnlessSynchronized) {
  const MirroredStrategy strategy(devices_under_test(2));
  const auto train = [&](const Model& model, const Tensor& x) {
    return strategy.gather(
        strategy.run([&](const Batch& shard, const Context&) { return model(shard.x, training); },
                     strategy.distribute(Batch{reshape(x, {-1, 1})})));
  };
  const auto make = [&](bool synchronized) {
    return strategy.scope([=] {
      return Sequential{
          Input({1}), BatchNorm({.momentum = 0.9, .epsilon = 1e-9, .synchronized = synchronized})};
    });
  };
  const Model apart = make(false);
  const Variable moving_mean = apart.variables()[2];
  expect_values(train(apart, Tensor({0, 2, 2, 4}, {4})), {-1, 1, -1, 1});
  expect_values(Tensor(copies_of(strategy, moving_mean), {2}), {0.1, 0.3});
  expect_values(moving_mean, {0.2});
  // Inference uses the combined statistics on every replica.
  expect_values(apart.predict(Tensor({1.2, 1.2}, {2, 1})), {1, 1});
  train(apart, Tensor({1.0}, {1}));
  expect_values(Tensor(copies_of(strategy, moving_mean), {2}), {0.19, 0.3});

  const double unit = 1 / std::sqrt(5.0);
  expect_values(train(make(true), Tensor({0, 2, 4, 6}, {4})), {-3 * unit, -unit, unit, 3 * unit});
}

TEST(Device, EachHasItsOwnThreadCoresAndCopyOfTheWeights) {
  const MirroredStrategy strategy(cpu_devices(2));
  const Variable weight = strategy.scope([] { return Variable(ones({64})); });
  const SGD optimizer = strategy.scope([] { return SGD(); });
  strategy.run([&](const Context& ctx) { optimizer.apply(grad(sum(weight), {weight}), ctx); });

  std::set<const void*> copies;
  std::vector<std::vector<int>> processors(2);
  strategy.run([&](const Context& ctx) {
    copies.insert(detail::bytes_of(weight).data());
    processors[ctx.replica_id()] = detail::platform::affinity();
    EXPECT_EQ(num_threads(), 1);
  });
  EXPECT_EQ(copies.size(), 2);
#ifndef _WIN32  // It tells only a process's processors.
  std::vector<int> both;
  std::ranges::set_intersection(processors[0], processors[1], std::back_inserter(both));
  EXPECT_EQ(both.size(), detail::platform::affinity().size() == 1 ? 1 : 0);
#endif
}

TEST(Reducer, SendsBucketsDuringTheBackwardPassAndUpdatesOneSlice) {
  using detail::Instruction;
  using detail::Op;
  if (!detail::optimizing()) GTEST_SKIP() << "unfused graphs have no sliced update";
  const MirroredStrategy strategy(cpu_devices(2));
  const Model model =
      strategy.scope([] { return Sequential{Input({300}), Dense(300), Dense(300), Dense(300)}; });
  model.compile({.loss = "mse"});
  model.fit(zeros({4, 300}), zeros({4, 300}), {.verbose = 0});
  strategy.run([](const Context& ctx) {
    const detail::Program& program = detail::plans_of_this_thread().latest().program();
    std::string order;
    for (const Instruction& instruction : program.instructions) {
      if (instruction.op == Op::matmul) order += 'm';
      if (instruction.op == Op::send) order += 'S';
      if (instruction.op == Op::await) order += 'A';
      if (instruction.op != Op::update && instruction.op != Op::receive) continue;
      if (instruction.outputs.front().shape.rank() == 0) continue;  // The loss is read whole.
      EXPECT_EQ(instruction.slice.index, ctx.replica_id());
      EXPECT_EQ(instruction.slice.count, 2);
    }
    EXPECT_EQ(order, "mmmmSmmSmmSAAA");  // Three products forward, and five backward.
  });
}

TEST(Strategy, ARunningTotalDoesNotGrowAGraph) {
  const MirroredStrategy strategy(devices_under_test(2));
  Tensor total(0.0);
  const auto one = [](const Context&) { return Tensor(1.0) * 1; };
  for (int step = 0; step < 3; ++step) total += strategy.reduce(Reduce::sum, strategy.run(one));
  strategy.run(one);
  EXPECT_TRUE(detail::node_of(total)->inputs.empty());
  expect_values(total, {6});
}

TEST(Strategy, FitPrintsItsDevices) {
  const MirroredStrategy strategy(cpu_devices(2));
  const Model model = strategy.scope([] { return Sequential{Input({2}), Dense(1)}; });
  model.compile({.loss = "mse"});
  EXPECT_THAT(output_of([&] { model.fit(zeros({4, 2}), zeros({4, 1})); }),
              HasSubstr("training on cpu:0, cpu:1 (1 thread each"));
}

TEST(Strategy, SeveralThreadsCanPredictAtOnce) {
  const MirroredStrategy strategy(devices_under_test(2));
  const Model model = strategy.scope(scenario_model);
  const Tensor x = scenario_data().x;
  const std::vector<float> expected = model.predict(x).to_vector();
  std::vector<std::jthread> threads;
  while (threads.size() < 3) {
    threads.emplace_back([&] { EXPECT_EQ(model.predict(x).to_vector(), expected); });
  }
}

}  // namespace
}  // namespace candor::test
