#pragma once

#include <functional>
#include <memory>
#include <span>

#include "candor/tensor.h"

namespace candor::detail {

/// A function of some tensors that is recorded and planned once, and then run again and again with
/// no graph. It reads variables as they are at each run. On a CPU a run allocates nothing.
class PreparedRun {
 public:
  /// The inputs start as copies of `example`. Fails if `function` reads a value that depends on
  /// them, assigns to a variable or draws random numbers, as a run would not do that again.
  PreparedRun(const std::function<Tensors(const Tensors&)>& function, const Tensors& example);
  PreparedRun(const PreparedRun&) = delete;
  PreparedRun& operator=(const PreparedRun&) = delete;
  ~PreparedRun();

  /// An input or an output. Its bytes stay where they are.
  struct Slot {
    Shape shape;
    DType dtype;
    std::span<std::byte> bytes;
  };
  std::span<const Slot> inputs() const;
  std::span<const Slot> outputs() const;

  void run();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace candor::detail
