#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "candor/tensor.h"
#include "candor/variable.h"
#include "plan/communicator.h"
#include "runtime/variable_state.h"

namespace candor::detail {

class UpdateRule;

/// What one outermost call of a layer has staged. The call's results carry it, so an optimizer can
/// tell which passes its loss comes from.
struct ForwardPass {
  struct Assignment {
    Variable variable;
    NodePtr value;
    std::weak_ptr<Node> replaced;  ///< What was staged before.
  };

  std::vector<Assignment> assignments;  ///< Emptied when its step ends.
  std::vector<Tensor> statistics;       ///< See Step::observe.
  const Step* step = nullptr;           ///< Null once that has been rolled back.
  bool is_used = false;                 ///< By a loss that is being applied.
};

/// The payload of a mark on a result of an outermost call. Its other inputs are the losses that
/// layers added in that call.
struct AddedLosses {};

/// The losses that were added in the calls that `results` come from, each once.
std::vector<Tensor> added_losses_behind(std::span<const Tensor> results);

/// A layer's call on data, for checks.
struct LoggedCall {
  std::shared_ptr<const Origin> layer;
  Location where;  ///< Unset unless the user's own code made the call.
  bool is_training;
  // The serials of the nodes that it recorded.
  std::uint64_t first;
  std::uint64_t end;
  Nodes results;
  bool is_dropped = false;  ///< Nothing has read or kept its results. The log's owner finds out.

  bool has_recorded(const Node& node) const { return node.serial >= first && node.serial < end; }
};

/// A layer's call on an Input. Nodes do not know their users, so nothing else tells of a branch
/// that leads to no output.
struct SymbolicCall {
  std::shared_ptr<const Origin> layer;
  Location where;
  std::weak_ptr<Node> input;
  std::weak_ptr<Node> result;
};

/// How a step turned out, for those who have to ask later.
struct Outcome {
  bool is_known = false;
  /// If an update was refused, what was recorded from this serial on was part of it.
  std::uint64_t refused_from = UINT64_MAX;
};

/// A transaction: the work that a thread has recorded and not yet committed. Every thread has an
/// implicit step; making a Step opens one inside it, which sees the outer one's assignments, but
/// neither commits them nor touches its tensors.
class Step {
 public:
  /// A use of a rule: see UpdateRule. The first of `state` is the weight.
  struct Update {
    std::shared_ptr<const UpdateRule> rule;  ///< Null once it has been unfused.
    PooledVector<Variable> state;
    PooledVector<Tensor> arguments;
    /// It changes only some rows. The arguments are then the new rows of each state, and last their
    /// int32 places, all recorded in this step and covered by a Condition.
    bool by_rows = false;
  };

  /// What has to be true for the step to commit.
  struct Condition {
    Tensor holds;                  ///< One bool, the same on every replica.
    std::vector<Tensor> evidence;  ///< Not computed, unless `reject` does so.
    /// Called when some condition is false. Fails if it is this one.
    std::function<void(const std::vector<Tensor>& evidence)> reject;
  };

  /// Surrounds a layer's call, whose assignments are undone unless it finishes.
  class Call {
   public:
    /// `training` is the mode that its Context states, if any.
    explicit Call(std::optional<bool> training);
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;
    ~Call();

    /// Returns the results, which carry a ForwardPass if this is an outermost call that staged
    /// something, and AddedLosses if it added any.
    Tensors finish(Tensors results);

   private:
    Tensors with_losses(const Tensors& results);

    Step& step_;
    std::size_t assigned_;
    std::size_t changes_;
    std::size_t statistics_;
    std::size_t losses_;
    bool was_inferring_;
    bool is_finished_ = false;
  };

  struct Implicit {};

  Step();
  explicit Step(Implicit /*tag*/) {}
  Step(const Step&) = delete;
  Step& operator=(const Step&) = delete;
  ~Step();

  static Step& current();

  /// Notes a node, to be computed when the step ends if something still holds it then.
  void track(const std::shared_ptr<Node>& node);

  /// Assigns when the step ends. Until then, reads of the variable see `value`.
  void stage(const Variable& variable, const Tensor& value);

  /// Updates when the step ends, in place where it can. The step needs a Condition too.
  void stage(Update update);
  /// Turns an update into assignments, because its results are wanted before the step ends.
  void unfuse(std::size_t update);

