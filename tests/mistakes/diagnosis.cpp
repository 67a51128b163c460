#include "mistakes/diagnosis.h"

#include <fstream>

namespace candor::test {
namespace {

struct Wrapper : Module {
  explicit Wrapper(const Model& model) : inner(add("inner", model)) {}
  Tensor call(const Tensor& x, const Context& ctx) override { return inner(x, ctx); }
  Model inner;
};

std::string text_of_line(Location where) {
  std::ifstream file(where.file != nullptr ? where.file : "");
  std::string line;
  for (int number = 0; number < where.line; ++number) std::getline(file, line);
  return line;
}

void expect_told(const Told& told, const std::vector<Diagnostic>& findings, Location test) {
  ASSERT_FALSE(findings.empty()) << "nothing was said";
  const std::string text = to_string(findings.front());
  if (std::getenv("CANDOR_SHOW_MESSAGES") != nullptr) std::cout << text << "\n\n";
  EXPECT_EQ(findings.size(), 1) << text << '\n' << to_string(findings.back());
  EXPECT_EQ(findings.front().code, told.code) << text;
  for (const std::string& fact : told.facts) EXPECT_THAT(text, HasSubstr(fact));
  EXPECT_STREQ(findings.front().where.file, test.file) << text;
  EXPECT_THAT(text_of_line(findings.front().where), HasSubstr(told.at)) << text;
  EXPECT_FALSE(findings.front().fix.empty()) << text;
}

void in_each_style(const Told& told, const Program& program, decltype(errors_of)* findings_of,
                   Location where) {
  using enum Attempt::Style;
  for (const Attempt::Style style : {plain, nested, subclassed, mirrored}) {
    const ::testing::ScopedTrace trace(where.file, where.line, static_cast<int>(style));
    const Attempt broken(false, style);
    set_seed(0);
    expect_told(told, findings_of([&] { program(broken); }), where);
    set_seed(0);
    for (const Diagnostic& warning : warnings_of([&] { program(Attempt(true, style)); })) {
      ADD_FAILURE() << "the fixed program was told:\n" << to_string(warning);
    }
    if (!broken.has_style() || ::testing::Test::HasFailure()) return;
  }
}

}  // namespace

Model Attempt::model(const std::function<Model()>& make) const {
  used_style_ = true;
  switch (style_) {
    case Style::nested: return Sequential{Sequential{make()}};
    case Style::subclassed: return Model(Wrapper(make()));
    case Style::mirrored: return MirroredStrategy(devices_under_test(2)).scope(make);
    case Style::plain: break;
  }
  return make();
}

Model Attempt::model(const Shape& example, const std::function<std::vector<Layer>()>& make,
                     Location where) const {
  return model([&] {
    const Sequential layers{{Input(example, {}, where), where}};
    for (const Layer& layer : make()) layers.add({layer, where});
    return layers;
  });
}

void Attempt::loop(const Model& model, const Dataset& batches,
                   const std::function<Tensor(const Batch&, const Context&)>& loss_of, double rate,
                   Location where) {
  const Strategy strategy = model.strategy();
  const SGD optimizer = strategy.scope([&] { return SGD({.learning_rate = rate}); });
  const auto step = [&](const Batch& shard, const Context& ctx) {
    const Tensor loss = compute_average_loss(loss_of(shard, ctx), ctx);
    optimizer.apply(grad(loss, model.trainable_variables(), where), ctx, where);
  };
  for (const auto& batch : strategy.distribute(batches)) strategy.run(step, batch);
}

void expect_stopped(const Told& told, const Program& program, Location where) {
  in_each_style(told, program, errors_of, where);
}

void expect_warned(const Told& told, const Program& program, Location where) {
  in_each_style(told, program, warnings_of, where);
}

Batch table_of(int classes, int rows, unsigned seed) {
  const Tensor x = Dice(seed).tensor({rows, 4});
  const Tensor place = (squeeze(slice(x, {{}, {0, 1}}), 1) + 1) / 2.001;
  return {x, cast(place * classes, DType::int32)};
}

Model classifier_for(const Attempt& attempt, int units, const char* activation, Location where) {
  const auto layers = [&]() -> std::vector<Layer> {
    return {Dense(8, {.activation = "tanh"}, where),
            Dense(units, {.activation = activation, .name = "head"}, where)};
  };
  return attempt.model({4}, layers, where);
}

}  // namespace candor::test
