#include <stdexcept>

#include "distribute/scenario.h"

// Mistakes and failures under a mirrored strategy. None may hang, or change anything.

namespace candor::test {
namespace {

/// A classifier on four replicas, with a step that tests can meddle in.
class ReplicaFault : public testing::Test {
 protected:
  using Meddle = std::function<Tensor(const Tensor& per_example, const Context&)>;

  static Tensor average(const Tensor& per_example, const Context& ctx) {
    return compute_average_loss(per_example, ctx);
  }

  void train(const Meddle& make_loss = average,
             const std::function<void(const Context&)>& afterwards = {}) {
    strategy.run(
        [&](const Batch& shard, const Context& ctx) {
          const Tensor predictions = model(shard.x, ctx.with_training(true));
          accuracy.update_state(shard.y, predictions);
          const Tensor loss = make_loss(cross_entropy.per_example(shard.y, predictions), ctx);
          optimizer.apply(grad(loss, model.trainable_variables()), ctx);
          if (afterwards) afterwards(ctx);
        },
        batch);
  }

  /// Expects that `fail` leaves no trace: the next step is what it would have been without it.
  void expect_harmless(const std::function<void()>& fail) {
    const auto state_after = [&](const std::function<void()>& between) {
      set_seed(1);
      model = strategy.scope(scenario_model);
      optimizer = strategy.scope([] { return Adam(); });
      accuracy.reset_state();
      train();
      between();
      set_seed(2);
      train();
      return std::tuple(flat_weights(model), optimizer.iterations(), accuracy.result());
    };
    EXPECT_EQ(state_after(fail), state_after([] {}));
    expect_identical_copies(strategy, model.variables());
  }

