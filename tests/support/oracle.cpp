#include "support/oracle.h"

#include <fstream>
#include <nlohmann/json.hpp>

namespace candor::test {
namespace {

template <class T>
std::vector<T> read_values(std::istream& stream, std::size_t count) {
  std::vector<T> values(count);
  stream.read(reinterpret_cast<char*>(values.data()),
              static_cast<std::streamsize>(count * sizeof(T)));
  return values;
}

Tensor read_tensor(std::istream& stream, const std::string& dtype, const Shape& shape) {
  if (dtype == "I32") return {read_values<std::int32_t>(stream, shape.elements()), shape};
  if (dtype != "BOOL") return {read_values<float>(stream, shape.elements()), shape};
  const std::vector<std::uint8_t> bytes = read_values<std::uint8_t>(stream, shape.elements());
  return Tensor(std::vector<std::int32_t>(bytes.begin(), bytes.end()), shape) != 0;
}

void for_each_file(const std::filesystem::path& folder, const std::string& cls,
                   const std::function<void(const OracleCase&)>& check) {
  int cases = 0;
  for (const auto& file : std::filesystem::directory_iterator(folder)) {
    if (!file.path().filename().string().starts_with(cls + "-")) continue;
    check(OracleCase(file.path()));
    ++cases;
  }
  EXPECT_GT(cases, 0) << "the oracle has no case for " << cls;
}

std::string numbered(const std::string& prefix, std::size_t index) {
  return prefix + "." + std::to_string(index);
}

std::string argument(const std::string& key) { return "/config/" + key; }

}  // namespace

OracleCase::OracleCase(const std::filesystem::path& file) : name_(file.stem().string()) {
  std::ifstream stream;
  stream.exceptions(std::ios::failbit);
  stream.open(file, std::ios::binary);
  const nlohmann::json header =
      nlohmann::json::parse(read_values<char>(stream, read_values<std::uint64_t>(stream, 1)[0]));
  const std::streampos start = stream.tellg();
  for (const auto& [key, entry] : header.items()) {
    if (key == "__metadata__") continue;
    const Shape shape(entry["shape"].get<std::vector<std::int64_t>>());
    stream.seekg(start + entry["data_offsets"][0].get<std::streamoff>());
    tensors_[key] = read_tensor(stream, entry["dtype"].get<std::string>(), shape);
  }
  const nlohmann::json flat =
      nlohmann::json::parse(header["__metadata__"]["case"].get<std::string>()).flatten();
  for (const auto& [key, value] : flat.items()) {
    if (value.is_string()) texts_[key] = value.get<std::string>();
    if (value.is_number()) numbers_[key] = value.get<double>();
    if (value.is_boolean()) numbers_[key] = value.get<bool>() ? 1 : 0;
  }
}

bool OracleCase::has(const std::string& key) const {
  return numbers_.contains(argument(key)) || numbers_.contains(argument(key) + "/0");
}

std::optional<double> OracleCase::optional(const std::string& key) const {
  const auto found = numbers_.find(argument(key));
  return found != numbers_.end() ? std::optional(found->second) : std::nullopt;
}

double OracleCase::number(const std::string& key, double otherwise) const {
  return optional(key).value_or(otherwise);
}

std::int64_t OracleCase::integer(const std::string& key, std::int64_t otherwise) const {
  return static_cast<std::int64_t>(number(key, static_cast<double>(otherwise)));
}

Size2D OracleCase::size(const std::string& key, std::int64_t otherwise) const {
  const std::int64_t both = integer(key, otherwise);
  return {integer(key + "/0", both), integer(key + "/1", both)};
}

std::string OracleCase::text(const std::string& key, const std::string& otherwise) const {
  const auto found = texts_.find(argument(key));
  return found != texts_.end() ? found->second : otherwise;
}

void OracleCase::expect(const std::string& name, const Tensor& actual) const {
  SCOPED_TRACE(name_ + ": " + name);
  expect_close(actual, (*this)[name], 1e-4);
}

bool OracleCase::call_flag(const std::string& key) const {
  const auto found = numbers_.find("/call/" + key);
  return found != numbers_.end() && found->second != 0;
}

void OracleCase::expect_layer(const Layer& layer) const {
  expect_layer(layer,
               [&](const Tensors& inputs, const Context& ctx) { return layer(inputs, ctx); });
}

void OracleCase::expect_layer(const LayerBase& layer, const LayerCall& call) const {
  SCOPED_TRACE(name_);
  std::vector<Tensor> given;
  while (has_tensor(numbered("input", given.size()))) {
    given.push_back((*this)[numbered("input", given.size())]);
  }
  std::vector<Tensor> inputs = given;
  if (has_tensor("mask")) inputs[0] = with_mask(inputs[0], (*this)["mask"]);
  call(inputs, Context().with_training(false));  // To build it.
  const std::vector<Variable> weights = layer.variables();
  const auto key = [&](const char* prefix, std::size_t i) {
    return numbered(prefix, i) + "." + weights[i].name();
  };
  for (std::size_t i = 0; i < weights.size(); ++i) {
    ASSERT_TRUE(has_tensor(key("weight", i))) << key("weight", i);
    weights[i].assign((*this)[key("weight", i)]);
  }

  const Tensors outputs = call(inputs, Context().with_training(call_flag("training")));
  EXPECT_FALSE(has_tensor(numbered("output", outputs.count())));
  Tensor loss(0.0F);
  for (std::size_t i = 0; i < outputs.count(); ++i) {
    expect(numbered("output", i), outputs[i]);
    loss += sum(without_mask(outputs[i]) * (*this)[numbered("output_grad", i)]);
  }
  if (has_tensor("input_grad.0")) {
    const Tensors gradients = grad(loss, given);
    for (std::size_t i = 0; i < given.size(); ++i) expect(numbered("input_grad", i), gradients[i]);
  }
  if (!layer.trainable_variables().empty()) {
    const Gradients gradients = grad(loss, layer.trainable_variables());
    for (std::size_t i = 0; i < weights.size(); ++i) {
      ASSERT_EQ(weights[i].trainable(), has_tensor(key("weight_grad", i))) << key("weight", i);
      if (weights[i].trainable()) expect(key("weight_grad", i), gradients[weights[i]]);
    }
  }
  end_step();
  for (std::size_t i = 0; i < weights.size(); ++i) {
    if (has_tensor(key("weight_after", i))) expect(key("weight_after", i), weights[i]);
  }
}

History OracleCase::expect_run(const Model& model, bool compares_logs) const {
  const Tensor& x = (*this)["x"];
  expect("predict_before", model.predict(x));
  const WarningActionScope short_run("batch-norm-lag");
  History history = model.fit(
      x, (*this)["y"],
      {.batch_size = 16, .epochs = 3, .verbose = 0, .validation_split = 0.2, .shuffle = false});
  if (compares_logs) {
    expect("loss", Tensor(history["loss"], {3}));
    expect("val_loss", Tensor(history["val_loss"], {3}));
  }
  const std::vector<Variable> weights = model.variables();
  for (std::size_t i = 0; i < weights.size(); ++i) {
    expect("weight_after." + std::to_string(i) + "." + weights[i].name(), weights[i]);
  }
  expect("predict_after", model.predict(x));
  return history;
}

void OracleTest::for_each_case(const std::string& folder, const std::string& cls,
                               const std::function<void(const OracleCase&)>& check) {
  for_each_file(shared() / "oracle" / folder, cls, check);
}

void OracleTest::for_each_wider_case(const std::string& folder, const std::string& cls,
                                     const std::function<void(const OracleCase&)>& check) {
  for_each_file(shared() / "oracle-wider" / folder, cls, check);
}

}  // namespace candor::test
