#pragma once

#include <memory>
#include <string>
#include <vector>

#include "candor/tensor.h"
#include "candor/variable.h"

namespace candor::detail {

/// The work that a thread has recorded and not yet committed. Every thread has an implicit step;
/// making a Step opens one inside it, whose end leaves the outer one's tensors alone.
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

  /// Forgets the assignment staged for one variable.
  void unstage(const Variable& variable);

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

  struct Update {
    std::vector<Variable> state;
    std::shared_ptr<Node> node;
  };
  class Ending;

  /// Commits the staged assignments alone.
  void flush();

  Step* outer_ = nullptr;
  std::vector<std::weak_ptr<Node>> recorded_;
  std::vector<Variable> assigned_;
  std::vector<Update> updates_;
};

}  // namespace candor::detail
