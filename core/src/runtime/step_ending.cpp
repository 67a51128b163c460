#include <algorithm>
#include <cstring>
#include <utility>

#include "backend/math/table_rows.h"
#include "base/report.h"
#include "graph/lineage.h"
#include "runtime/evaluate.h"
#include "runtime/journal.h"
#include "runtime/reading.h"
#include "runtime/record.h"
#include "runtime/replica.h"
#include "runtime/step.h"
#include "runtime/update_rule.h"

namespace candor::detail {
namespace {

bool holds_true(Buffer& flag) { return *flag.data() != std::byte{0}; }

/// The copy that an update overwrites. Outside run, only a variable with one copy is updated.
VariableState::Copy& updated_copy(VariableState& state) {
  VariableState::Copy* own = state.own_copy();
  return own != nullptr ? *own : state.copies.front();
}

}  // namespace

/// One run of Step::end. The roots of its plan are the held nodes that have not failed, the
/// assignments, the gate and the updates, in that order.
class Step::Ending {
 public:
  Ending(Step& step, Communicator* communicator) : step_(step), communicator_(communicator) {}
  Ending(const Ending&) = delete;
  Ending& operator=(const Ending&) = delete;
  ~Ending() { step_.abandon(); }

  std::optional<Error> run() {
    close_passes();
    record_updates();
    if (journal_ != nullptr) keep_old_values();
    find_held();
    essential_.reserve(step_.assigned_.size() + 1 + updates_.size());
    for (const Assignment& entry : step_.assigned_) {
      if (entry.staging->assigned_by != &step_) continue;  // It has been assigned to since.
      essential_.push_back(entry.staging->value);
      assigned_.push_back(&state_of(entry.variable));
    }
    if (gate_ != nullptr) essential_.push_back(gate_);
    essential_.insert(essential_.end(), updates_.begin(), updates_.end());
    try {
      run_plan();
    } catch (const NewFault& fault) {
      if (thread_state.replica != nullptr) throw;
      if (fault.code() != "out-of-memory") new_fault_ = fault;
      run_apart();
    } catch (const Error&) {
      if (thread_state.replica != nullptr) throw;
      run_apart();
    }
    if (ahead_ == nullptr && !gate_is_open()) reject();
    if (ahead_ != nullptr && gate_ != nullptr) {
      ahead_->expect([gate = values_[gate_place_]] { return holds_true(*gate); });
    }
    find_tables();
    commit();
    step_.settle({.is_known = true});
    for (const Action& action : std::exchange(step_.actions_, {})) action.call();
    for (std::function<void()>& reader : std::exchange(step_.readers_, {})) {
      if (ahead_ != nullptr) {
        ahead_->put_off(std::move(reader));
      } else {
        reader();
      }
    }
    return new_fault_;
  }

 private:
  /// Made by a call that no loss of this step comes from.
  struct OptionalAssignment {
    Variable variable;
    std::weak_ptr<Node> value;
    std::weak_ptr<Node> replaced;
  };

  /// New rows for a variable. They count as held, so the plan computes them.
  struct RowWrite {
    VariableState* state;
    NodePtr rows;
    NodePtr places;
    bool is_alone = false;  ///< No tensor stands for the variable's old value.
    BufferPtr table{};      ///< What they are written to.
  };

  void close_passes() {
    for (const std::shared_ptr<ForwardPass>& pass : step_.passes_) {
      if (pass->step != &step_) continue;
      for (const auto& [variable, value, replaced] : std::exchange(pass->assignments, {})) {
        if (!pass->is_used) optional_.push_back({variable, value, replaced});
      }
      std::vector<Tensor> statistics = std::exchange(pass->statistics, {});
      if (pass->is_used || statistics.empty()) continue;
      step_.on_values(
          [unused = std::move(statistics)] { std::ranges::for_each(unused, warn_of_dropped); });
    }
  }

  void run_plan() {
    Nodes roots;
    roots.reserve(held_.size() + essential_.size());
    roots.insert(roots.end(), held_.begin(), held_.end());
    roots.insert(roots.end(), essential_.begin(), essential_.end());
    gate_place_ = held_.size() + assigned_.size();
    if (communicator_ != nullptr) {
      communicator_->meet([&, claims = take_claims()]() mutable {
        values_ = evaluate_jointly(walk_from(roots, inputs_to_compute), overwritable_,
                                   *communicator_, std::move(claims), ahead_);
        if (is_sliced() && gate_is_open()) gather_weights();
      });
    } else if (!roots.empty()) {
      values_ = evaluate(walk_from(roots, inputs_to_compute), overwritable_, ahead_);
    }
  }

  /// Later assignments build on this one, so it becomes the value that it was to replace.
  static void skip_if_it_fails(const OptionalAssignment& staged) {
    const NodePtr node = staged.value.lock();
    if (node == nullptr) return;
    try {
      compute({&node, 1});
    } catch (const Error&) {
      NodePtr old = staged.replaced.lock();
      if (old == nullptr) old = updated_copy(state_of(staged.variable)).committed;
      compute({&old, 1});
      const std::scoped_lock lock(graph_mutex());
      node->value = old->value;
      node->failure = nullptr;
    }
  }

