#include "mistakes/diagnosis.h"

namespace candor::test {
namespace {

TEST(LoopMistake, 1AnArgmaxBeforeTheLoss) {
  const Batch data = table_of(3);
  const std::vector<std::string> facts{"argmax (loop_test.cpp:", "head/kernel'", "probabilities"};
  const auto error = [](const Attempt& attempt, const Tensor& y, const Tensor& p) {
    return square((attempt.fixed ? matmul(p, arange(3)) : argmax(p)) - y * 1.0);
  };
  expect_stopped({"no-gradient", "model.fit", facts}, [&](const Attempt& attempt) {
    const Model model = classifier_for(attempt, 3, "softmax");
    model.compile({.loss = [&](const Tensor& y, const Tensor& p) { return error(attempt, y, p); }});
    model.fit(data.x, data.y, quietly);
  });
  expect_stopped({"no-gradient", "Attempt::loop", facts}, [&](const Attempt& attempt) {
    const Model model = classifier_for(attempt, 3, "softmax");
    Attempt::loop(model, Dataset(data).batch(32), [&](const Batch& rows, const Context&) {
      return error(attempt, rows.y, model(rows.x));
    });
  });
}

TEST(LoopMistake, 1RoundingCutsOffSomeWeights) {
  const Batch data = table_of(3);
  const auto make = [](const Attempt& attempt) {
    const auto code = [=](const Tensor& x) { return round(attempt.fixed ? stop_gradient(x) : x); };
    return attempt.model({4}, [&]() -> std::vector<Layer> {
      return {Dense(4, {.name = "encoder"}), Lambda(code), Dense(1)};
    });
  };
  const std::vector<std::string> facts{"2 weights", "round (loop_test.cpp:", "encoder/bias'"};
  expect_warned({"partial-gradient", "model.fit", facts}, [&](const Attempt& attempt) {
    const Model model = make(attempt);
    model.compile({.loss = "mse"});
    model.fit(data.x, data.y, quietly);
  });
  expect_warned({"partial-gradient", "Attempt::loop", facts}, [&](const Attempt& attempt) {
    const Model model = make(attempt);
    const auto loss = [&](const Batch& rows, const Context&) { return square(model(rows.x)); };
    Attempt::loop(model, Dataset(data).batch(32), loss);
  });
}

TEST(LoopMistake, 2AStaleListOfWeights) {
  const Tensor x = table_of(2).x;
  const auto program = [&](bool keeps_body) {
    return [=](const Attempt& attempt) {
      const Dense body(8, {.name = "body"});
      std::vector<Variable> weights =
          Sequential{Input({4}), body, Dense(4, {.name = "wide"})}.trainable_variables();
      const Sequential pruned{Input({4}), keeps_body ? body : Dense(2), Dense(1, {.name = "slim"})};
      if (attempt.fixed) weights = pruned.trainable_variables();
      SGD().apply(grad(mean(square(pruned(x))), weights));
    };
  };
  expect_stopped({"no-gradient", "grad(", {"none of the 4", "'body/kernel'", "last change"}},
                 program(false));
  expect_warned(
      {"no-optimizer", "apply(", {"2 trainable weights", "'slim/kernel'", "'wide/kernel'"}},
      program(true));
}

TEST(LoopMistake, 2WeightsThatNoOptimizerHas) {
  const Tensor x = table_of(2).x;
  const auto program = [&](bool one_model, int steps) {
    return [=](const Attempt& attempt) {
      const Sequential first{Input({4}), Dense(4, {.name = "forgotten"})};
      const Sequential second{Input({4}), Dense(1)};
      const Dense own(1, {.name = "own"});
      if (one_model) first.add(own);
      if (attempt.fixed) first.get_layer("forgotten").set_trainable(false);
      const SGD optimizer;
      for (int step = 0; step < steps; ++step) {
        const Tensor loss = mean(square(one_model ? first(x) : second(first(x))));
        optimizer.apply(grad(loss, one_model ? own.variables() : second.variables()));
      }
    };
  };
  expect_warned({"no-optimizer", "apply(", {"'forgotten/kernel'"}}, program(true, 2));
  expect_warned({"no-optimizer", "apply(", {"'forgotten/kernel'"}}, program(false, 201));
}

struct Forgetful : Module {
  enum class Slip {
    none,
    layer_in_call,
    added_in_call,
    unregistered_layers,
    unregistered_variable
  };

  explicit Forgetful(Slip kind) : slip(kind) {
    for (const char* name : {"first", "second"}) {
      const Dense layer(4, {.name = name});
      blocks.push_back(slip == Slip::unregistered_layers ? layer : add(name, layer));
    }
    if (slip != Slip::unregistered_variable) add("gain", gain);
  }

