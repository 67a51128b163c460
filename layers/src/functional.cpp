#include "functional.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "architecture.h"
#include "base/report.h"
#include "built_in.h"
#include "candor/ops/elementwise.h"
#include "layer_call.h"
#include "layer_graph.h"
#include "ops/calls.h"
#include "runtime/record.h"
#include "runtime/step.h"
#include "runtime/tensor_data.h"
#include "runtime/variable_state.h"
#include "serialize/config_values.h"
#include "serialize/constants.h"
#include "serialize/kept_call.h"
#include "wiring.h"

namespace candor::detail {
namespace {

void check_ends(const Tensors& inputs, const Tensors& outputs) {
  const auto reject = [](std::string message) {
    fail({.code = "invalid-model",
          .message = std::move(message),
          .fix = "start from Input({...}), pass that through layers, and give Model both ends: "
                 "Model(input, output)"});
  };
  if (inputs.empty() || outputs.empty()) reject("a functional model needs an input and an output");
  for (std::size_t i = 0; i < inputs.count(); ++i) {
    const Node& node = *node_of(inputs[i]);
    if (!node.symbolic || node.shape.rank() == 0 || node.shape[0] != Shape::batch) {
      reject(fmt::format("input {} of the model does not come from an Input", i));
    }
    if (std::ranges::count(inputs, node_of(inputs[i]), node_of) > 1) {
      reject(fmt::format("input {} of the model is listed twice", i));
    }
  }
  for (std::size_t i = 0; i < outputs.count(); ++i) {
    if (!node_of(outputs[i])->symbolic) {
      reject(fmt::format("output {} of the model does not come from an Input", i));
    }
  }
}

Variable variable_behind(const Node& node) {
  if (auto state = node.variable->state.lock()) return VariableAccess::wrap(std::move(state));
  fail({.code = "invalid-model",
        .message = fmt::format(
            "the outputs depend on a {} weight that no longer exists, so it could never be trained",
            node.shape),
        .fix = "a Variable, or a layer that is called on a constant, has to be kept until the "
               "Model is made"});
}

/// An op that was applied straight to a tensor, as in `x + skip`.
struct BareOp {
  NodePtr node;                  ///< Like its first result, but with no inputs.
  std::optional<KeptCall> call;  ///< Only one on weights alone can lack it.
  std::optional<Shape> first_input;