  /// After the plan has failed: reads the held nodes one by one, so that each stands or falls
  /// alone, and then runs the rest.
  void run_apart() {
    std::ranges::for_each(optional_, skip_if_it_fails);
    throw_if_failed(walk_from(essential_, inputs_to_compute));
    live_.clear();
    for (NodePtr& node : std::exchange(held_, {})) {
      try {
        compute({&node, 1});
        held_.push_back(std::move(node));
      } catch (const Error& error) {
        if (!new_fault_ && dynamic_cast<const NewFault*>(&error) != nullptr) new_fault_ = error;
        failed_.emplace_back(std::move(node), std::make_shared<const Error>(error));
      }
    }
    std::ranges::fill(overwritable_, 0);  // A value that has just been read may share their memory.
    run_plan();
  }

  /// Recorded last of all, so that they run after everything that reads the old values.
  void record_updates() {
    PooledVector<Tensor> flags;
    for (const Condition& condition : step_.conditions_) {
      if (std::ranges::count(flags, node_of(condition.holds), node_of) == 0) {
        flags.push_back(condition.holds);
      }
    }
    const Tensor gate = flags.size() > 1 ? all_finite(flags) : flags.empty() ? Tensor() : flags[0];
    gate_ = TensorAccess::node(gate);
    updates_.reserve(step_.updates_.size());
    for (Update& update : step_.updates_) {
      if (update.rule != nullptr && update.by_rows) {
        for (std::size_t i = 0; i < update.state.size(); ++i) {
          row_writes_.push_back({&state_of(update.state[i]), node_of(update.arguments[i]),
                                 node_of(update.arguments.back())});
        }
      }
      if (update.rule == nullptr || update.by_rows) continue;
      Nodes state;
      state.reserve(update.state.size() + update.arguments.size() + 8);  // And the constants.
      for (const Variable& variable : update.state) {
        const NodePtr& staged = state_of(variable).staging().value;
        state.push_back(staged != nullptr ? staged : updated_copy(state_of(variable)).committed);
      }
      const auto arguments = std::move(update.arguments);
      updates_.push_back(node_of(update.rule->fused(std::move(state), arguments, gate)));
    }
  }

  /// Calls `visit(state, is_weight)` for each result of each update, in order.
  template <class Visit>
  void for_each_updated(Visit visit) {
    for (const Update& update : step_.updates_) {
      if (update.rule == nullptr || update.by_rows) continue;
      for (const Variable& variable : update.state) {
        visit(state_of(variable), &variable == &update.state.front());
      }
    }
  }

  /// Which also keeps them from being overwritten.
  void keep_old_values() {
    for (const Assignment& entry : step_.assigned_) journal_->keep(state_of(entry.variable));
    for_each_updated([&](VariableState& state, bool /*is_weight*/) { journal_->keep(state); });
    for (const RowWrite& write : row_writes_) journal_->keep(*write.state);
  }

  /// A node is held if it has more owners than the step's own graph and lists account for.
  void find_held() {
    live_.reserve(step_.recorded_.size());
    overwritable_.reserve(step_.updated_.size());
    for (const std::weak_ptr<Node>& entry : step_.recorded_) {
      if (NodePtr node = entry.lock()) live_.push_back(std::move(node));
    }
    step_.recorded_.clear();
    step_.freed_at_sweep_ = thread_state.nodes_freed;

    const std::scoped_lock lock(graph_mutex());
    const std::uint64_t visit = next_visit();
    const auto account = [visit](const NodePtr& node) {
      if (node == nullptr) return;
      if (std::exchange(node->visit, visit) != visit) node->index = 0;
      ++node->index;
    };
    const auto is_held = [](const NodePtr& node) { return node.use_count() > node->index; };

    for (const NodePtr& node : live_) {
      account(node);
      std::ranges::for_each(node->inputs, account);
    }
    account(gate_);
    std::ranges::for_each(updates_, account);
    for (const Condition& condition : step_.conditions_) {
      account(node_of(condition.holds));
      for (const Tensor& tensor : condition.evidence) account(node_of(tensor));
    }
    for (const Assignment& entry : step_.assigned_) account(entry.staging->value);
    for_each_updated([&](VariableState& state, bool /*is_weight*/) {
      const NodePtr& old = updated_copy(state).committed;
      account(old);
      overwritable_.push_back(static_cast<char>(state.staging().value == nullptr && !is_held(old) &&
                                                old->value.use_count() == 1));
    });
    for (RowWrite& write : row_writes_) {
      const NodePtr& old = updated_copy(*write.state).committed;
      account(old);
      write.is_alone = !is_held(old);
    }
    for (const NodePtr& node : live_) {
      for (const NodePtr& input : std::span(node->inputs).first(inputs_to_compute(*node))) {
        if (input->failure != nullptr && input->value == nullptr) node->failure = input->failure;
      }
      if (!is_held(node) || node->carried<Tuple>() != nullptr) continue;
      if (node->failure != nullptr && node->value == nullptr) {
        failed_.emplace_back(node, node->failure);
      } else {
        held_.push_back(node);
      }
    }
  }