  Tensor call(const Tensor& input, const Context& ctx) override {
    Tensor x = input * gain;
    for (const Dense& block : blocks) x = block(x, ctx);
    if (slip == Slip::added_in_call) return add("late" + std::to_string(++calls), Dense(4))(x);
    return slip == Slip::layer_in_call ? Dense(4, {.name = "fresh"})(x) : x;
  }

  Slip slip;
  int calls = 0;
  std::vector<Dense> blocks;
  Variable gain{ones({4}), {.name = "gain"}};
};

Program forgetful(Forgetful::Slip slip) {
  return [=](const Attempt& attempt) {
    const Tensor x = table_of(2).x;
    const Model model = attempt.model(
        [&] { return Model(Forgetful(attempt.fixed ? Forgetful::Slip::none : slip)); });
    model.compile({.loss = "mse"});
    model.fit(x, x, quietly);
  };
}

TEST(LoopMistake, 3LayersMadeInCall) {
  expect_stopped({"unowned-layer", "Dense(4", {"'fresh'", "does not own", "as a member"}},
                 forgetful(Forgetful::Slip::layer_in_call));
  expect_stopped({"made-in-call", "add(", {"'late2'", "' (loop_test.cpp:", "in build"}},
                 forgetful(Forgetful::Slip::added_in_call));
}

TEST(CppMistake, 2MembersThatWereNeverAdded) {
  expect_stopped({"unowned-layer", "block(x", {"'first' (loop_test.cpp:", "add(\"name\""}},
                 forgetful(Forgetful::Slip::unregistered_layers));
  expect_warned({"no-optimizer", "model.fit", {"'gain'", "made at loop_test.cpp:", "add()"}},
                forgetful(Forgetful::Slip::unregistered_variable));
}

TEST(CppMistake, 1ATensorOwnsItsValues) {
  const auto from_local = [](std::int64_t rows) {
    const std::vector<float> local{1, 2, 3, 4, 5, 6};
    return Tensor(std::span(local), {rows, 3});
  };
  expect_stopped({"element-count", "Tensor(", {"holds 9 values", "6 were"}},
                 [&](const Attempt& attempt) {
                   expect_values(from_local(attempt.fixed ? 2 : 3), {1, 2, 3, 4, 5, 6});
                 });
}

TEST(LoopMistake, 4NoModeInAHandWrittenStep) {
  const Dataset batches = Dataset(table_of(2)).batch(32);
  const auto layers = []() -> std::vector<Layer> {
    return {Dense(4), BatchNorm(), Dropout(0.1), Dense(1)};
  };
  const Told told{
      "unstated-mode", "Attempt::loop", {"batch_norm'", "dropout'", "with_training(true)"}};
  expect_warned(told, [&](const Attempt& attempt) {
    const Model model = attempt.model({4}, layers);
    Attempt::loop(model, batches, [&](const Batch& rows, const Context& ctx) {
      return square(model(rows.x, attempt.fixed ? ctx.with_training(true) : ctx));
    });
  });
  expect_stopped({"missing-context", "model(", {"batch_norm'"}}, [&](const Attempt& attempt) {
    const Model model = Attempt(attempt.fixed, {}).model({4}, layers);
    attempt.fixed ? model(ones({2, 4}), training) : model(ones({2, 4}));
  });
}

TEST(LoopMistake, 5ALossForEachExample) {
  const Told told{"non-scalar-loss", "grad(", {"shape (32)", "mean(loss)"}};
  expect_stopped(told, [](const Attempt& attempt) {
    const Dense layer(1);
    const Tensor each = MeanSquaredError().per_example(ones({32}), layer(ones({32, 4})));
    SGD().apply(grad(attempt.fixed ? mean(each) : each, layer.variables()));
  });
}

TEST(LoopMistake, 6AddingInPlaceIsSimplyRight) {
  const Variable w(Tensor({2.0, -3.0}, {2}));
  Tensor out = relu(w);
  const Tensor saved = out;
  out += 10 * w;
  expect_values(saved, {2, 0});
  expect_values(grad(sum(out), {w})[0], {11, 10});
}

TEST(LoopMistake, 7ThereAreNoGradientsToClear) {
  const Variable w(Tensor(0.0));
  const SGD optimizer({.learning_rate = 1});
  for (int step = 0; step < 3; ++step) optimizer.apply(grad(w * 2, {w}));
  expect_values(w, {-6});
}

TEST(LoopMistake, 7GradientsThatAreKeptAndAppliedAgain) {
  const Told told{"stale-gradients", "apply(", {"update 2", "already"}};
  expect_warned(told, [](const Attempt& attempt) {
    const Variable w(Tensor(1.0));
    const SGD optimizer;
    Gradients gradients = grad(w * w, {w});
    for (int step = 0; step < 2; ++step) {
      if (attempt.fixed) gradients = grad(w * w, {w});
      optimizer.apply(gradients);
    }
  });
}

}  // namespace
}  // namespace candor::test
