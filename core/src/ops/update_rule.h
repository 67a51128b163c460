#pragma once

#include <functional>
#include <vector>

#include "candor/variable.h"
#include "graph/node.h"

namespace candor::detail {

/// An element-wise change to some variables of one shape, written in ordinary ops. It is traced
/// once, and then runs as a single in-place pass for each use.
class UpdateRule {
 public:
  /// Returns the new value of each of `state`.
  using Definition = std::function<Tensors(const Tensors& state, const Tensors& arguments)>;

  UpdateRule(std::size_t states, std::size_t arguments, Definition definition);

  /// Adds a use to the thread's step. Each argument is float32, and is a scalar or has the state's
  /// shape. Nothing is written unless the bool `gate` holds.
  void stage(std::vector<Variable> state, std::span<const Tensor> arguments,
             const Tensor& gate) const;

 private:
  Definition definition_;
  FormulaPtr formula_;
  std::vector<NodePtr> constants_;  ///< The formula's last arguments.
};

}  // namespace candor::detail
