#include "candor/variable.h"

#include <atomic>

#include "candor/ops/elementwise.h"
#include "diagnostics/report.h"
#include "step.h"
#include "tensor_data.h"
#include "variable_state.h"

namespace candor {

using namespace detail;

namespace {

std::uint64_t next_variable_id() {
  static std::atomic<std::uint64_t> count = 0;
  return ++count;
}

void check_shape(const Variable& variable, const Tensor& value) {
  if (value.shape() == variable.shape()) return;
  fail({.code = "assign-shape",
        .message = fmt::format("'{}' has shape {}, but the value is {}", variable.path(),
                               variable.shape(), value.shape()),
        .facts = {describe_maker(*node_of(value)) + " made the value"},
        .fix = variable.shape().rank() == 0 ? "reduce the value first, as in mean(x) or sum(x)"
                                            : "give a value of the variable's shape"});
}

}  // namespace

VariableState& detail::state_of(const Variable& variable) {
  if (!variable.defined()) {
    fail({.code = "undefined-variable",
          .message = "this Variable was never given a value",
          .fix = "set it with add_weight in build(), or construct it from a tensor"});
  }
  return *VariableAccess::state(variable);
}

void VariableState::hold(BufferPtr value) {
  committed = make_leaf(shape, dtype, std::move(value));
  committed->variable = tag;
  staged = nullptr;
  staged_by = nullptr;
}

Variable::Variable(const Tensor& initial, VariableOptions options, Location where)
    : state_(std::make_shared<VariableState>()) {
  const OpScope scope("Variable", where);
  state_->name = std::move(options.name);
  state_->tag = std::make_shared<const VariableTag>(VariableTag{next_variable_id(), state_});
  state_->shape = initial.shape();
  state_->dtype = initial.dtype();
  set_trainable(options.trainable);
  state_->hold(node_of(materialize(initial))->value);
}

Tensor Variable::value(Location where) const {
  if (state_ != nullptr) return tensor_of(state_->staged ? state_->staged : state_->committed);
  const OpScope scope("value", where);
  return tensor_of(state_of(*this).committed);
}

const Shape& Variable::shape() const { return state_of(*this).shape; }
DType Variable::dtype() const { return state_of(*this).dtype; }
const std::string& Variable::name() const { return state_of(*this).name; }
bool Variable::trainable() const { return state_of(*this).trainable; }

std::string Variable::path() const {
  const VariableState& state = state_of(*this);
  return state.owner != nullptr ? state.owner->path() + "/" + state.name : state.name;
}

void Variable::set_trainable(bool trainable) const {
  state_of(*this).trainable = trainable && dtype() == DType::float32;
}

void Variable::assign(const Tensor& value, Location where) const {
  const OpScope scope("assign", where);
  check_shape(*this, value);
  if (value.dtype() == DType::float32 && dtype() != DType::float32) {
    fail({.code = "dtype-mismatch",
          .message = fmt::format("'{}' is {}, so a float32 value would lose its fractions", path(),
                                 dtype()),
          .fix = "make the variable from a floating-point value, as in Tensor(0.0), or cast"});
  }
  const Tensor converted = cast(value, dtype());
  if (current_site.in_call) {
    Step::current().stage(*this, converted);
    return;
  }
  state_->hold(node_of(materialize(converted))->value);
}

void Variable::assign_add(const Tensor& delta, Location where) const {
  const OpScope scope("assign_add", where);
  if (delta.rank() != 0) check_shape(*this, delta);
  assign(value() + delta);
}

}  // namespace candor
