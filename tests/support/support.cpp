#include "support/support.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <regex>
#include <sstream>

namespace candor::test {

std::vector<std::string> devices_under_test(int count) {
  if (current_device() == "cpu:0") return cpu_devices(count);
  const std::vector<std::string> gpus = gpu_devices();
  std::vector<std::string> names(count);
  for (std::size_t i = 0; i < names.size(); ++i) {
    names[i] = split_gpu(gpus[i % gpus.size()], count)[i / gpus.size()];
  }
  return names;
}

void expect_values(const Tensor& actual, const std::vector<double>& expected, double tolerance,
                   Location where) {
  const ::testing::ScopedTrace trace(where.file, where.line, "compared here");
  const std::vector<double> values = actual.to_vector<double>();
  ASSERT_EQ(values.size(), expected.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (values[i] == expected[i] || (std::isnan(values[i]) && std::isnan(expected[i]))) continue;
    ASSERT_TRUE(std::isfinite(expected[i]))
        << "element " << i << " is " << values[i] << ", not " << expected[i];
    ASSERT_NEAR(values[i], expected[i], tolerance * (1 + std::abs(expected[i])))
        << "at element " << i << " of " << actual.shape();
  }
}

void expect_close(const Tensor& actual, const Tensor& expected, double tolerance, Location where) {
  ASSERT_EQ(actual.shape(), expected.shape()) << "at line " << where.line;
  expect_values(actual, expected.to_vector<double>(), tolerance, where);
}

std::vector<Diagnostic> errors_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.diagnostics();
  }
  ADD_FAILURE() << "no candor::Error was thrown";
  return {};
}

void expect_error(const std::string& code, const std::vector<std::string>& facts,
                  const std::function<void()>& action, Location where) {
  const ::testing::ScopedTrace trace(where.file, where.line, "expected " + code);
  const std::vector<Diagnostic> errors = errors_of(action);
  ASSERT_FALSE(errors.empty());
  const std::string text = to_string(errors.front());
  EXPECT_EQ(errors.size(), 1) << text << '\n' << to_string(errors.back());
  EXPECT_EQ(errors.front().code, code) << text;
  for (const std::string& fact : facts) EXPECT_THAT(text, HasSubstr(fact));
  EXPECT_STREQ(errors.front().where.file, where.file) << text;
  EXPECT_FALSE(errors.front().fix.empty()) << text;
}

std::vector<Diagnostic> warnings_of(const std::function<void()>& action) {
  std::vector<Diagnostic> heard;
  const DiagnosticSink outer =
      set_diagnostic_sink([&](const Diagnostic& d) { heard.push_back(d); });
  EXPECT_NO_THROW(action());
  set_diagnostic_sink(outer);
  return heard;
}

std::string output_of(const std::function<void()>& action) {
  const std::ostringstream text;
  std::streambuf* outer = std::cout.rdbuf(text.rdbuf());
  EXPECT_NO_THROW(action());
  std::cout.rdbuf(outer);
  return text.str();
}

std::vector<float> flat_weights(const LayerBase& layer) {
  std::vector<float> all;
  for (const Tensor& weight : layer.get_weights()) {
    std::ranges::copy(weight.to_vector(), std::back_inserter(all));
  }
  return all;
}

Shape Dice::shape(int least_rank, int most_rank) {
  std::vector<std::int64_t> sizes(between(least_rank, most_rank));
  for (std::int64_t& size : sizes) size = between(0, 11) == 0 ? 0 : between(1, 4);
  return Shape(sizes);
}

Tensor Dice::tensor(const Shape& shape) {
  std::vector<double> values(shape.elements());
  for (double& value : values) value = between(-10'000, 10'000) / 10'000.0;
  return {values, shape};
}

Tensor Dice::spread(const Shape& shape) {
  std::vector<double> values(shape.elements());
  const auto count = static_cast<int>(values.size());
  const int lowest = -count / 2;
  for (int i = 0; i < count; ++i) {
    values[i] = 0.05 * (lowest + i + 0.5);
    std::swap(values[i], values[between(0, i)]);
  }
  return {values, shape};
}

Tensor Dice::labels(const Shape& shape, int classes) {
  std::vector<int> values(shape.elements());
  for (int& value : values) value = between(0, classes - 1);
  return {values, shape};
}

testing::Matcher<std::string> has_pattern(const std::string& pattern) {
  const auto search = [=](const std::string& text) {
    return std::regex_search(text, std::regex(pattern));
  };
  return testing::ResultOf("a search for " + pattern, search, true);
}

TemporaryFolder::TemporaryFolder() {
  std::random_device draw;
  do {
    path_ = std::filesystem::temp_directory_path() / ("candor-test-" + std::to_string(draw()));
  } while (!create_directory(path_));
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  remove_all(path_, ignored);
}

Path TemporaryFolder::write(const std::string& name, const std::string& bytes) const {
  Path file = path_ / name;
  create_directories(file.parent_path());
  std::ofstream(file, std::ios::binary) << bytes;
  return file;
}

Path SharedTest::shared() {
  const char* setting = std::getenv("CANDOR_SHARED");
  return {setting != nullptr && *setting != '\0' ? setting : CANDOR_DEFAULT_SHARED};
}

void SharedTest::SetUp() {
  if (!exists(shared() / "oracle")) {
    GTEST_SKIP() << "there is no " << shared() << "; set CANDOR_SHARED";
  }
}

}  // namespace candor::test