  std::vector<Claim> take_claims() {
    std::vector<Claim> claims{{Claim::Topic::action, "ends its step"}};
    claims.reserve(step_.updates_.size() + step_.claims_.size() + 4);
    for (const Update& update : step_.updates_) {
      const Variable& weight = update.state.front();
      const bool used_again = update.rule == nullptr && optimizing();
      claims.push_back(
          {Claim::Topic::updates,
           "updates '" + weight.path() + (used_again ? "', and then uses its new value" : "'"),
           "made at ", state_of(weight).number, state_of(weight).origin()});
    }
    std::ranges::move(step_.claims_, std::back_inserter(claims));
    return claims;
  }

  bool gate_is_open() const { return gate_ == nullptr || holds_true(*values_[gate_place_]); }

  bool is_sliced() const { return communicator_ != nullptr && updated_slice().count > 1; }

  /// Each replica has updated one slice. The optimizer's slots can stay that way.
  void gather_weights() {
    if (updates_.empty()) return;
    std::vector<Array> weights;
    std::size_t place = gate_place_;
    for_each_updated([&](VariableState& state, bool is_weight) {
      ++place;
      if (is_weight) weights.push_back({values_[place]->data(), state.shape, state.dtype});
    });
    communicator_->all_gather(std::move(weights));
  }

  [[noreturn]] void reject() {
    for (const Condition& condition : std::exchange(step_.conditions_, {})) {
      condition.reject(condition.evidence);
    }
    fail(
        {.code = "internal", .message = "a step was refused, but none of its conditions is false"});
  }

  /// A table whose old value is still wanted is copied, while the step can yet fail.
  void find_tables() {
    for (RowWrite& write : row_writes_) {
      const BufferPtr& old = updated_copy(*write.state).committed->value;
      const bool in_place = write.is_alone && old.use_count() == 1 && !old->is_table();
      write.table = in_place ? old : std::make_shared<Buffer>(old->size());
      if (!in_place) std::memcpy(write.table->data(), old->data(), old->size());
    }
  }

  static void write_rows(const RowWrite& write) {
    write_table_rows({write.table->data(), write.state->shape, write.state->dtype},
                     {write.places->value->data(), write.places->shape, DType::int32},
                     write.rows->value->data());
    write.table->keep_only(nullptr);
    if (write.table != updated_copy(*write.state).committed->value) {
      replace(*write.state, write.table);
    }
  }

  void commit() {
    PooledVector<std::shared_ptr<const void>> history;  // Outlives the lock.
    const std::scoped_lock lock(graph_mutex());
    auto value = values_.begin();
    for (const NodePtr& node : held_) {
      if (node->value == nullptr) node->value = std::move(*value);
      ++value;
    }
    for (auto& [node, error] : failed_) {
      node->failure = std::move(error);
      held_.push_back(std::move(node));
    }
    history = drop_history(held_);

    for (VariableState* state : assigned_) replace(*state, *value++);
    if (gate_ != nullptr) ++value;
    const bool sliced = is_sliced();
    for_each_updated([&](VariableState& state, bool is_weight) {
      VariableState::Copy& copy = updated_copy(state);
      if (*value != copy.committed->value) replace(state, *value);
      copy.sliced = sliced && !is_weight;
      ++value;
    });
    std::ranges::for_each(row_writes_, write_rows);
  }

  static void replace(VariableState& state, const BufferPtr& value) {
    // Whoever holds the old node has an earlier step's value.
    if (VariableState::Copy* copy = state.own_copy()) {
      copy->committed->history_dropped = true;
      state.hold(*copy, value);
      return;
    }
    for (const VariableState::Copy& copy : state.copies) copy.committed->history_dropped = true;
    state.hold(value);
  }

  Step& step_;
  Communicator* communicator_;
  Journal* journal_ = thread_state.replica != nullptr ? thread_state.replica->journal : nullptr;
  Journal* ahead_ = journal_ != nullptr && journal_->runs_ahead() ? journal_ : nullptr;
  NodePtr gate_;
  std::size_t gate_place_ = 0;
  Nodes updates_;
  std::vector<RowWrite> row_writes_;
  PooledVector<VariableState*> assigned_;
  Nodes live_;
  Nodes held_;
  std::vector<std::pair<NodePtr, std::shared_ptr<const Error>>> failed_;  ///< Held too.
  Nodes essential_;  ///< The roots that the step cannot commit without.
  std::vector<OptionalAssignment> optional_;
  std::optional<Error> new_fault_;
  PooledVector<char> overwritable_;  ///< For each state variable of each update.
  std::vector<BufferPtr> values_;
};

std::optional<Error> Step::end(Communicator* communicator) {
  const bool is_empty =
      recorded_.empty() && assigned_.empty() && actions_.empty() && readers_.empty();
  if (communicator == nullptr && is_empty) return std::nullopt;
  return Ending(*this, communicator).run();
}

}  // namespace candor::detail
