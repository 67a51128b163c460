#include "step.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "candor/step.h"
#include "graph/lineage.h"
#include "plan/evaluate.h"
#include "tensor_data.h"
#include "variable_state.h"

namespace candor::detail {
namespace {

constinit thread_local Step* innermost = nullptr;

constexpr Primitive assignment{Op::view};

}  // namespace

/// One run of Step::end.
class Step::Ending {
 public:
  Ending(Step& step, const Tensor& gate) : step_(step), gate_(TensorAccess::node(gate)) {
    live_.reserve(step.recorded_.size());
    for (const std::weak_ptr<Node>& entry : step.recorded_) {
      if (NodePtr node = entry.lock()) live_.push_back(std::move(node));
    }
    step.recorded_.clear();
  }
  Ending(const Ending&) = delete;
  Ending& operator=(const Ending&) = delete;
  ~Ending() { step_.abandon(); }

  bool run() {
    find_held();
    std::vector<NodePtr> roots = held_;
    for (const Assignment& entry : step_.assigned_) roots.push_back(node_of(entry.variable));
    if (gate_ != nullptr) roots.push_back(gate_);
    const std::size_t gate_index = roots.size() - 1;
    for (const Update& update : step_.updates_) roots.push_back(update.node);
    if (roots.empty()) return true;

    std::vector<BufferPtr> values = evaluate(roots, overwritable_);
    if (gate_ != nullptr && *values[gate_index]->data() == std::byte{0}) return false;
    commit(values);
    return true;
  }

 private:
  /// A node is held if it has more owners than the step's own graph and lists account for.
  void find_held() {
    const std::scoped_lock lock(graph_mutex());
    const std::uint64_t visit = next_visit();
    const auto account = [visit](const NodePtr& node, int owners = 1) {
      if (std::exchange(node->visit, visit) != visit) node->index = 0;
      node->index += owners;
    };
    const auto is_held = [](const NodePtr& node) { return node.use_count() > node->index; };

    for (const NodePtr& node : live_) {
      account(node);
      for (const NodePtr& input : node->inputs) account(input);
    }
    if (gate_ != nullptr) account(gate_, 2);  // Ours and the caller's.
    for (const Assignment& entry : step_.assigned_) {
      if (const NodePtr& staged = state_of(entry.variable).staged) account(staged);
    }
    for (const Update& update : step_.updates_) {
      account(update.node);
      for (const Variable& variable : update.state) {
        const VariableState& state = state_of(variable);
        account(state.committed);
        overwritable_.push_back(static_cast<char>(state.staged == nullptr &&
                                                  !is_held(state.committed) &&
                                                  state.committed->value.use_count() == 1));
      }
    }
    for (const NodePtr& node : live_) {
      if (is_held(node)) held_.push_back(node);
    }
  }

  /// `values` follows the order of the roots.
  void commit(std::vector<BufferPtr>& values) {
    std::vector<std::shared_ptr<const void>> history;  // Outlives the lock.
    const std::scoped_lock lock(graph_mutex());
    auto value = values.begin();
    for (const NodePtr& node : held_) {
      if (node->value == nullptr) node->value = std::move(*value);
      ++value;
    }
    history = drop_history(held_);

    const auto replace = [&](VariableState& state) {
      if (state.staged != nullptr || *value != state.committed->value) {
        state.committed->history_dropped = true;  // Whoever holds it has an earlier step's value.
        state.hold(std::move(*value));
      }
      ++value;
    };
    for (const Assignment& entry : step_.assigned_) replace(state_of(entry.variable));
    if (gate_ != nullptr) ++value;
    for (const Update& update : step_.updates_) {
      for (const Variable& variable : update.state) replace(state_of(variable));
    }
  }

  Step& step_;
  NodePtr gate_;
  std::vector<NodePtr> live_;
  std::vector<NodePtr> held_;
  std::vector<char> overwritable_;  ///< For each state variable of each update.
};

Step::Step() : outer_(&current()) {
  // Computed once here, and not again by every plan that reads them.
  Tensors staged;
  for (const Assignment& entry : outer_->assigned_) staged.push_back(entry.variable);
  materialize(staged);
  innermost = this;
}

Step::~Step() {
  abandon();
  innermost = outer_;
}

Step& Step::current() {
  if (innermost == nullptr) {
    thread_local Step implicit{Implicit()};
    innermost = &implicit;
  }
  return *innermost;
}

void Step::track(const NodePtr& node) {
  // A program that never ends a step must not grow: sweep before each reallocation.
  if (recorded_.size() == recorded_.capacity()) {
    std::erase_if(recorded_, [](const std::weak_ptr<Node>& entry) { return entry.expired(); });
    recorded_.reserve(std::max<std::size_t>(128, 2 * recorded_.size()));
  }
  recorded_.push_back(node);
}

void Step::stage(const Variable& variable, const Tensor& value) {
  if (node_of(value)->symbolic) return;
  VariableState& state = state_of(variable);
  if (state.staged_by != this) {
    assigned_.push_back({variable, state.staged, std::exchange(state.staged_by, this)});
  }
  state.staged = node_of(record(assignment, nodes_of(value), state.shape, state.dtype));
  state.staged->variable = state.tag;
}

void Step::stage_update(std::vector<Variable> state, const Tensor& update) {
  updates_.push_back({std::move(state), node_of(update)});
}

bool Step::end(const Tensor& gate) { return Ending(*this, gate).run(); }

void Step::abandon() {
  for (Assignment& entry : std::views::reverse(assigned_)) {
    VariableState& state = *VariableAccess::state(entry.variable);
    if (state.staged_by != this) continue;  // It has been committed, or assigned to since.
    state.staged = std::move(entry.outer_value);
    state.staged_by = entry.outer_step;
  }
  assigned_.clear();
  updates_.clear();
}

}  // namespace candor::detail

void candor::end_step(Location where) {
  const detail::EntryScope scope("end_step", where);
  detail::Step::current().end();
}
