#include "runtime/step.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/report.h"
#include "candor/step.h"
#include "runtime/evaluate.h"
#include "runtime/gpu.h"
#include "runtime/record.h"
#include "runtime/replica.h"
#include "runtime/tensor_data.h"
#include "runtime/update_rule.h"
#include "runtime/workspace.h"

namespace candor::detail {
namespace {

constexpr Primitive assignment{Op::view};

/// Inside another step, whoever opened that one is the owner.
void roll_back_own_step() {
  if (thread_state.step == &workspace().own_step) thread_state.step->abandon();
}

}  // namespace

Step::Step() : outer_(&current()) {
  // Computed once here, and not again by every plan that reads them. A replica leaves that to its
  // step's end, as it might have to wait for the others.
  Tensors staged;
  for (const Assignment& entry : outer_->assigned_) {
    const NodePtr& value = entry.staging->value;
    if (value != nullptr && mirrored_replica() == nullptr) staged.push_back(tensor_of(value));
  }
  try {
    materialize(staged);
  } catch (const Error&) {
    outer_->abandon();  // That step could never commit, and is no reason for this one not to.
  }
  if (outer_->has_many_dead_nodes()) outer_->sweep();
  thread_state.step = this;
}

Step::~Step() {
  abandon();
  if (outer_ != nullptr) thread_state.step = outer_;
}

Step& Step::current() {
  if (thread_state.step == nullptr) thread_state.step = &workspace().own_step;
  return *thread_state.step;
}

void Step::track(const NodePtr& node) {
  if (node->symbolic) return track_symbolic(*node);
  // A program that never ends a step must not grow.
  if (recorded_.size() == recorded_.capacity() || has_many_dead_nodes()) sweep();
  recorded_.push_back(node);
}

void Step::sweep() {
  std::erase_if(recorded_, [](const std::weak_ptr<Node>& entry) { return entry.expired(); });
  if (recorded_.capacity() > 4 * recorded_.size() + 65'536) recorded_.shrink_to_fit();
  recorded_.reserve(std::max<std::size_t>(128, 2 * recorded_.size()));
  freed_at_sweep_ = thread_state.nodes_freed;
}

void Step::track_symbolic(const Node& node) {
  constexpr std::size_t most_uses = 50'000;
  const auto is_open_ended = [](const NodePtr& x) {
    return std::ranges::any_of(x->shape, is_free);
  };
  if (outer_ == nullptr || std::ranges::none_of(node.inputs, is_open_ended)) return;
  if (++open_uses_ < most_uses) return;
  fail({.code = "needs-a-layer",
        .message = "this looks like a loop over an axis that is open, and so has no size yet",
        .fix = "give that axis a fixed size in the Input, or leave the Input out: a Module, or a "
               "Sequential without one, takes any size"});
}

void Step::stage(const Variable& variable, const Tensor& value) {
  if (node_of(value)->symbolic) return;
  VariableState& state = state_of(variable);
  VariableState::Staging& staging = state.staging();
  if (staging.updated_by != nullptr) staging.updated_by->unfuse(staging.update);
  if (calls_ > 0) changes_.push_back({variable, &staging, staging.value, staging.assigned_by});
  if (outer_ == nullptr) thread_state.roll_back = roll_back_own_step;
  if (staging.assigned_by != this) {
    assigned_.push_back(
        {variable, &staging, staging.value, std::exchange(staging.assigned_by, this)});
  }
  staging.value = node_of(record(assignment, nodes_of(value), state.shape, state.dtype));
  staging.value->variable = state.tag;
}

void Step::stage(Update update) {
  for (const Variable& variable : update.state) {
    VariableState::Staging& staging = state_of(variable).staging();
    if (staging.updated_by != nullptr) staging.updated_by->unfuse(staging.update);
  }
  const bool by_rows = update.by_rows;
  // Rows are written in place on the host, so a GPU makes a new table.
  bool in_place = optimizing() && (by_rows ? !current_gpu() : update.rule->is_elementwise());
  updates_.push_back(std::move(update));
  for (const Variable& variable : updates_.back().state) {
    updated_.push_back(&state_of(variable).staging());
    if (by_rows && updated_.back()->value != nullptr) in_place = false;
    updated_.back()->updated_by = this;
    updated_.back()->update = updates_.size() - 1;
  }
  if (!in_place) unfuse(updates_.size() - 1);
}

void Step::unfuse(std::size_t update) {
  const PooledVector<Variable>& state = updates_[update].state;
  const std::shared_ptr<const UpdateRule> rule = std::move(updates_[update].rule);
  for (const Variable& variable : state) state_of(variable).staging().updated_by = nullptr;
  const PooledVector<Tensor> arguments = std::move(updates_[update].arguments);
  const Tensors results = rule->unfused(std::vector<Tensor>(state.begin(), state.end()),
                                        std::vector(arguments.begin(), arguments.end()));
  for (std::size_t i = 0; i < state.size(); ++i) stage(state[i], results[i]);
}

std::vector<Variable> Step::assigned_weights() const {
  std::vector<Variable> weights;
  for (const Assignment& entry : assigned_) {
    if (state_of(entry.variable).trainable) weights.push_back(entry.variable);
  }
  return weights;
}

void Step::on_commit(const void* owner, std::function<void()> action) {
  actions_.push_back({owner, std::move(action)});
}

std::size_t Step::actions_of(const void* owner) const {
  return std::ranges::count(actions_, owner, &Action::owner);
}

void Step::abandon() {
  for (VariableState::Staging* staging : updated_) staging->updated_by = nullptr;
  for (Assignment& entry : std::views::reverse(assigned_)) {
    if (entry.staging->assigned_by != this) continue;  // Committed, or assigned to since.
    *entry.staging = {std::move(entry.outer_value), entry.outer_step};
  }
  for (const std::shared_ptr<ForwardPass>& pass : passes_) {
    if (pass->step == this) pass->step = nullptr;
  }
  if (outer_ == nullptr) thread_state.roll_back = nullptr;
  changes_.clear();
  statistics_.clear();
  passes_.clear();
  passes_at_shortening_ = 0;
  updated_.clear();
  assigned_.clear();
  updates_.clear();
  conditions_.clear();
  claims_.clear();
  actions_.clear();
  readers_.clear();
  has_remarks = false;
  has_used_added_losses = false;
  loss_adders.clear();
}

void Step::refuse(const Tensor& loss) {
  abandon();
  if (outcome_ == nullptr) return;
  // The step began with the forward pass. What came before that was no part of it.
  std::uint64_t first = next_serial();
  const Walk walk = walk_from(loss.defined() ? nodes_of(loss) : nodes_of(), all_inputs);
  for (int i = 0; i < walk.size(); ++i) {
    if (!walk.inputs(i).empty()) first = std::min(first, walk[i]->serial);
  }
  settle({true, first});
}

std::shared_ptr<const Outcome> Step::outcome() {
  if (outcome_ == nullptr) outcome_ = std::make_shared<Outcome>();
  return outcome_;
}

void Step::settle(Outcome outcome) {
  if (outcome_ != nullptr) *std::exchange(outcome_, nullptr) = outcome;
}

}  // namespace candor::detail

void candor::end_step(Location where) {
  const detail::EntryScope scope("end_step", where);
  if (detail::thread_state.replica != nullptr) return;
  if (const std::optional<Error> fault = detail::Step::current().end()) throw Error(*fault);
}
