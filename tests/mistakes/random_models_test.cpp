#include <cmath>

#include "mistakes/diagnosis.h"

// Random programs that are right, and the same programs with one thing broken.

namespace candor::test {
namespace {

enum class Fault {
  none,
  input_size,
  input_rank,
  target_rows,
  target_width,
  label_encoding,
  label_too_high,
  nan_input,
  infinite_target,
  no_activation,
  softmax_twice,
  one_unit,
  huge_window,
  bad_reshape,
  zero_units,
  cut_gradient,
  all_frozen,
  too_many_steps,
  unknown_monitor,
  batched_twice,
  nan_weight,
  uneven_branches,
  count,
};

class RandomProgram {
 public:
  RandomProgram(unsigned seed, Fault fault) : dice_(seed), fault_(fault) {}

  void run() {
    const Attempt attempt(true, static_cast<Attempt::Style>(dice_.between(0, 3)));
    const Model model = attempt.model([this] { return network(); });
    model.build(example_);
    if (has(Fault::all_frozen)) model.set_trainable(false);
    if (has(Fault::nan_weight)) {
      const std::vector<Variable> weights = model.trainable_variables();
      const Variable& weight = weights[dice_.between(0, static_cast<int>(weights.size()) - 1)];
      weight.assign(full(weight.shape(), NAN));
    }
    const bool from_logits = has(Fault::softmax_twice);
    model.compile({.loss = sparse_
                               ? Loss(SparseCategoricalCrossentropy({.from_logits = from_logits}))
                               : CategoricalCrossentropy({.from_logits = from_logits}),
                   .metrics = {"accuracy"}});
    FitOptions options{.epochs = 2, .verbose = 0};
    if (has(Fault::unknown_monitor)) options.callbacks = {EarlyStopping({.monitor = "val_loss"})};
    if (has(Fault::too_many_steps)) options.steps_per_epoch = 3;
    const Batch rows{inputs(), targets()};
    if (dice_.flip() && !has(Fault::batched_twice)) {
      model.fit(rows.x, rows.y, options);
      return;
    }
    const Dataset batches = Dataset(rows).batch(8).map([](const Batch& batch) { return batch; });
    model.fit(has(Fault::batched_twice) ? batches.batch(2) : batches, options);
  }

 private:
  static constexpr int rows_ = 16;

  bool has(Fault fault) const { return fault_ == fault; }

  Tensor image_layer(const Tensor& x) {
    const int side = static_cast<int>(std::min(x.shape()[1], x.shape()[2]));
    const int window = dice_.between(1, std::min(side, 3));
    const Padding padding = dice_.flip() ? Padding::same : Padding::valid;
    switch (dice_.between(0, 5)) {
      case 0: return MaxPool2D(window, {.padding = padding})(x);
      case 1: return UpSampling2D()(x);
      case 2: return x + Conv2D(x.shape()[3], 3, {.padding = Padding::same})(x);
      case 3: return BatchNorm({.momentum = 0.5})(x);
      default:
        return Conv2D(dice_.between(1, 5), window,
                      {.strides = dice_.between(1, 2), .padding = padding})(x);
    }
  }

  Tensor flat_layer(const Tensor& x) {
    switch (dice_.between(0, 3)) {
      case 0: return Dropout(0.2)(x);
      case 1: return Concatenate()({x, Dense(2)(x)});
      default: return Dense(dice_.between(2, 6), {.activation = "tanh"})(x);
    }
  }

  Model network() {
    const Tensor input = Input(example_);
    Tensor x = input;
    for (int i = dice_.between(0, 3); i > 0; --i) x = image_layer(x);
    if (has(Fault::huge_window)) x = Conv2D(2, x.shape()[1] + dice_.between(1, 9))(x);
    if (has(Fault::uneven_branches)) x = Concatenate()({x, ZeroPadding2D(1)(x)});
    if (has(Fault::bad_reshape)) x = Reshape({x.shape().without(0).elements() + 1})(x);
    x = Dense(has(Fault::zero_units) ? 0 : 4)(dice_.flip() ? Flatten()(x)
                                                           : GlobalAveragePool2D()(x));
    if (has(Fault::cut_gradient)) x = dice_.flip() ? floor(x) : (x > 0) * 1.0;
    for (int i = dice_.between(0, 2); i > 0; --i) x = flat_layer(x);
    const char* activation = has(Fault::no_activation) ? "linear" : "softmax";
    return {input, Dense(has(Fault::one_unit) ? 1 : classes_, {.activation = activation})(x)};
  }

  /// Changes the first value of some row, which no stride can step over.
  Tensor spoil(const Tensor& x, double value) {
    std::vector<double> values = x.to_vector<double>();
    values[dice_.between(0, rows_ - 1) * x.shape().without(0).elements()] = value;
    return {values, x.shape()};
  }

  Tensor inputs() {
    Shape shape = example_.inserted(0, rows_);
    if (has(Fault::input_size)) shape[dice_.between(1, 3)] += 1;
    if (has(Fault::input_rank)) shape = shape.without(dice_.between(1, 3));
    return has(Fault::nan_input) ? spoil(dice_.tensor(shape), NAN) : dice_.tensor(shape);
  }

  Tensor targets() {
    Tensor y = dice_.labels({rows_ + (has(Fault::target_rows) ? 1 : 0)}, classes_);
    if (sparse_ == has(Fault::label_encoding)) y = one_hot(y, classes_);
    if (has(Fault::target_width)) y = zeros({rows_, classes_ + 1});
    if (has(Fault::label_too_high)) y = spoil(y, classes_);
    return has(Fault::infinite_target) ? spoil(y, INFINITY) : y;
  }

  Dice dice_;
  Fault fault_;
  Shape example_{dice_.between(2, 7), dice_.between(2, 7), dice_.between(1, 3)};
  int classes_ = dice_.between(2, 5);
  bool sparse_ = dice_.flip();
};

TEST(RandomPrograms, RunInSilenceUnlessOneThingIsBroken) {
  const char* setting = std::getenv("CANDOR_RANDOM_PROGRAMS");
  const int count = setting != nullptr ? std::stoi(setting) : 63;
  for (int seed = 0; seed < count; ++seed) {
    const auto fault = static_cast<Fault>(1 + seed % (static_cast<int>(Fault::count) - 1));
    SCOPED_TRACE("seed " + std::to_string(seed) + ", fault " +
                 std::to_string(static_cast<int>(fault)));
    EXPECT_NO_THROW(RandomProgram(seed, Fault::none).run());

    std::vector<Diagnostic> errors;
    std::vector<Diagnostic> findings = warnings_of([&] {
      try {
        RandomProgram(seed, fault).run();
      } catch (const Error& error) {  // warnings_of fails on any other kind.
        errors = error.diagnostics();
      }
    });
    findings.insert(findings.end(), errors.begin(), errors.end());
    EXPECT_FALSE(findings.empty());
    for (const Diagnostic& finding : findings) {
      const std::string text = to_string(finding);
      EXPECT_THAT(finding.where.file, HasSubstr("tests/mistakes/")) << text;
      EXPECT_FALSE(finding.fix.empty()) << text;
      EXPECT_THAT(text, Not(has_pattern("internal|unsupported|oneDNN|dnnl|Eigen|std::")));
    }
  }
}

}  // namespace
}  // namespace candor::test
