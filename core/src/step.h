#pragma once

#include <memory>
#include <string>
#include <vector>

#include "candor/tensor.h"
#include "candor/variable.h"

namespace candor::detail {

/// The work that a thread has recorded and not yet committed. Every thread has an implicit step;
/// making a Step opens one inside it, which sees the outer one's assignments, but neither commits
/// them nor touches its tensors.
class Step {
 public:
  Step();
  Step(const Step&) = delete;
  Step& operator=(const Step&) = delete;
  ~Step();

  static Step& current();

  /// Notes a node, to be computed when the step ends if something still holds it then.
  void track(const std::shared_ptr<Node>& node);

  /// Assigns when the step ends. Until then, reads of the variable see `value`.
  void stage(const Variable& variable, const Tensor& value);

  /// Stages an Op::update node, which gives all of `state` new values, in place where it can.
  void stage_update(std::vector<Variable> state, const Tensor& update);

  /// Computes the tensors that are held, drops their history and commits the assignments. If `gate`
  /// is a bool that turns out false, it changes nothing and returns false.
  bool end(const Tensor& gate = {});

  /// Forgets the staged assignments.
  void abandon();

 private:
  struct Implicit {};
  explicit Step(Implicit /*tag*/) {}

  struct Assignment {
    Variable variable;
    std::shared_ptr<Node> outer_value;  ///< What an outer step had staged, to go back to.
    const Step* outer_step;
  };
  struct Update {
    std::vector<Variable> state;
    std::shared_ptr<Node> node;
  };
  class Ending;

  Step* outer_ = nullptr;
  std::vector<std::weak_ptr<Node>> recorded_;
  std::vector<Assignment> assigned_;
  std::vector<Update> updates_;
};

}  // namespace candor::detail