  bool has_updates() const { return !updates_.empty(); }
  bool has_assignments() const { return !assigned_.empty(); }
  /// The trainable variables that have been assigned to.
  std::vector<Variable> assigned_weights() const;

  /// For a layer that is about to assign something made of `statistics`, and must not unless the
  /// bool that this returns holds. If they are not finite, a step that trains on this call is
  /// refused, and any other step warns.
  Tensor observe(std::span<const Tensor> statistics);

  /// For a layer's call: the results of the outermost call will carry `loss`.
  void add_loss(Tensor loss) { losses_.push_back(std::move(loss)); }

  /// Makes the passes that `results` come from part of this step, even if they were rolled back or
  /// ran on another thread. Returns the bools of their statistics, for a Condition.
  std::vector<Tensor> adopt_passes(std::span<const Tensor> results);

  /// After many passes, computes what is staged, so that it no longer keeps all their batches.
  void shorten_assignments();

  void require(Condition condition) { conditions_.push_back(std::move(condition)); }
  /// For the replicas to compare when the step ends.
  void claim(Claim claim) { claims_.push_back(std::move(claim)); }

  /// Calls `action`, which must not fail, once the step has committed.
  void on_commit(const void* owner, std::function<void()> action);
  /// The same for one that reads the tensors that it holds. A Journal puts it off until it settles.
  void on_values(std::function<void()> action) { readers_.push_back(std::move(action)); }
  std::size_t actions_of(const void* owner) const;

  /// Computes the tensors that are held, drops their history and commits the assignments. With a
  /// `communicator` it does so together with the other replicas. If it fails, nothing has changed.
  /// Outside Strategy::run, a held tensor that fails keeps its error and stops nothing else; the
  /// first error that had not been thrown before is returned.
  std::optional<Error> end(Communicator* communicator = nullptr);

  /// Forgets all that is staged.
  void abandon();
  /// The same for an update that has failed, which the Outcome then tells of.
  void refuse(const Tensor& loss);

  std::shared_ptr<const Outcome> outcome();

  /// Whether the innermost running call that states a mode states inference.
  bool is_inferring() const { return is_inferring_; }

  std::vector<LoggedCall>* call_log = nullptr;  ///< Gets each call as it returns.
  std::vector<SymbolicCall> symbolic_calls;
  bool has_remarks = false;  ///< Whether with_remark has been called in it.
  bool has_used_added_losses = false;
  /// The outermost layers whose calls have added losses, each once.
  std::vector<std::shared_ptr<const Origin>> loss_adders;

 private:
  struct Assignment {
    Variable variable;
    VariableState::Staging* staging;    ///< The variable's, for this replica.
    std::shared_ptr<Node> outer_value;  ///< What an outer step had staged, to go back to.
    const Step* outer_step;
  };
  struct Action {
    const void* owner;
    std::function<void()> call;
  };
  class Ending;

  /// Frees the memory of the recorded nodes that are gone, which their weak pointers pin.
  void sweep();
  bool has_many_dead_nodes() const {
    return thread_state.nodes_freed - freed_at_sweep_ > recorded_.size() / 2 + 256;
  }
  void track_symbolic(const Node& node);
  void settle(Outcome outcome);
  static void warn_of_dropped(const Tensor& statistic);

  Step* outer_ = nullptr;
  std::vector<std::weak_ptr<Node>> recorded_;
  std::uint64_t freed_at_sweep_ = thread_state.nodes_freed;
  std::size_t open_uses_ = 0;  ///< Ops that have read a tensor with a free axis.
  std::vector<Assignment> assigned_;
  // For the calls that are running.
  int calls_ = 0;
  bool is_inferring_ = false;
  std::vector<Assignment> changes_;  ///< Every assignment, with what it replaced.
  std::vector<Tensor> statistics_;
  std::vector<Tensor> losses_;

  std::vector<std::shared_ptr<ForwardPass>> passes_;
  std::size_t passes_at_shortening_ = 0;
  std::shared_ptr<Outcome> outcome_;
  std::vector<Update> updates_;
  std::vector<VariableState::Staging*> updated_;  ///< Those of the updates' states.
  std::vector<Condition> conditions_;
  std::vector<Claim> claims_;
  std::vector<Action> actions_;
  std::vector<std::function<void()>> readers_;
};

}  // namespace candor::detail