  Tensors operator()(const Tensors& inputs, std::span<const Tensor> slots) const {
    Site first = site_of(*node);
    first.layer = thread_state.site.layer;
    const SiteScope site(first);
    if (call) return (*call)(inputs, slots);
    return record(*node->primitive, nodes_in(inputs), node->shape, node->dtype, node->attributes,
                  node->payload);
  }
};

/// The node itself would keep the graph behind it, and with that the weights' first values.
NodePtr without_inputs(const Node& node) {
  const SiteScope site(site_of(node));
  NodePtr copy = make_node(*node.primitive, node.shape, node.dtype);
  copy->attributes = node.attributes;
  copy->payload = node.payload;
  return copy;
}

[[noreturn]] void reject_bare_op(const Node& node, std::string cause) {
  fail({.code = "needs-a-layer",
        .message =
            fmt::format("{} cannot stand on its own in a functional model", describe_maker(node)),
        .facts = {std::move(cause)},
        .fix = "move it into a Lambda or a Module, whose code runs again for each batch",
        .where = node.where});
}

[[noreturn]] void reject_open_arithmetic(const Node& node) {
  reject_bare_op(node,
                 "it computes with the batch size or another open size, which exists only "
                 "with real data");
}

bool comes_from_sizes(const Config& option, const OpenSizes& sizes) {
  if (option.kind() == Config::Kind::number) return sizes.explain(option.number());
  const auto holds_one = [&](const Config& part) { return comes_from_sizes(part, sizes); };
  return std::ranges::any_of(option.values(), holds_one);
}

/// A layer keeps its options, whatever sizes it is later called with.
void check_options(const Layer& layer, const OpenSizes& sizes) {
  const LayerState& state = LayerAccess::state(layer);
  if (WeightBudget::is_loading()) return;
  for (std::size_t i = 0; i < state.config.keys().size(); ++i) {
    if (!comes_from_sizes(state.config.values()[i], sizes)) continue;
    fail({.code = "needs-a-layer",
          .message = fmt::format("the {} of {} comes from an open size, which exists only with "
                                 "real data",
                                 state.config.keys()[i], describe(*state.origin)),
          .fix = "give a fixed number, or -1 in a Reshape; or do this with ops in a Lambda or a "
                 "Module, whose code runs again for each batch"});
  }
}

/// Whether a slice or a pad changes which examples there are, which would depend on how the data is
/// cut into batches and among replicas.
bool changes_rows(const Node& node, const Call& call) {
  if (call.name != "slice" && call.name != "pad" && call.name != "split_at") return false;
  return !std::ranges::equal(node.inputs[1]->shape, node.shape, {}, is_batch_sized, is_batch_sized);
}

Config describe_step(const Tensor& constant, Describer& /*describer*/) {
  return {{"constant", describe_constant(constant)}};
}

Config describe_step(const Variable& variable, Describer& describer) {
  return {{"variable", describer.add(variable)}};
}

Config describe_step(const BareOp& op, Describer& describer) {
  if (!op.call) {
    describer.obstacle(describe_maker(*op.node) + " is an op that only a layer can bring back");
    return {};
  }
  Config step = op.call->config();
  if (describer.notes_shapes() && op.first_input) {
    step.add("from", shape_config(*op.first_input)).add("to", shape_config(op.node->shape));
  }
  return step;
}

Config describe_step(const std::shared_ptr<const LayerCall>& call, Describer& describer) {
  Config step{{"layer", describer.add(call->layer)}};
  if (const std::optional<Context>& pinned = call->pinned) step.add("training", pinned->training());
  return step;
}

class Functional final : public BuiltIn<MultiModule>, public Container, public Wired {
 public:
  Functional(const Tensors& inputs, const Tensors& outputs, Location where)
      : BuiltIn("Functional", {}, where) {
    check_ends(inputs, outputs);
    Graph graph;
    for (const Tensor& input : inputs) {
      graph.sizes.note(slot_count_, input.shape());
      graph.slots[node_of(input).get()] = slot_count_++;
      // One that is cut from the middle of another model need not keep what lies before.
      const bool is_input = node_of(input)->op() == Op::leaf;
      inputs_.push_back(is_input ? input : Input(input.shape().without(0), {input.dtype()}));
      state().input_names.push_back(name_of_input(input));
      state().input_shapes.push_back(input.shape());
      state().first_inputs.emplace_back(input.shape(), input.dtype());
    }
    const Nodes nodes = nodes_between(inputs, outputs, sources_of);
    for (const NodePtr& node : nodes) note_respect_to(*node, graph);
    for (const NodePtr& node : nodes) capture(node, graph);
    note_originals(nodes, graph);
    note_stray_calls(outputs, graph);
    for (const Operation& operation : operations_) {
      // Used by an op, or by a layer that was called on a constant.
      if (const auto* variable = std::get_if<Variable>(&operation.what)) {
        add(variable->name(), *variable);
      }
    }
    std::vector<Shape> shapes;
    for (const Tensor& output : outputs) {
      outputs_.push_back(graph.slots.at(node_of(output).get()));
      shapes.push_back(output.shape());
      const LayerResult* result = layer_result_of(*node_of(output));
      if (result != nullptr) state().output_names.push_back(result->call->layer.name());
    }
    state().output_shapes = std::move(shapes);
  }

  Config describe(Describer& describer) const override {
    std::vector<Config> steps;
    steps.reserve(operations_.size());
    for (const auto& [what, slots] : operations_) {
      Config step =
          std::visit([&](const auto& part) { return describe_step(part, describer); }, what);
      steps.push_back(std::move(step.add("inputs", Config::list(slots))));
    }
    return {{"inputs", describe_first_inputs(*this)},
            {"steps", Config::list(steps)},
            {"outputs", Config::list(outputs_)}};
  }

  Tensors wire(const Tensors& inputs, const Context& ctx, Wiring& wiring) const override {
    return run(inputs, ctx, &wiring);
  }

 private:
  /// What is known while the model is being made.
  struct Graph {
    /// The first of the slots that hold each node's or call's results.
    std::unordered_map<const void*, std::size_t> slots;
    std::unordered_map<const Node*, std::size_t> constants;  ///< Their slots, once they are used.
    std::unordered_set<const Node*> respect_to;  ///< What grad() is taken with respect to.
    std::unordered_set<const Node*> from_sizes;  ///< Constants that were made from open sizes.
    OpenSizes sizes;
  };

