#pragma once

#include <functional>
#include <string>
#include <type_traits>

#include "candor/random.h"
#include "candor/tensor.h"

namespace candor {

/// Makes a weight's first value: one of the classes below, its name in snake case, or any function
/// from a Shape to a Tensor.
class Initializer {
 public:
  Initializer(const char* name, Location where = Location::current());
  Initializer(const std::string& name, Location where = Location::current())
      : Initializer(name.c_str(), where) {}

  template <class Function>
    requires(!std::is_base_of_v<Initializer, Function> &&
             std::is_invocable_r_v<Tensor, Function, const Shape&>)
  Initializer(Function function) : function_(std::move(function)) {}

  Tensor operator()(const Shape& shape) const { return function_(shape); }

 private:
  std::function<Tensor(const Shape&)> function_;
};

/// 0 everywhere.
struct Zeros : Initializer {
  Zeros();
};
/// 1 everywhere.
struct Ones : Initializer {
  Ones();
};
/// `value` everywhere.
struct Constant : Initializer {
  explicit Constant(double value);
};

/// Drawn evenly from minval up to maxval.
struct RandomUniform : Initializer {
  explicit RandomUniform(const UniformOptions& options = {.minval = -0.05, .maxval = 0.05});
};
/// Drawn from a normal distribution.
struct RandomNormal : Initializer {
  explicit RandomNormal(const NormalOptions& options = {.stddev = 0.05});
};

/// Without the values more than two deviations from the mean.
struct TruncatedNormal : Initializer {
  explicit TruncatedNormal(const NormalOptions& options = {.stddev = 0.05});
};

/// How many inputs an output has, how many outputs an input has, or the mean of the two.
enum class FanMode { fan_in, fan_out, fan_avg };
enum class WeightDistribution { truncated_normal, untruncated_normal, uniform };

struct VarianceScalingOptions {
  double scale = 1;
  FanMode mode = FanMode::fan_in;
  WeightDistribution distribution = WeightDistribution::truncated_normal;
  Seed seed{};
};

/// A mean of 0 and a variance of scale / fan. The next six are cases of it.
struct VarianceScaling : Initializer {
  explicit VarianceScaling(const VarianceScalingOptions& options = {},
                           Location where = Location::current());
};

/// A variance of 2 / (fan_in + fan_out). The normal forms are truncated at two deviations.
struct GlorotUniform : Initializer {
  explicit GlorotUniform(Seed seed = {});
};
/// A truncated normal with a variance of 2 / (fan_in + fan_out).
struct GlorotNormal : Initializer {
  explicit GlorotNormal(Seed seed = {});
};

/// A variance of 2 / fan_in, which suits ReLU.
struct HeUniform : Initializer {
  explicit HeUniform(Seed seed = {});
};
/// A truncated normal with a variance of 2 / fan_in.
struct HeNormal : Initializer {
  explicit HeNormal(Seed seed = {});
};

/// A variance of 1 / fan_in, which suits "selu".
struct LecunUniform : Initializer {
  explicit LecunUniform(Seed seed = {});
};
/// A truncated normal with a variance of 1 / fan_in.
struct LecunNormal : Initializer {
  explicit LecunNormal(Seed seed = {});
};

/// A matrix with `gain` on its diagonal, and zeros elsewhere. Its name is "identity".
struct IdentityInitializer : Initializer {
  explicit IdentityInitializer(double gain = 1);
};

/// A random matrix whose rows, or columns if there are fewer, are orthogonal and `gain` long. All
/// axes but the last count as its rows.
struct Orthogonal : Initializer {
  explicit Orthogonal(double gain = 1, Seed seed = {});
};

}  // namespace candor
