#pragma once

#include <candor/candor.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <functional>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "base/paths.h"

// Each test starts from seed 0, and fails if it causes a warning that it does not capture.

namespace candor::test {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

inline const Context training = Context().with_training(true);
inline const Context inference = Context().with_training(false);

/// As a matcher: whether some of a text matches an ECMAScript pattern. On Windows, GoogleTest's own
/// lack most of that.
testing::Matcher<std::string> has_pattern(const std::string& pattern);

/// Logical devices of the kind that the tests are running on. GPUs take them in turn.
std::vector<std::string> devices_under_test(int count);

/// Expects each element within `tolerance` x (1 + |expected|). NaN matches NaN.
void expect_close(const Tensor& actual, const Tensor& expected, double tolerance = 1e-5,
                  Location where = Location::current());
void expect_values(const Tensor& actual, const std::vector<double>& expected,
                   double tolerance = 1e-6, Location where = Location::current());

/// Every diagnostic that `action` throws. Fails the test if it throws none.
std::vector<Diagnostic> errors_of(const std::function<void()>& action);

/// Expects one error with this code, whose text has all the `facts`, and which points into the
/// caller's file.
void expect_error(const std::string& code, const std::vector<std::string>& facts,
                  const std::function<void()>& action, Location where = Location::current());

std::vector<Diagnostic> warnings_of(const std::function<void()>& action);

/// Silences a code, or makes it fatal, until the end of the block.
class WarningActionScope {
 public:
  explicit WarningActionScope(std::string code, WarningAction action = WarningAction::silence)
      : code_(std::move(code)) {
    set_warning_action(code_, action);
  }
  WarningActionScope(const WarningActionScope&) = delete;
  WarningActionScope& operator=(const WarningActionScope&) = delete;
  ~WarningActionScope() { set_warning_action(code_, WarningAction::report); }

 private:
  std::string code_;
};

/// What `action` writes to std::cout.
std::string output_of(const std::function<void()>& action);

/// All of a layer's weights, end to end.
std::vector<float> flat_weights(const LayerBase& layer);

/// Test inputs, from a generator that has nothing to do with Candor's.
class Dice {
 public:
  explicit Dice(unsigned seed) : engine_(seed) {}

  int between(int low, int high) { return low + static_cast<int>(engine_() % (high - low + 1)); }
  bool flip() { return between(0, 1) == 1; }

  /// Sizes from 1 to 4 and, now and then, 0.
  Shape shape(int least_rank = 0, int most_rank = 4);
  /// Values from -1 to 1.
  Tensor tensor(const Shape& shape);
  /// Values at least 0.05 from each other and 0.025 from 0, to keep clear of kinks and ties.
  Tensor spread(const Shape& shape);
  Tensor labels(const Shape& shape, int classes);

 private:
  std::mt19937 engine_;
};

/// Converts to the strings that Candor takes, as on Windows a plain path does not.
struct Path : std::filesystem::path {
  Path() = default;
  Path(std::filesystem::path plain) : path(std::move(plain)) {}

  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): elsewhere it does the same.
  operator std::string() const { return detail::text_of(*this); }
  friend Path operator/(const Path& folder, const auto& name) { return path(folder) /= name; }
};

/// A folder that lasts as long as this object.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const Path& path() const { return path_; }
  Path write(const std::string& name, const std::string& bytes) const;

 private:
  Path path_;
};

/// The base of tests that need the shared folder, at CANDOR_SHARED. Without it they are skipped.
class SharedTest : public ::testing::Test {
 protected:
  void SetUp() override;
  static Path shared();
};

}  // namespace candor::test
