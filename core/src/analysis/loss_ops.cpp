#include "analysis/loss_ops.h"

#include <algorithm>
#include <cmath>
#include <string_view>

#include "analysis/arithmetic.h"
#include "graph/walk.h"

namespace candor::detail {
namespace {

bool is_op_named(const Node& node, std::string_view name) {
  return node.op_name != nullptr && node.op_name == name;
}

/// Whether it is a number that differs from `value` by no more than an epsilon.
bool is_about(const NodePtr& node, double value) {
  const std::optional<double> number = literal_in(*node);
  return number && std::abs(*number - value) <= 0.01;
}

/// The other operand, if the node applies `function` to one that is about `value`.
NodePtr operand_beside(const Node& node, Function function, double value) {
  if (!applies(node, function)) return nullptr;
  if (is_about(node.inputs[1], value)) return node.inputs[0];
  return is_about(node.inputs[0], value) ? node.inputs[1] : nullptr;
}

/// The x of 1 - x.
NodePtr complement_of(const Node& node) {
  return applies(node, Function::subtract) && is_about(node.inputs[0], 1) ? node.inputs[1]
                                                                          : nullptr;
}

NodePtr past_views(NodePtr node) {
  while (node->op() == Op::view && !node->inputs.empty()) node = node->inputs.front();
  return node;
}

/// How the loss uses a node.
struct LossUse {
  bool is_plain = false;
  bool is_masked = false;
  bool is_picked = false;
  int product = -1;  ///< The node that multiplies it by another tensor, next.
};

/// Goes from the loss toward the model, as far as there is only arithmetic. Needs graph_mutex().
class LossReader {
 public:
  explicit LossReader(const Tensor& loss)
      : walk_({&node_of(loss), 1}, all_inputs), learned_(walk_.size()), uses_(walk_.size()) {
    for (int i = 0; i < walk_.size(); ++i) {
      learned_[i] = walk_[i]->variable != nullptr ||
                    std::ranges::any_of(walk_.inputs(i).first(differentiable_inputs(*walk_[i])),
                                        [&](int input) { return learned_[input]; });
    }
  }

  std::vector<LossOp> read() && {
    uses_[walk_.roots().front()] = LossUse{.is_plain = true};
    for (int i = walk_.size() - 1; i >= 0; --i) {
      if (const std::optional<LossUse> use = uses_[i]; use && learned_[i]) visit(walk_[i], *use);
    }
    return std::move(found_);
  }

 private:
  using Kind = LossOp::Kind;

  bool is_data(const NodePtr& node) const {
    return !learned_[node->index] && node->shape.rank() > 0;
  }

  /// The operand that is data, if only one of the two is.
  NodePtr data_in(const Node& node) const {
    const auto data = std::ranges::find_if(node.inputs, [&](auto& x) { return is_data(x); });
    return data != node.inputs.end() ? *data : nullptr;
  }

  void add(Kind kind, const NodePtr& result, NodePtr predictions, NodePtr targets,
           const LossUse& use) {
    found_.push_back({kind, tensor_of(result), tensor_of(std::move(predictions)),
                      tensor_of(std::move(targets)), use.is_plain, use.is_masked,
                      !result->written_by_user || is_op_named(*result, "loss")});
  }

  /// The data that a log is multiplied by, if any, and how the product is used.
  std::pair<NodePtr, LossUse> weighing(const LossUse& use) const {
    if (use.product < 0) return {nullptr, use};
    return {data_in(*walk_[use.product]), uses_[use.product].value_or(use)};
  }

  void pass(const NodePtr& input, const LossUse& use) {
    std::optional<LossUse>& known = uses_[input->index];
    if (!known) known = use;
    known->is_plain = known->is_plain || use.is_plain;
    known->is_masked = known->is_masked || use.is_masked;
    known->is_picked = known->is_picked || use.is_picked;
    known->product = std::max(known->product, use.product);
  }

  void visit(const NodePtr& node, const LossUse& use) {
    if (node->inputs.empty()) return;
    const NodePtr& first = node->inputs.front();
    switch (node->op()) {
      case Op::map: return visit_map(node, use);
      case Op::view:
        for (std::size_t i = 0; i < differentiable_inputs(*node); ++i) pass(node->inputs[i], use);
        return;
      case Op::strided_read:
      case Op::concat:
        for (const NodePtr& input : node->inputs) pass(input, {.is_masked = true});
        return;
      case Op::reduce: {
        const Reduction::Kind kind = std::get<Reduction>(node->attributes).kind;
        const bool adds = kind == Reduction::Kind::sum || kind == Reduction::Kind::mean;
        return pass(first, {use.is_plain && adds, use.is_masked});
      }
      case Op::gather:
        if (is_op_named(*node, "gather") && std::get<Axis>(node->attributes).index > 0 &&
            std::get<Axis>(node->attributes).index == first->shape.rank() - 1) {
          add(Kind::pick, node, first, node->inputs[1], use);
        }
        return pass(first, {.is_masked = true, .is_picked = true});
      case Op::cross_entropy: return add(Kind::softmax_logits, node, first, data_in(*node), use);
      case Op::log_softmax: {
        const auto [targets, outer] = weighing(use);
        return add(Kind::softmax_logits, node, first, targets, outer);
      }
      default: return;
    }
  }

