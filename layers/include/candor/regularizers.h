#pragma once

#include <functional>
#include <string>
#include <type_traits>

#include "candor/config.h"
#include "candor/tensor.h"

namespace candor {

/// A penalty on a weight or on a layer's output, which fit adds to the loss: one of the classes
/// below, "l1", "l2", or any function from that tensor to a scalar.
class Regularizer {
 public:
  /// No penalty.
  Regularizer() = default;
  Regularizer(const char* name, Location where = Location::current());
  Regularizer(const std::string& name, Location where = Location::current())
      : Regularizer(name.c_str(), where) {}

  template <class Function>
    requires(!std::is_base_of_v<Regularizer, Function> &&
             std::is_invocable_r_v<Tensor, Function, const Tensor&>)
  Regularizer(Function function) : function_(std::move(function)) {}

  bool defined() const { return function_ != nullptr; }
  Tensor operator()(const Tensor& weight) const {
    return defined() ? function_(weight) : Tensor(0.0);
  }

  Config config() const;

 protected:
  Regularizer(const char* kind, double l1, double l2, Location where);

 private:
  std::function<Tensor(const Tensor&)> function_;
  Config factors_;
};

/// factor * sum(abs(weight))
struct L1 : Regularizer {
  explicit L1(double factor = 0.01, Location where = Location::current());
};

/// factor * sum(square(weight))
struct L2 : Regularizer {
  explicit L2(double factor = 0.01, Location where = Location::current());
};

/// l1 * sum(abs(weight)) + l2 * sum(square(weight))
struct L1L2 : Regularizer {
  L1L2(double l1, double l2, Location where = Location::current());
};

}  // namespace candor
