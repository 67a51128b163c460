#include "runtime/prepared_run.h"

#include <algorithm>

#include "base/report.h"
#include "plan/plan_cache.h"
#include "runtime/evaluate.h"
#include "runtime/gpu.h"
#include "runtime/step.h"
#include "runtime/tensor_data.h"
#include "runtime/threads.h"

namespace candor::detail {
namespace {

Diagnostic not_repeatable(const std::string& what) {
  return {.code = "not-repeatable",
          .message = fmt::format("the model {}, which a Predictor would do only once", what),
          .fix = "call predict, or the model itself, which run your code each time"};
}

bool draws(const Node& node) {
  const auto* attention = std::get_if<AttentionSettings>(&node.attributes);
  return node.op() == Op::random || (attention != nullptr && attention->dropout > 0);
}

/// `first` is the serial of the first node that the function recorded.
void require_repeatable(const Walk& walk, std::uint64_t first) {
  for (int i = 0; i < walk.size(); ++i) {
    const Node& node = *walk[i];
    if (node.serial >= first && draws(node)) {
      fail(not_repeatable("draws random numbers in " + describe_maker(node)));
    }
    if (node.serial < first || !is_input(walk, i) || node.op() == Op::leaf) continue;
    // A read has given it its value for good.
    const Walk behind = walk_from({&walk[i], 1}, all_inputs);
    for (int k = 0; k < behind.size(); ++k) {
      if (behind[k]->variable != nullptr || (behind[k]->serial >= first && draws(*behind[k]))) {
        fail(not_repeatable("reads the result of " + describe_op(node)));
      }
    }
  }
}

/// Null unless the node is a variable's present value, and not an older one that something has
/// kept.
std::shared_ptr<VariableState> variable_behind(const NodePtr& node) {
  auto variable = node->variable != nullptr ? node->variable->state.lock() : nullptr;
  const bool is_present =
      variable != nullptr && (variable->combines_on_read() || variable->combined() == node);
  return is_present ? variable : nullptr;
}

}  // namespace

struct PreparedRun::State {
  /// What a node leaves for an error, since keeping it would keep the weights' old values.
  struct Maker {
    Location where;
    const char* op;
    std::shared_ptr<const Origin> layer;
  };

  explicit State(std::optional<int> gpu) : plans(gpu ? open_gpu(*gpu) : open_cpu()) {}

  void keep(const Walk& walk) {
    for (int i = 0; i < walk.size(); ++i) {
      const Node& node = *walk[i];
      makers.push_back({node.where, node.op_name, node.layer});
      if (!is_input(walk, i)) continue;
      auto variable = variable_behind(walk[i]);
      values.push_back(variable == nullptr ? node.value : nullptr);
      if (variable != nullptr) variables.emplace_back(values.size() - 1, std::move(variable));
    }
    for (const BufferPtr& value : values) addresses.push_back(&value);
  }

  /// Holds the weights for as long as a run takes, so that they can be updated in place between.
  void run_plan() {
    for (const auto& [place, variable] : variables) values[place] = variable->combined()->value;
    const auto let_go = [](State* self) {
      for (const auto& variable : self->variables) self->values[variable.first] = nullptr;
    };
    const std::unique_ptr<State, decltype(let_go)> at_the_end(this);
    try {
      plan->run_again({addresses}, results);
    } catch (LocatedFault& fault) {
      const Maker& maker = makers[fault.source];
      const SiteScope site({.where = maker.where, .op = maker.op, .layer = &maker.layer});
      fail(std::move(fault.diagnostic));
    }
  }

  PlanCache plans;
  Plan* plan = nullptr;
  std::vector<Maker> makers;
  std::vector<BufferPtr> values;  ///< The plan's inputs.
  std::vector<const BufferPtr*> addresses;
  std::vector<std::pair<std::size_t, std::shared_ptr<VariableState>>> variables;
  std::vector<BufferPtr> given;  ///< Behind `inputs`.
  std::vector<BufferPtr> results;
  std::vector<std::vector<std::byte>> shown;  ///< Behind `outputs`.
  std::vector<Slot> inputs;
  std::vector<Slot> outputs;
};

PreparedRun::PreparedRun(const std::function<Tensors(const Tensors&)>& function,
                         const Tensors& example)
    : state_(std::make_unique<State>(current_gpu())) {
  State& s = *state_;
  Step apart;
  // While it is recorded, the inputs have this in place of their values.
  const auto unreadable = std::make_shared<const Error>(
      located(not_repeatable("reads values that come from its inputs")));
  Tensors leaves;
  for (const Tensor& x : example) {
    const std::span<const std::byte> bytes = bytes_of(x);
    const BufferPtr& buffer = s.given.emplace_back(std::make_shared<Buffer>(bytes.size()));
    std::ranges::copy(bytes, buffer->data());
    s.inputs.push_back({x.shape(), x.dtype(), {buffer->data(), buffer->size()}});
    const NodePtr leaf = make_leaf(x.shape(), x.dtype(), buffer);
    leaf->value = nullptr;
    leaf->failure = unreadable;
    leaves.push_back(tensor_of(leaf));
  }
  const std::uint64_t first = next_serial();
  const Tensors results = function(leaves);
  if (apart.has_assignments()) fail(not_repeatable("changes a state, as a stateful layer does"));
  for (std::size_t i = 0; i < leaves.count(); ++i) {
    node_of(leaves[i])->failure = nullptr;
    node_of(leaves[i])->value = s.given[i];
  }
  const Walk walk = walk_from(nodes_in(results), inputs_to_compute);
  require_repeatable(walk, first);
  evaluate(walk);  // Which names whatever is wrong with the example, or with the device.
  s.plan = &s.plans.find(walk, {threads_for_plan(), optimizing(), product_precision(), Slice()});
  s.keep(walk);
  for (const Tensor& y : results) {
    s.outputs.push_back({y.shape(), y.dtype(), s.shown.emplace_back(node_of(y)->bytes())});
  }
  // Weights are packed once they have been seen twice.
  run();
  run();
}

PreparedRun::~PreparedRun() = default;

std::span<const PreparedRun::Slot> PreparedRun::inputs() const { return state_->inputs; }
std::span<const PreparedRun::Slot> PreparedRun::outputs() const { return state_->outputs; }

void PreparedRun::run() {
  State& s = *state_;
  for (const BufferPtr& input : s.given) input->keep_only(nullptr);
  s.run_plan();
  for (std::size_t i = 0; i < s.shown.size(); ++i) {
    std::copy_n(s.results[i]->data(), s.shown[i].size(), s.shown[i].data());
  }
}

}  // namespace candor::detail
