#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "candor/variable.h"
#include "graph/node.h"
#include "graph/walk.h"

namespace candor::detail {

/// A change to some variables, written in ordinary ops. If it is element-wise, it is traced once,
/// and then runs as a single in-place pass for each use.
class UpdateRule {
 public:
  /// Returns the new value of each of `state`.
  using Definition = std::function<Tensors(const Tensors& state, const Tensors& arguments)>;

  /// One that is not traced.
  explicit UpdateRule(Definition definition) : definition_(std::move(definition)) {}
  /// Traced for uses with these shapes. The state is float32 or float64. Each argument has the same
  /// dtype, and is a scalar or has the shape of the first state.
  UpdateRule(Definition definition, std::span<const Variable> state,
             std::span<const Tensor> arguments);

  bool is_elementwise() const { return trace_ != nullptr; }
  /// If both compute the same, takes up the other's trace, so that plans and GPUs see one formula.
  bool share_trace(const UpdateRule& other);

  /// An Op::update node, which writes nothing unless the bool `gate` holds.
  Tensor fused(Nodes state, std::span<const Tensor> arguments, const Tensor& gate) const;
  /// The same results, from ordinary ops.
  Tensors unfused(const Tensors& state, const Tensors& arguments) const {
    return definition_(state, arguments);
  }

  /// The numbers in the trace, which tell one setting of an optimizer from another.
  std::vector<double> constants() const;

 private:
  struct Trace {
    FormulaPtr formula;
    std::vector<std::size_t> used;  ///< The arguments that it reads, which follow the state.
    Nodes constants;                ///< The formula's last arguments.
  };

  static Trace trace(const Tensors& state, const Tensors& arguments, const Walk& walk);

  Definition definition_;
  std::shared_ptr<const Trace> trace_;
};

}  // namespace candor::detail