  struct Operation {
    std::variant<Tensor, Variable, BareOp, std::shared_ptr<const LayerCall>> what;
    std::vector<std::size_t> inputs;
  };

  template <class What>
  std::size_t append(What what, std::vector<std::size_t> inputs = {}, std::size_t results = 1) {
    Operation& operation = operations_.emplace_back();
    operation.what = std::move(what);
    operation.inputs = std::move(inputs);
    return std::exchange(slot_count_, slot_count_ + results);
  }

  static void note_respect_to(const Node& node, Graph& graph) {
    const auto* result = node.carried<CallResult>();
    if (result == nullptr || result->call->name != "grad") return;
    for (const NodePtr& tensor : sources_of(node).subspan(1)) graph.respect_to.insert(tensor.get());
  }

  std::size_t constant_slot(const NodePtr& node, Graph& graph) {
    const auto [entry, is_new] = graph.constants.try_emplace(node.get());
    if (is_new) entry->second = append(materialize(tensor_of(node))[0]);
    return entry->second;
  }

  std::vector<std::size_t> slots_for(const Node& user, Graph& graph) {
    std::vector<std::size_t> found;
    for (const NodePtr& node : sources_of(user)) {
      if (graph.from_sizes.contains(node.get())) reject_open_arithmetic(user);
      const auto slot = graph.slots.find(node.get());
      found.push_back(slot != graph.slots.end() ? slot->second : constant_slot(node, graph));
    }
    return found;
  }

  /// `call` is nothing if the node's primitive cannot tell.
  std::size_t append_op(const NodePtr& node, std::optional<Call> call, std::size_t results,
                        Graph& graph) {
    if (!call && node->symbolic) {
      reject_bare_op(*node, "it has a gradient function, or is part of training");
    }
    if (call && node->symbolic && changes_rows(*node, *call)) reject_open_arithmetic(*node);
    BareOp op{without_inputs(*node),
              call ? KeptCall::from(std::move(*call), graph.sizes) : std::nullopt, std::nullopt};
    if (!sources_of(*node).empty()) op.first_input = sources_of(*node)[0]->shape;
    if (node->symbolic && !op.call) reject_open_arithmetic(*node);
    return append(std::move(op), slots_for(*node, graph), results);
  }

  /// Nothing for a constant, which has no slot until it is used.
  std::optional<std::size_t> slot_for(const NodePtr& node, Graph& graph) {
    auto& slots = graph.slots;
    if (const LayerResult* result = layer_result_of(*node)) {
      const LayerCall& call = *result->call;
      if (!slots.contains(&call)) {
        check_options(call.layer, graph.sizes);
        state().adopt(LayerAccess::state(call.layer));
        const std::size_t first = append(result->call, slots_for(*node, graph), call.outputs);
        slots[&call] = first;
      }
      return slots[&call] + result->index;
    }
    if (const auto* result = node->carried<CallResult>()) {
      const Call* call = result->call.get();
      if (!slots.contains(call)) slots.emplace(call, append_op(node, *call, result->count, graph));
      return slots[call] + result->index;
    }
    if (node->variable != nullptr) return append(variable_behind(*node));
    if (node->symbolic && node->op() == Op::leaf) {
      fail(
          {.code = "invalid-model",
           .message = fmt::format("the outputs depend on {}, which is not among the model's inputs",
                                  describe_maker(*node)),
           .fix = "list every Input, as in Model({a, b}, output)"});
    }
    const auto varies = [&](const NodePtr& source) { return slots.contains(source.get()); };
    if (node->symbolic || std::ranges::any_of(sources_of(*node), varies)) {
      return append_op(node, call_of(*node), 1, graph);
    }
    // What is made from it has to be made again too, for its gradient to find the way.
    if (graph.respect_to.contains(node.get())) return constant_slot(node, graph);
    return std::nullopt;
  }

  void capture(const NodePtr& node, Graph& graph) {
    if (const std::optional<std::size_t> slot = slot_for(node, graph)) {
      graph.slots[node.get()] = *slot;
      graph.sizes.note(*slot, node->shape);
      return;
    }
    const auto is_from_sizes = [&](const NodePtr& x) { return graph.from_sizes.contains(x.get()); };
    // A file's constants were checked when they were still exact.
    if (WeightBudget::is_loading()) return;
    if (graph.sizes.explain(*node) || std::ranges::any_of(node->inputs, is_from_sizes)) {
      graph.from_sizes.insert(node.get());
    }
  }