  MirroredStrategy strategy{devices_under_test(4)};
  Model model = strategy.scope(scenario_model);
  Optimizer optimizer = strategy.scope([] { return Adam(); });
  Metric accuracy = strategy.scope([] { return SparseCategoricalAccuracy(); });
  SparseCategoricalCrossentropy cross_entropy;
  DistributedBatch batch = strategy.distribute(scenario_data(1, 20));
};

TEST_F(ReplicaFault, AnExceptionReachesTheCallerWithItsReplica) {
  for (const int culprit : {0, 2, 3}) {
    expect_harmless([&] {
      expect_error("replica-failed",
                   {"replica " + std::to_string(culprit) + " of 4", "in step", "disk on fire"},
                   [&] {
                     train(average, [&](const Context& ctx) {
                       if (ctx.replica_id() == culprit) throw std::runtime_error("disk on fire");
                     });
                   });
    });
  }
}

TEST_F(ReplicaFault, TheOriginalExceptionIsNested) {
  try {
    strategy.run([](const Context&) { throw std::out_of_range("mine"); });
    FAIL() << "nothing was thrown";
  } catch (const Error& error) {
    EXPECT_THROW(std::rethrow_if_nested(error), std::out_of_range);
  }
}

TEST_F(ReplicaFault, ReplicasThatWaitInACollectiveAreCancelled) {
  expect_harmless([&] {
    int resumed = 0;
    expect_error("shape-mismatch", {"raised on replica 2 of 4"}, [&] {
      train([&](const Tensor& per_example, const Context& ctx) {
        if (ctx.replica_id() == 2) return per_example + zeros({7});
        Tensor loss = average(per_example, ctx);
        loss.item();
        ++resumed;
        return loss;
      });
    });
    EXPECT_EQ(resumed, 0);
  });
}

TEST_F(ReplicaFault, AFaultInOneReplicasPlanStopsAll) {
  expect_harmless([&] {
    expect_error("index-range", {"raised on replica 1 of 4"}, [&] {
      train([](const Tensor& per_example, const Context& ctx) {
        const Tensor rows = arange(5) + (ctx.replica_id() == 1 ? 1 : 0);
        return average(gather(per_example, rows), ctx);
      });
    });
  });
}

TEST_F(ReplicaFault, ANonFiniteLossOnOneReplicaUpdatesNone) {
  expect_harmless([&] {
    expect_error("non-finite", {"the loss", "update 2"}, [&] {
      train([](const Tensor& per_example, const Context& ctx) {
        return average(per_example, ctx) / (ctx.replica_id() == 3 ? 0.0 : 1.0);
      });
    });
  });
}

TEST_F(ReplicaFault, AHandlerThatSwallowsEverythingCannotCauseAHang) {
  expect_error("replica-failed", {"replica 3"}, [&] {
    strategy.run([](const Context& ctx) {
      if (ctx.replica_id() == 3) throw std::runtime_error("late");
      for (int attempt = 0; attempt < 3; ++attempt) {
        EXPECT_ANY_THROW(all_reduce(Reduce::sum, Tensor(1.0), ctx).item());
      }
    });
  });
}

TEST_F(ReplicaFault, DifferentCollectivesAreNamedWithBothSides) {
  const auto expect_mismatch = [&](const std::vector<std::string>& facts, auto odd_one) {
    expect_error("replica-mismatch", facts, [&] {
      strategy.run([&](const Context& ctx) {
        if (ctx.replica_id() == 2) {
          odd_one(ctx);
        } else {
          all_reduce(Reduce::sum, zeros({3}), ctx);
        }
      });
    });
  };
  expect_mismatch({"replica 0 joins all_reduce(sum), with float32 (3), but replica 2 does not",
                   "at faults_test.cpp"},
                  [](const Context&) {});
  expect_mismatch({"float32 (3)", "replica 2 joins all_reduce(sum), with float32 (4)"},
                  [](const Context& ctx) { all_reduce(Reduce::sum, zeros({4}), ctx); });
  expect_mismatch({"all_reduce(sum)", "all_reduce(mean)"},
                  [](const Context& ctx) { all_reduce(Reduce::mean, zeros({3}), ctx); });
  expect_mismatch({"replica 0 ends its step, but replica 2 waits for the others to read a value"},
                  [](const Context& ctx) { all_reduce(Reduce::sum, zeros({3}), ctx).to_vector(); });
  expect_mismatch({"replica 2 calls merge_call"}, [](const Context& ctx) {
    merge_call([](const PerReplica<Tensors>& values) { return values.parts().front(); }, Tensor(1),
               ctx);
  });
}

TEST_F(ReplicaFault, ReadingDifferentCollectivesThatLookAlikeIsRefused) {
  expect_error("replica-mismatch", {"all_reduce(sum)", "another of that name"}, [&] {
    strategy.run([](const Context& ctx) {
      const Tensors sums{all_reduce(Reduce::sum, Tensor(1.0), ctx),
                         all_reduce(Reduce::sum, Tensor(2.0), ctx)};
      sums[ctx.replica_id() % 2].item();
    });
  });
}

TEST_F(ReplicaFault, MergeCallFollowsCollectivesButCannotAssign) {
  const auto first = [](const PerReplica<Tensors>& values) { return values.parts().front(); };
  train(average, [&](const Context& ctx) { merge_call(first, Tensor(1), ctx); });
  expect_harmless([&] {
    expect_error("inside-run", {"merge_call assigns"}, [&] {
      train(average, [&](const Context& ctx) {
        const auto assign = [&](const PerReplica<Tensors>& values) {
          model.variables().back().assign(ones({3}));
          return first(values);
        };
        merge_call(assign, Tensor(1), ctx);
      });
    });
  });
}

TEST_F(ReplicaFault, LossesWhoseGlobalNumberIsUnknownAreRefused) {
  expect_error("unknown-batch-size", {"3 rows", "5 rows", "global_batch_size"}, [&] {
    train(
        [](const Tensor& each, const Context& ctx) { return average(slice(each, {{0, 3}}), ctx); });
  });
  expect_error("unknown-batch-size", {"different sizes"}, [&] {
    strategy.run(
        [](const Batch&, const Batch& other, const Context& ctx) { return average(other.x, ctx); },
        batch, strategy.distribute(Batch{ones({39})}));
  });
}

TEST_F(ReplicaFault, AnErrorOnAReplicaWithNoRowsSaysSo) {
  expect_error("invalid-axis", {"replica 1 of 4", "no rows"}, [&] {
    strategy.run([](const Batch& shard, const Context&) { return max(shard.x); },
                 strategy.distribute(Batch{ones({1})}));
  });
}

TEST_F(ReplicaFault, AFunctionOfAShareIsCaught) {
  const auto perplexity = [&](bool whole) {
    model.compile({.test_step = [=](const Model&, const Batch& shard, const Context& ctx) {
      const Tensor share = average(ones(shard.y.shape()), ctx);
      return Results{{"perplexity", exp(whole ? all_reduce(Reduce::sum, share, ctx) : share)}};
    }});
    return model.evaluate(batch.whole().x, batch.whole().y)["perplexity"];
  };
  const std::vector<Diagnostic> warnings = warnings_of([&] { perplexity(false); });
  ASSERT_EQ(warnings.size(), 1);
  EXPECT_THAT(to_string(warnings[0]), HasSubstr("replica-share]: the result 'perplexity'"));
  EXPECT_NEAR(perplexity(true), std::exp(1.0), 1e-5);
}

TEST_F(ReplicaFault, ALossThatIsSummedTwiceIsCaught) {
  const std::vector<Diagnostic> warnings = warnings_of([&] {
    train([](const Tensor& each, const Context& ctx) {
      return all_reduce(Reduce::sum, average(each, ctx), ctx);
    });
  });
  ASSERT_EQ(warnings.size(), 1);
  EXPECT_THAT(warnings[0].message, HasSubstr("summed over the replicas already"));
  train([](const Tensor& each, const Context& ctx) {
    return all_reduce(Reduce::mean, average(each, ctx), ctx);
  });
}

TEST_F(ReplicaFault, ABranchThatUpdatesOnOnlySomeReplicasIsNamed) {
  const Model deep =
      strategy.scope([] { return Sequential{Input({2}), Dense(1, {.name = "deep"})}; });
  const Model twin =
      strategy.scope([] { return Sequential{Input({2}), Dense(1, {.name = "deep"})}; });
  const std::vector<float> before = flat_weights(deep);
  const auto update = [&](const Model& part, const Context& ctx) {
    optimizer.apply(grad(average(part(ones({3, 2}), ctx), ctx), part.trainable_variables()), ctx);
  };
  expect_error("replica-mismatch", {"replica 0 updates 'deep/kernel', but replica 1 does not"},
               [&] {
                 strategy.run([&](const Context& ctx) {
                   if (Tensor(ctx.replica_id() == 0).item<bool>()) update(deep, ctx);
                 });
               });
  expect_error("replica-mismatch", {"another of that name"}, [&] {
    strategy.run([&](const Context& ctx) { update(ctx.replica_id() == 3 ? twin : deep, ctx); });
  });
  EXPECT_EQ(flat_weights(deep), before);
}

TEST_F(ReplicaFault, DifferentResultsAreNamedWithBothSides) {
  const WarningActionScope short_run("batch-norm-lag");
  expect_error("replica-mismatch",
               {"replica 0 returns float32 () and float32 ()", "replica 1 returns nothing"}, [&] {
                 strategy.run([](const Context& ctx) {
                   return ctx.replica_id() == 0 ? Tensors{Tensor(1.0), Tensor(2.0)} : Tensors();
                 });
               });
  expect_error("replica-mismatch", {"float32 ()", "int32 ()"}, [&] {
    strategy.run(
        [](const Context& ctx) { return ctx.replica_id() == 0 ? Tensor(1.0) : Tensor(1); });
  });

  const std::vector<float> before = flat_weights(model);
  model.compile({.loss = cross_entropy,
                 .train_step = [](const Model& own, const Batch& shard, const Context& ctx) {
                   Results results = own.measure(shard, own(shard.x, ctx), ctx);
                   own.optimizer().apply(grad(results["loss"], own.trainable_variables()), ctx);
                   results.entry(ctx.replica_id() % 2 == 0 ? "even" : "odd") = Tensor(1.0);
                   return results;
                 }});
  expect_error("replica-mismatch",
               {"replica 0 returns {even: float32 (), loss: float32 ()}",
                "replica 1 returns {loss: float32 (), odd: float32 ()}"},
               [&] { model.fit(batch.whole().x, batch.whole().y, {.verbose = 0}); });
  EXPECT_EQ(flat_weights(model), before);
}

TEST_F(ReplicaFault, ALossForEachExampleIsExplainedWhereAScalarIsDue) {
  const std::vector<std::string> facts{"(5)",
                                       "()",
                                       "loss (faults_test.cpp",
                                       "one value for each of the 5 examples",
                                       "compute_average_loss",
                                       "axis 0"};
  const Variable total =
      strategy.scope([] { return Variable(Tensor(0.0), {.aggregation = Aggregation::sum}); });
  expect_error("non-scalar-loss", facts,
               [&] { train([](const Tensor& each, const Context&) { return each; }); });
  expect_error("not-a-scalar", facts, [&] {
    train([](const Tensor& each, const Context&) { return Tensor(each.item()); });
  });
  expect_error("assign-shape", facts, [&] {
    train([&](const Tensor& each, const Context& ctx) {
      total.assign_add(each);
      return average(each, ctx);
    });
  });
  model.compile({.test_step = [&](const Model& own, const Batch& shard, const Context& ctx) {
    return Results{{"loss", cross_entropy.per_example(shard.y, own(shard.x, ctx))}};
  }});
  expect_error("non-scalar-loss", facts, [&] { model.evaluate(batch.whole().x, batch.whole().y); });
  expect_error("reduced-loss", {"scalar"}, [&] {
    train([](const Tensor& each, const Context& ctx) { return average(mean(each), ctx); });
  });
}

TEST_F(ReplicaFault, APlainMeanIsCaughtAndAScaledOneIsNot) {
  const std::vector<Meddle> wrong{
      [](const Tensor& each, const Context&) { return mean(each); },
      [](const Tensor& each, const Context& ctx) {
        return all_reduce(Reduce::mean, mean(each), ctx);
      },
      [](const Tensor& each, const Context&) { return sum(each) / sum(each >= 0); },
      [](const Tensor& each, const Context&) { return sum(mean(stack({each, each}, 1), 0)); },
      [](const Tensor& each, const Context&) { return sum(each) / each.shape()[0]; },
      [](const Tensor& each, const Context& ctx) {
        return average(each, ctx) + 0.5 * mean(square(each));
      }};
  for (const Meddle& make_loss : wrong) {
    const std::vector<Diagnostic> warnings = warnings_of([&] { train(make_loss); });
    ASSERT_EQ(warnings.size(), 1);
    EXPECT_EQ(warnings[0].code, "replica-mean");
    EXPECT_THAT(to_string(warnings[0]),
                testing::AllOf(HasSubstr("4 times too large"),
                               HasSubstr("5 rows of the global batch of 20"),
                               HasSubstr("at faults_test.cpp"), HasSubstr("compute_average_loss")));
  }
  train([](const Tensor& each, const Context& ctx) { return 3 * mean(each) / ctx.num_replicas(); });
  train([](const Tensor& each, const Context&) { return sum(each) / 20; });
  train([](const Tensor& each, const Context&) { return sum(each); });
  train([](const Tensor& each, const Context& ctx) {
    return all_reduce(Reduce::mean, mean(each), ctx) / 4;
  });
  strategy.run(
      [&](const Batch& shard, const Context& ctx) {
        Gradients gradients =
            grad(cross_entropy(shard.y, model(shard.x, training)), model.trainable_variables());
        for (auto& [variable, gradient] : gradients) gradient /= ctx.num_replicas();
        optimizer.apply(std::move(gradients), ctx);
      },
      batch);
}

TEST_F(ReplicaFault, APenaltyThatEachReplicaAddsWholeIsCaught) {
  const std::vector<Diagnostic> warnings = warnings_of([&] {
    train([&](const Tensor& each, const Context& ctx) {
      return average(each, ctx) + model.regularization_loss();
    });
  });
  ASSERT_EQ(warnings.size(), 1);
  EXPECT_THAT(to_string(warnings[0]),
              testing::AllOf(HasSubstr("replica-penalty"), HasSubstr("counts 4 times")));
}

TEST_F(ReplicaFault, ACompiledLossThatIsAlreadyReducedIsCaught) {
  const Batch data = scenario_data(1, 33);
  const WarningActionScope short_run("batch-norm-lag");
  const auto loss_of = [&](const Strategy& on) {
    set_seed(4);
    const Model own = on.scope(scenario_model);
    own.compile({.loss = [&](const Tensor& y_true, const Tensor& y_pred) {
      return mean(cross_entropy.per_example(y_true, y_pred));
    }});
    return own.fit(data.x, data.y, {.verbose = 0})["loss"].back();
  };
  const double alone = loss_of(Strategy());
  const std::vector<Diagnostic> warnings =
      warnings_of([&] { EXPECT_NEAR(loss_of(strategy), alone, 1e-4); });
  ASSERT_EQ(warnings.size(), 1);
  EXPECT_THAT(to_string(warnings[0]), testing::AllOf(HasSubstr("reduced-loss"),
                                                     HasSubstr("8 rows of the global batch of 32"),
                                                     HasSubstr("4 times too small")));
}

TEST_F(ReplicaFault, ABatchSmallerThanTheReplicasIsCaughtAtTheStart) {
  model.compile({.loss = cross_entropy});
  const std::vector<Diagnostic> warnings = warnings_of(
      [&] { model.fit(batch.whole().x, batch.whole().y, {.batch_size = 3, .verbose = 0}); });
  ASSERT_EQ(warnings.size(), 1);
  EXPECT_THAT(to_string(warnings[0]),
              HasSubstr("small-batch]: the global batch of 3 is smaller than the 4 replicas"));
  expect_error("batching", {"never batched"}, [&] { strategy.distribute(Dataset(batch.whole())); });
}

TEST_F(ReplicaFault, SeedingEveryReplicaAlikeIsCaught) {
  const auto draws = [&](int spacing) {
    return strategy
        .gather(strategy.run([=](const Context& ctx) {
          set_seed(42 + spacing * ctx.replica_id());
          return random_uniform({1});
        }))
        .to_vector();
  };
  const std::vector<Diagnostic> warnings =
      warnings_of([&] { EXPECT_EQ(draws(0)[0], draws(0)[3]); });
  ASSERT_EQ(warnings.size(), 1);
  EXPECT_THAT(to_string(warnings[0]),
              testing::AllOf(HasSubstr("set_seed(42)"), HasSubstr("at faults_test.cpp"),
                             HasSubstr("replica_id()")));
  EXPECT_NE(draws(1)[0], draws(1)[3]);
  const std::vector<float> unseeded =
      strategy.gather(strategy.run([](const Context&) { return random_uniform({1}); })).to_vector();
  EXPECT_NE(unseeded[0], unseeded[1]);
}

TEST_F(ReplicaFault, WhatWasMadeOutsideTheScopeIsNamedWithItsLine) {
  const auto line = [](int number) { return "faults_test.cpp:" + std::to_string(number); };
  const int first = __LINE__ + 1;
  const Dense outsider(2);
  const Variable stray(ones({2}), {.name = "stray"});
  const Adam adam;
  const Model mixed = strategy.scope([&] { return Sequential{Input({2}), Dense(2), outsider}; });
  expect_error("outside-scope", {"'dense_1/kernel'", line(first), "1 more weight"},
               [&] { mixed.compile({.loss = "mse"}); });

  expect_error("outside-scope", {"'stray'", line(first + 1)},
               [&] { strategy.run([&](const Context&) { return stray * 2; }); });

  optimizer = adam;
  expect_error("outside-scope", {"the optimizer", line(first + 2)}, [&] { train(); });
  model.compile(
      {.optimizer = optimizer, .loss = cross_entropy});  // Which gives it the model's scope.
  train();

  accuracy = SparseCategoricalAccuracy();
  expect_error("outside-scope", {"the metric 'sparse_categorical_accuracy'"}, [&] { train(); });
  model.compile({.loss = cross_entropy, .metrics = {accuracy}});
  train();

  const Model unbuilt(Sequential{Dense(1)});
  expect_error("outside-scope", {"the model"},
               [&] { strategy.scope([&] { unbuilt.compile({.loss = "mse"}); }); });
  expect_error("outside-scope", {"another strategy"}, [&] {
    MirroredStrategy(devices_under_test(2)).run([&](const Context&) {
      return model.variables()[0] * 2;
    });
  });
}

TEST_F(ReplicaFault, CallsOnTheWrongSideOfRunAreRefused) {
  model.compile({.loss = cross_entropy});
  const Batch& whole = batch.whole();
  const PerReplica<Tensor> values(std::vector(4, Tensor(1.0)));
  const std::vector<std::function<void()>> for_all{
      [&] { strategy.reduce(Reduce::sum, values); }, [&] { strategy.gather(values); },
      [&] { strategy.run([](const Context&) {}); }, [&] { model.fit(whole.x, whole.y); },
      [&] { model.evaluate(whole.x, whole.y); }};
  for (const std::function<void()>& call : for_all) {
    expect_error("inside-run", {"all the replicas"},
                 [&] { strategy.run([&](const Context&) { call(); }); });
  }
  expect_error("outside-run", {"'conv2d/kernel' is mirrored"}, [&] {
    optimizer.apply(
        grad(cross_entropy(whole.y, model(whole.x, training)), model.trainable_variables()));
  });
  const Tensor predictions = strategy.gather(strategy.run(
      [&](const Batch& shard, const Context&) { return model.predict(shard.x); }, batch));
  expect_close(predictions, model.predict(whole.x));
}

TEST(Device, OneThatIsAbsentIsRefusedWithThosePresent) {
  expect_error("no-device", {"'gpu:101'", "asked for: cpu:0, gpu:101", "present: cpu:0"},
               [] { MirroredStrategy({"cpu:0", "gpu:101"}); });
  expect_error("no-device", {"'cpu:5000'", "may use"},
               [] { MirroredStrategy({"cpu:0", "cpu:5000"}); });
  expect_error("no-device", {"lower case"}, [] { MirroredStrategy({"/CPU:0"}); });
  expect_error("invalid-argument", {"twice"}, [] { MirroredStrategy({"cpu:0", "cpu:0"}); });
  expect_error("invalid-argument", {"empty"}, [] { MirroredStrategy(std::vector<std::string>{}); });
}

}  // namespace
}  // namespace candor::test
