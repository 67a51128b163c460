#pragma once

#include <memory>
#include <string>

#include "candor/variable.h"
#include "graph/node.h"

namespace candor::detail {

class Step;

struct VariableState {
  std::string name;
  std::shared_ptr<const Origin> owner;  ///< The layer that made it, if one did.
  std::shared_ptr<const VariableTag> tag;
  Shape shape;
  DType dtype = DType::float32;
  bool trainable = true;

  NodePtr committed;  ///< A leaf.
  NodePtr staged;     ///< An assignment that waits for its step to end, or null.

  const Step* staged_by = nullptr;

  /// Makes `value` the committed one, in place of any that is staged.
  void hold(BufferPtr value);
};

struct VariableAccess {
  static const std::shared_ptr<VariableState>& state(const Variable& variable) {
    return variable.state_;
  }
  static Variable wrap(std::shared_ptr<VariableState> state) {
    Variable variable;
    variable.state_ = std::move(state);
    return variable;
  }
};

/// Fails if the variable is undefined.
VariableState& state_of(const Variable& variable);

}  // namespace candor::detail