  void visit_map(const NodePtr& node, const LossUse& use) {
    const Nodes& operands = node->inputs;
    const NodePtr data = data_in(*node);
    const auto other = [&] { return operands[operands[0] == data ? 1 : 0]; };
    LossUse inner{.is_masked = use.is_masked};
    switch (std::get<Function>(node->attributes)) {
      case Function::log: return visit_log(node, use);
      case Function::log1p: return visit_softplus(node, operands[0], use);
      case Function::subtract:
        if (data != nullptr) {
          // What lies behind is the model, but for a pick from its output.
          if (past_views(other())->op() == Op::gather) pass(other(), inner);
          return add(Kind::difference, node, other(), data, use);
        }
        [[fallthrough]];
      case Function::add:
      case Function::abs:
      case Function::sqrt:
      case Function::pow:
      case Function::divide: inner.is_plain = use.is_plain; break;
      case Function::copy:
      case Function::negate: inner = use; break;
      case Function::multiply:
        if (operands[0] == operands[1] || operands[0]->shape.rank() == 0 ||
            operands[1]->shape.rank() == 0) {
          inner = use;
          break;
        }
        inner.product = node->index;
        if (data == nullptr) break;
        inner.is_masked = true;
        add(Kind::product, node, other(), data, use);
        break;
      case Function::where: inner.is_masked = inner.is_masked || !is_threshold(*operands[0]); break;
      default: break;
    }
    for (const NodePtr& operand : operands) pass(operand, inner);
  }

  /// Whether a condition is on the predictions, as Huber's is.
  bool is_threshold(const Node& condition) const {
    return std::ranges::any_of(condition.inputs, [&](auto& x) { return learned_[x->index]; });
  }

  /// What a log is taken of, behind any epsilon, clip, pick or normalization.
  struct Argument {
    NodePtr node;
    bool is_capped = false;
    bool is_complement = false;
    bool is_picked = false;
  };

  /// Takes one of those away, if there is one.
  bool peel(Argument& argument, const Node& logarithm) const {
    const Node& node = *argument.node;
    const auto enter = [&](const NodePtr& inner) {
      if (inner != nullptr) argument.node = inner;
      return inner != nullptr;
    };
    if (node.inputs.empty()) return false;
    if (node.op() == Op::view || node.op() == Op::strided_read) return enter(node.inputs[0]);
    if (node.layer != logarithm.layer) return false;  // A clip in the model is its activation.
    if (node.op() == Op::gather) return argument.is_picked = enter(node.inputs[0]);
    if (enter(operand_beside(node, Function::minimum, 1))) return argument.is_capped = true;
    if (!argument.is_complement && enter(complement_of(node))) return argument.is_complement = true;
    if (applies(node, Function::divide)) {
      if (is_data(node.inputs[0])) return enter(node.inputs[1]);  // As in a KL divergence.
      return applies(*past_views(node.inputs[0]), Function::sigmoid) &&
             node.inputs[1]->op() == Op::reduce && enter(node.inputs[0]);
    }
    return enter(operand_beside(node, Function::add, 0)) ||
           enter(operand_beside(node, Function::maximum, 0));
  }

  void visit_log(const NodePtr& node, const LossUse& use) {
    if (const NodePtr rest = operand_beside(*node->inputs[0], Function::add, 1)) {
      return visit_softplus(node, rest, use);
    }
    Argument argument{node->inputs[0]};
    while (peel(argument, *node)) continue;
    const NodePtr& source = argument.node;
    auto [targets, outer] = weighing(use);
    if (source->op() == Op::softmax && !source->inputs.empty() && !argument.is_complement) {
      return add(Kind::softmax_logits, node, source->inputs[0], targets, outer);
    }
    if (applies(*source, Function::sigmoid)) {
      add(Kind::sigmoid_logits, node, source->inputs[0], {}, use);
    }
    if (argument.is_complement) {
      if (targets != nullptr) targets = complement_of(*targets);
      add(Kind::log_complement, node, source, targets, outer);
    } else if (argument.is_capped || argument.is_picked || use.is_picked || use.product >= 0) {
      add(argument.is_capped ? Kind::capped_log : Kind::log, node, source, targets, outer);
    }
  }

  /// For log(1 + rest).
  void visit_softplus(const NodePtr& node, const NodePtr& rest, const LossUse& use) {
    if (!applies(*rest, Function::exp)) return;
    NodePtr logits = rest->inputs[0];
    while (applies(*logits, Function::negate) || applies(*logits, Function::abs) ||
           applies(*logits, Function::where)) {
      logits = logits->inputs.back();
    }
    for (int i = logits->index; i < walk_.size(); ++i) {
      const Node& user = *walk_[i];
      if (applies(user, Function::multiply) && std::ranges::count(user.inputs, logits) == 1 &&
          data_in(user) != nullptr) {
        return add(Kind::sigmoid_logits, node, logits, data_in(user), use);
      }
    }
    add(Kind::sigmoid_logits, node, logits, {}, use);
  }

  Walk walk_;
  std::vector<bool> learned_;                 ///< A gradient flows from it to a variable.
  std::vector<std::optional<LossUse>> uses_;  ///< Nothing for what lies within the model.
  std::vector<LossOp> found_;
};

}  // namespace

std::vector<LossOp> loss_ops_of(const Tensor& loss) {
  const std::scoped_lock lock(graph_mutex());
  return LossReader(loss).read();
}

}  // namespace candor::detail
