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

std::string argument(const std::string& key) { return "/config/" + key; }

}  // namespace

OracleCase::OracleCase(const std::filesystem::path& file) : name_(file.stem()) {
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
    tensors_[key] = entry["dtype"] == "I32"
                        ? Tensor(read_values<std::int32_t>(stream, shape.elements()), shape)
                        : Tensor(read_values<float>(stream, shape.elements()), shape);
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

void OracleCase::expect_run(const Model& model) const {
  const Tensor& x = (*this)["x"];
  expect("predict_before", model.predict(x));
  const WarningActionScope short_run("batch-norm-lag");
  const History history = model.fit(
      x, (*this)["y"],
      {.batch_size = 16, .epochs = 3, .verbose = 0, .validation_split = 0.2, .shuffle = false});
  expect("loss", Tensor(history["loss"], {3}));
  expect("val_loss", Tensor(history["val_loss"], {3}));
  const std::vector<Variable> weights = model.variables();
  for (std::size_t i = 0; i < weights.size(); ++i) {
    expect("weight_after." + std::to_string(i) + "." + weights[i].name(), weights[i]);
  }
  expect("predict_after", model.predict(x));
}

void OracleTest::for_each_case(const std::string& folder, const std::string& cls,
                               const std::function<void(const OracleCase&)>& check) {
  int cases = 0;
  for (const auto& file : std::filesystem::directory_iterator(shared() / "oracle" / folder)) {
    if (!file.path().filename().string().starts_with(cls + "-")) continue;
    check(OracleCase(file.path()));
    ++cases;
  }
  EXPECT_GT(cases, 0) << "the oracle has no case for " << cls;
}

}  // namespace candor::test
