#include "ops/loss_scaling.h"

#include <cmath>
#include <optional>
#include <unordered_set>

#include "candor/ops.h"
#include "diagnostics/report.h"
#include "graph/backward.h"
#include "ops/internal.h"
#include "replica/replica.h"

namespace candor {

using namespace detail;

namespace {

void mark_vjp(Backward& b) {
  b.give(0, [&] { return b.upstream(); });
}

constexpr Primitive share_mark{Op::view, mark_vjp};
constexpr Primitive penalty_mark{Op::view, mark_vjp};

Tensor marked(const Primitive& mark, const Tensor& x) {
  return replica_count() == 1 ? x : record(mark, nodes_of(x), x.shape(), x.dtype());
}

std::optional<double> number_in(const Node& node) {
  if (node.value == nullptr || node.variable != nullptr || node.shape.elements() != 1) return {};
  const void* data = node.value->data();
  if (node.dtype == DType::float32) return *static_cast<const float*>(data);
  if (node.dtype == DType::int32) return *static_cast<const std::int32_t*>(data);
  return {};
}

/// A node, and the number that it is multiplied by.
struct LossTerm {
  NodePtr node;
  double factor = 1;
  bool divided_by_rows = false;
};

/// What a node multiplies by a number, if that is what it does.
std::optional<LossTerm> scaled_operand(const Node& node) {
  const auto* function = std::get_if<Function>(&node.attributes);
  if (function == nullptr || node.inputs.size() != 2) return {};
  const std::optional<double> left = number_in(*node.inputs[0]);
  const std::optional<double> right = number_in(*node.inputs[1]);
  if (*function == Function::multiply && right) return LossTerm{node.inputs[0], *right};
  if (*function == Function::multiply && left) return LossTerm{node.inputs[1], *left};
  if (*function != Function::divide || !right) return {};
  const std::optional<Shard>& shard = current_replica->shard;
  // Halving is too common to be taken for a division by two rows.
  const bool by_rows = shard && *right == static_cast<double>(shard->rows) && shard->rows > 2 &&
                       shard->rows != shard->global_rows;
  return LossTerm{node.inputs[0], 1 / *right, by_rows};
}

/// Whether multiplying by `factor` divides something among the replicas.
bool makes_a_share(double factor) {
  const auto is = [&](double part, double whole) { return std::abs(factor * whole - part) < 1e-4; };
  const std::optional<Shard>& shard = current_replica->shard;
  return is(1, replica_count()) ||
         (shard &&
          is(static_cast<double>(shard->rows) / static_cast<double>(shard->global_rows), 1));
}

bool only_adds(const Node& node) {
  if (const auto* function = std::get_if<Function>(&node.attributes)) {
    return *function == Function::add || *function == Function::subtract ||
           *function == Function::negate;
  }
  const bool is_mark = node.primitive == &share_mark || node.primitive == &penalty_mark;
  return node.op() == Op::view && node.inputs.size() == 1 && !is_mark;
}

/// The terms that `x` is a weighted sum of, without those that have been scaled to a share by hand.
std::vector<LossTerm> terms_of(const Tensor& x) {
  const std::scoped_lock lock(graph_mutex());
  std::vector<LossTerm> terms;
  std::vector<LossTerm> waiting{{node_of(x)}};
  std::unordered_set<const Node*> seen;
  while (!waiting.empty()) {
    const LossTerm term = std::move(waiting.back());
    waiting.pop_back();
    if (!seen.insert(term.node.get()).second) continue;
    if (const std::optional<LossTerm> inner = scaled_operand(*term.node)) {
      const double factor = term.factor * inner->factor;
      if (!inner->divided_by_rows && (makes_a_share(inner->factor) || makes_a_share(factor)))
        continue;
      waiting.push_back({inner->node, factor, term.divided_by_rows || inner->divided_by_rows});
    } else if (only_adds(*term.node)) {
      for (const NodePtr& input : term.node->inputs) {
        waiting.push_back({input, term.factor, term.divided_by_rows});
      }
    } else {
      terms.push_back(term);
    }
  }
  return terms;
}

/// A small factor may be a weight and the division by the replicas in one.
bool is_unscaled(const LossTerm& term) { return std::abs(term.factor) * replica_count() > 1.001; }

bool is_plain_mean(const LossTerm& term) {
  const auto* reduction = std::get_if<Reduction>(&term.node->attributes);
  if (reduction == nullptr || reduction->first != 0) return false;
  if (reduction->kind == Reduction::Kind::mean) return is_unscaled(term);
  return reduction->kind == Reduction::Kind::sum && term.divided_by_rows &&
         std::abs(term.factor * static_cast<double>(current_replica->shard.value_or(Shard{}).rows) -
                  1) < 1e-4;
}

void warn_of_plain_mean(const Node& mean) {
  const int replicas = replica_count();
  std::vector<std::string> facts{describe_maker(mean) + " averages over this replica's rows only"};
  if (const std::optional<Shard>& shard = current_replica->shard) {
    facts.push_back(fmt::format("this replica has {} of the global batch of {}",
                                count_of(shard->rows, "row"), shard->global_rows));
  }
  warn({.code = "replica-mean",
        .message = fmt::format("the loss is a plain mean, but {0} replicas sum it and its "
                               "gradients, which makes them {0} times too large",
                               replicas),
        .facts = std::move(facts),
        .fix =
            "use compute_average_loss(per_example, ctx); a Loss has per_example(y_true, y_pred)"});
}

}  // namespace

Tensor detail::as_share(const Tensor& x) { return marked(share_mark, x); }
Tensor detail::as_penalty(const Tensor& x) { return marked(penalty_mark, x); }

bool detail::is_share(const Tensor& x) {
  const std::scoped_lock lock(graph_mutex());
  std::vector<const Node*> waiting{node_of(x).get()};
  std::unordered_set<const Node*> seen;
  while (!waiting.empty()) {
    const Node& node = *waiting.back();
    waiting.pop_back();
    if (node.primitive == &share_mark) return true;
    if (!seen.insert(&node).second || !(only_adds(node) || scaled_operand(node))) continue;
    for (const NodePtr& input : node.inputs) waiting.push_back(input.get());
  }
  return false;
}

void detail::check_loss_scaling(const Tensor& loss) {
  if (replica_count() == 1) return;
  for (const LossTerm& term : terms_of(loss)) {
    if (is_plain_mean(term)) warn_of_plain_mean(*term.node);
    if (term.node->primitive != &penalty_mark || !is_unscaled(term)) continue;
    warn({.code = "replica-penalty",
          .message = fmt::format("each of {0} replicas adds the whole regularization loss, so it "
                                 "counts {0} times",
                                 replica_count()),
          .facts = {"it was computed at " + describe(term.node->where)},
          .fix = "add scale_regularization_loss(model.regularization_loss(), ctx) instead"});
  }
}

bool detail::is_scaled_by_hand(const Tensor& gradient) {
  if (replica_count() == 1) return false;
  const std::scoped_lock lock(graph_mutex());
  const std::optional<LossTerm> inner = scaled_operand(*node_of(gradient));
  return inner && makes_a_share(inner->factor);
}

Tensor compute_average_loss(const Tensor& per_example, const Context& ctx,
                            const AverageLossOptions& options, Location where) {
  const OpScope scope("compute_average_loss", where);
  if (per_example.rank() == 0) {
    fail({.code = "reduced-loss",
          .message = "compute_average_loss needs a loss for each example, but was given a scalar",
          .facts = {describe_maker(*node_of(per_example)) + " made it"},
          .fix = "leave out the mean; a Loss has per_example(y_true, y_pred)"});
  }
  const std::int64_t size = options.global_batch_size.value_or(
      ctx.global_batch_size().value_or(per_example.shape()[0] * ctx.num_replicas()));
  require_non_negative("global_batch_size", static_cast<double>(size));
  const Tensor total = sum(weighted(to_float(per_example), options.sample_weight));
  return as_share(size > 0 ? total / static_cast<double>(size) : total * 0.0F);
}

Tensor scale_regularization_loss(const Tensor& penalty, const Context& ctx, Location where) {
  const OpScope scope("scale_regularization_loss", where);
  const Tensor total = sum(to_float(penalty));
  return ctx.num_replicas() == 1 ? total : as_share(total / ctx.num_replicas());
}

}  // namespace candor
