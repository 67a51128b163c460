#include <limits>

#include "support/support.h"

namespace candor::test {
namespace {

struct Scale : Module {
  Variable factor;
  Variable calls;

  void build(const Shape& input) override {
    factor = add_weight("factor", {input[-1]}, {.initializer = Constant(2)});
    calls = add_weight("calls", {}, {.initializer = Zeros(), .trainable = false});
  }
  Tensor call(const Tensor& x, const Context& ctx) override {
    if (ctx.training()) calls.assign_add(Tensor(1.0));
    return x * factor;
  }
};

struct Block : Module {
  Dense dense = add("dense", Dense(2));
  Scale scale = add("scale", Scale());
  Variable offset = add("offset", Variable(Tensor(0.0)));

  Tensor call(const Tensor& x, const Context& ctx) override {
    return scale(dense(x, ctx), ctx) + offset;
  }
};

std::vector<std::string> paths_of(const LayerBase& layer) {
  std::vector<std::string> paths;
  for (const Variable& variable : layer.variables()) paths.push_back(variable.path());
  return paths;
}

TEST(Module, OwnsWhatItAddsAndNamesItByPath) {
  const Sequential model{Input({3}), Block(), Block()};
  EXPECT_THAT(
      paths_of(model),
      ElementsAre("block/offset", "block/dense/kernel", "block/dense/bias", "block/scale/factor",
                  "block/scale/calls", "block_1/offset", "block_1/dense/kernel",
                  "block_1/dense/bias", "block_1/scale/factor", "block_1/scale/calls"));
  EXPECT_EQ(model.trainable_variables().size(), 8);
  EXPECT_EQ(model.count_params(), (1 + 6 + 2 + 2 + 1) + (1 + 4 + 2 + 2 + 1));
}

TEST(Module, CopiesOfAHandleShareItsWeights) {
  const Layer first = Scale();
  Layer second = Dense(1);
  second = first;
  expect_values(second(ones({1, 2}), inference), {2, 2});
  first.set_weights({Tensor({3.0, 4.0}, {2}), Tensor(0.0)});
  expect_values(second(ones({1, 2}), inference), {3, 4});
}

TEST(Module, SetWeightsChangesNothingUnlessAllFit) {
  const Dense dense(2, {.kernel_initializer = "ones"});
  expect_error("weight-count", {"call it once"},
               [&] { dense.set_weights({ones({1, 2}), ones({2})}); });
  dense(Input({1}));
  expect_error("assign-shape", {"dense/bias", "(3)"},
               [&] { dense.set_weights({zeros({1, 2}), ones({3})}); });
  EXPECT_THAT(flat_weights(dense), ElementsAre(1, 1, 0, 0));
}

TEST(Module, AssignmentsInCallCommitWithTheStepOrNotAtAll) {
  Scale scale;
  const SGD optimizer;
  const auto step = [&](double input) {
    const Tensor loss = sum(scale(full({1, 1}, input), training));
    optimizer.apply(grad(loss, scale.trainable_variables()));
  };
  step(1);
  expect_error("non-finite", {}, [&] { step(std::numeric_limits<double>::infinity()); });
  scale(ones({1, 1}), training);
  expect_error("shape-mismatch", {}, [] { ones({2}) + ones({3}); });
  step(1);
  EXPECT_EQ(scale.calls.value().item(), 2);
}

TEST(Module, AnErrorInsideGivesTheLineInCallAndTheLayer) {
  struct Faulty : Module {
    int line = __LINE__ + 1;
    Tensor call(const Tensor& x, const Context& /*ctx*/) override { return matmul(x, x); }
  };
  const Diagnostic error =
      errors_of([] { Sequential{Dense(3), Faulty()}.predict(ones({2, 1})); }).at(0);
  EXPECT_EQ(error.where.line, Faulty().line);
  EXPECT_THAT(error.context, HasSubstr("layer 'faulty'"));
}

TEST(Module, ALayerThatItDoesNotOwnIsAnError) {
  struct Forgetful : Module {
    std::vector<Dense> layers{Dense(2)};
    ReLU weightless;
    Tensor call(const Tensor& x, const Context& ctx) override {
      return layers[0](weightless(x, ctx), ctx);
    }
  };
  expect_error("unowned-layer", {"'dense'", "'forgetful'", "add("},
               [] { Forgetful()(ones({1, 2})); });

  Forgetful with_frozen;  // Nothing is lost by not training it.
  with_frozen.layers[0].set_trainable(false);
  EXPECT_EQ(with_frozen(ones({1, 3})).shape(), (Shape{1, 2}));
}

TEST(Module, ALayerMadeInEachCallIsAnError) {
  struct Temporary : Module {
    Tensor call(const Tensor& x, const Context& ctx) override { return Dense(2)(x, ctx); }
  };
  expect_error("unowned-layer", {"make it once"}, [] { Temporary()(ones({1, 2})); });

  struct Growing : Module {
    Tensor call(const Tensor& x, const Context& ctx) override {
      return add("new", Dense(2))(x, ctx);
    }
  };
  Growing growing;
  growing(ones({1, 2}));
  expect_error("made-in-call", {"'new'", "'growing'"}, [&] { growing(ones({1, 2})); });
}

TEST(Module, AFailedBuildCanBeTriedAgain) {
  struct Picky : Module {
    void build(const Shape& input) override {
      add_weight("w", {1});
      if (input[-1] != 2) throw std::runtime_error("not 2");
    }
    Tensor call(const Tensor& x, const Context& /*ctx*/) override { return x; }
  };
  Picky picky;
  EXPECT_THROW(picky(ones({1, 3})), std::runtime_error);
  picky(ones({1, 2}));
  EXPECT_EQ(picky.variables().size(), 1);
}

TEST(Module, NamesMisuse) {
  struct Twins : Module {
    Dense a = add("same", Dense(1));
    Dense b = add("same", Dense(1));
    Tensor call(const Tensor& x, const Context& /*ctx*/) override { return x; }
  };
  expect_error("duplicate-name", {"'same'"}, [] { Twins(); });
  expect_error("needs-a-layer", {"Layer(Scale())"}, [] { Scale()(Input({2})); });
  const Sequential model{Dense(1)};
  expect_error("invalid-model", {"inside itself"}, [&] { model.add(model); });
  expect_error("invalid-model", {"first entry"}, [&] { model.add(Input({1})); });
}

TEST(Module, PredictingInMidStepSeesItsAssignmentsAndCommitsNone) {
  const Sequential model{Input({1}), BatchNorm({.momentum = 0.5, .epsilon = 0.5})};
  const Tensor loss = sum(model(full({2, 1}, 4), training)) / 0.0;
  expect_values(model.predict(full({1, 1}, 5)), {5 - 2});
  expect_error("non-finite", {}, [&] { SGD().apply(grad(loss, model.trainable_variables())); });
  EXPECT_THAT(flat_weights(model), ElementsAre(1, 0, 0, 1));
}

TEST(Module, BuildingOnAnInputCommitsNoAssignment) {
  struct Counting : Module {
    Variable calls = add("calls", Variable(Tensor(0)));
    Dense dense = add("dense", Dense(1));
    Tensor call(const Tensor& x, const Context& ctx) override {
      calls.assign_add(Tensor(1));
      return dense(x, ctx);
    }
  };
  const auto module = std::make_shared<Counting>();
  const Sequential model{Input({2}), module};
  end_step();
  EXPECT_EQ(module->calls.value().item(), 0);
}

}  // namespace
}  // namespace candor::test