  void note_originals(const Nodes& nodes, const Graph& graph) {
    std::vector<std::weak_ptr<Node>> found(slot_count_);
    originals_ = found;
    const auto is_given = [&](const Tensor& x) { return graph.slots.contains(node_of(x).get()); };
    if (!std::ranges::all_of(inputs_, is_given)) return;
    for (const NodePtr& node : nodes) {
      const auto slot = graph.slots.find(node.get());
      if (slot == graph.slots.end()) continue;
      // An op on a weight loses its history when a step ends, and then passes for a constant.
      if (!node->symbolic) return;
      found[slot->second] = node;
    }
    originals_ = std::move(found);
  }

  /// A branch may be for a model that is yet to be made. So it counts only if its end is gone, or
  /// could have stood in for the tensor that was passed on in its place.
  void note_stray_calls(const Tensors& outputs, const Graph& graph) {
    const std::vector<SymbolicCall>& calls = Step::current().symbolic_calls;
    for (const SymbolicCall& made : calls) {
      const NodePtr input = made.input.lock();
      const NodePtr result = made.result.lock();
      if (made.layer->parent != nullptr || !graph.slots.contains(input.get())) continue;
      const auto goes_on = [&](const SymbolicCall& later) { return later.input.lock() == result; };
      if (result == nullptr ||
          (result->shape == input->shape && std::ranges::count(outputs, input, node_of) == 0 &&
           std::ranges::none_of(calls, goes_on))) {
        state().stray_calls.push_back({made.layer, made.where});
      }
    }
  }

  Tensors own_inputs() override { return inputs_; }

  Tensors call(const Tensors& inputs, const Context& ctx) override {
    return run(inputs, ctx, nullptr);
  }

  Tensors run(const Tensors& inputs, const Context& ctx, Wiring* wiring) const {
    std::vector<Tensor> values;
    values.reserve(slot_count_);
    for (const Tensor& input : inputs) {
      values.push_back(cast(input, inputs_[values.size()].dtype()));
    }
    const auto pick = [&](const std::vector<std::size_t>& slots) {
      Tensors picked;
      for (const std::size_t slot : slots) picked.push_back(values[slot]);
      return picked;
    };
    for (const auto& [what, slots] : operations_) {
      const Originals originals = std::span(originals_).subspan(values.size());
      if (const auto* made = std::get_if<std::shared_ptr<const LayerCall>>(&what)) {
        const Tensors results = call_again(**made, pick(slots), ctx, wiring, originals);
        values.insert(values.end(), results.begin(), results.end());
      } else if (const auto* op = std::get_if<BareOp>(&what)) {
        Tensors results = (*op)(pick(slots), values);
        if (wiring != nullptr) results = wiring->prefer(originals, results);
        values.insert(values.end(), results.begin(), results.end());
      } else if (const auto* variable = std::get_if<Variable>(&what)) {
        values.push_back(variable->value());
      } else {
        values.push_back(std::get<Tensor>(what));
      }
    }
    return pick(outputs_);
  }

  static Tensors call_again(const LayerCall& made, const Tensors& inputs, const Context& ctx,
                            Wiring* wiring, Originals originals) {
    const Context own = made.pinned ? ctx.with_training(made.pinned->training()) : ctx;
    Tensors results = wiring != nullptr ? wiring->call(made.layer, inputs, own, originals)
                                        : made.layer(inputs, own);
    if (results.count() != made.outputs) {
      fail({.code = "invalid-model",
            .message =
                fmt::format("'{}' returned {} when the model was made, but now returns {}",
                            made.layer.name(), count_of(made.outputs, "tensor"), results.count()),
            .fix = "return the same number of tensors from every call"});
    }
    return results;
  }

  Tensors inputs_;
  std::vector<std::weak_ptr<Node>> originals_;  ///< For each slot.
  std::vector<Operation> operations_;
  std::vector<std::size_t> outputs_;
  std::size_t slot_count_ = 0;
};

}  // namespace

std::shared_ptr<ModuleBase> make_functional(const Tensors& inputs, const Tensors& outputs,
                                            Location where) {
  const OpScope scope("Model", where);
  return std::make_shared<Functional>(inputs, outputs, where);
}

}  // namespace candor::detail
