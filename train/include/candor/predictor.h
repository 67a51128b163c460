#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "candor/model.h"

namespace candor {

/// A model's inference for inputs of one shape, made ready once, for control loops and servers.
///
///     Predictor policy(model, zeros({1, 17}));
///     std::span<const float> action = policy(observation);  // Any 17 floats in a row.
///
/// A call runs none of the model's own code, and on a CPU allocates nothing until the weights
/// change. It always uses the weights as they are then, so training may go on between calls. It
/// computes on the device and the number of threads that its maker had. One thread may use it at
/// a time, and none may train the model meanwhile. It does not check its inputs for NaN.
class Predictor {
 public:
  /// `example` has a tensor for each input, with the batch's axis. Fails with "not-repeatable" if
  /// the model reads its inputs' values in C++, draws random numbers or changes a state.
  Predictor(const Model& model, const Tensors& example, Location where = Location::current());
  Predictor(Predictor&&) noexcept;
  Predictor& operator=(Predictor&&) noexcept;
  ~Predictor();

  /// Fills the only input, runs, and returns the first output, which the next call overwrites.
  std::span<const float> operator()(std::span<const float> values,
                                    Location where = Location::current());

  // The same in three steps, for several inputs or outputs and for other dtypes. The spans stay
  // valid for as long as the Predictor lives, and inputs keep their values.
  template <class T = float>
  std::span<T> input(std::size_t index = 0, Location where = Location::current()) {
    return as<T>(bytes_of(true, index, dtype_for<T>(), where));
  }
  void run(Location where = Location::current());
  template <class T = float>
  std::span<const T> output(std::size_t index = 0, Location where = Location::current()) const {
    return as<const T>(bytes_of(false, index, dtype_for<T>(), where));
  }
  Shape output_shape(std::size_t index = 0, Location where = Location::current()) const;

 private:
  struct State;

  template <class T>
  static constexpr DType dtype_for() {
    static_assert(sizeof(T) >= 4 || std::is_same_v<T, bool> || std::is_same_v<T, std::uint8_t>,
                  "no input or output is stored as this type");
    if constexpr (sizeof(T) == 8) {
      return std::is_integral_v<T> ? DType::int64 : DType::float64;
    } else {
      return dtype_of<T>;
    }
  }
  template <class T>
  static std::span<T> as(std::span<std::byte> bytes) {
    return {reinterpret_cast<T*>(bytes.data()), bytes.size() / sizeof(T)};
  }
  std::span<std::byte> bytes_of(bool is_input, std::size_t index, DType dtype,
                                Location where) const;
  State& state() const;

  std::unique_ptr<State> state_;
};

}  // namespace candor
