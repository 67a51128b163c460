#include "ops/recomputation.h"

#include <algorithm>
#include <unordered_set>

#include "base/report.h"
#include "candor/recompute.h"
#include "runtime/record.h"

namespace candor {

using namespace detail;

namespace {

/// The payload of a mark on a result. The stretch has the serials from `first` up to `end`.
struct StretchEnd {
  std::uint64_t first;
  std::uint64_t end;
};

bool is_collective_node(const Node& node) {
  return node.op() == Op::send || node.op() == Op::await || node.op() == Op::receive;
}

bool comes_from_an_input(const Tensor& x) { return node_of(x)->symbolic; }

}  // namespace

Tensors detail::mark_for_recomputation(const Tensors& results, std::uint64_t first) {
  if (std::ranges::any_of(results, comes_from_an_input)) return results;
  const Payload payload = make_payload(StretchEnd{first, next_serial()});
  Tensors marked;
  for (const Tensor& result : results) {
    const SiteScope site(site_of(*node_of(result)));  // So that messages name the op that made it.
    marked.push_back(
        record(mark_primitive, nodes_of(result), result.shape(), result.dtype(), {}, payload));
  }
  return marked;
}

Recomputation::Recomputation(const Walk& walk) {
  // From the last, so that a stretch comes before those inside it.
  for (int i = walk.size() - 1; i >= 0; --i) {
    if (walk[i]->primitive != &mark_primitive || walk.inputs(i).empty()) continue;
    const auto* mark = walk[i]->carried<StretchEnd>();
    if (mark == nullptr || stretch_of(*walk[i]) != nullptr) continue;
    if (stretches_.empty() || stretches_.back().first > mark->first) {
      stretches_.push_back({mark->first, mark->end});
    }
    int kept = i;
    while (walk[kept]->op() == Op::view && !walk.inputs(kept).empty()) {
      kept = walk.inputs(kept).front();
      copies_[walk[kept].get()] = walk[kept];
    }
  }
}

const Recomputation::Stretch* Recomputation::stretch_of(const Node& node) const {
  const auto found =
      std::ranges::lower_bound(stretches_, node.serial, std::greater(), &Stretch::first);
  return found != stretches_.end() && node.serial < found->end ? &*found : nullptr;
}

bool Recomputation::lacks_copy(const Node& node, const Stretch& stretch) const {
  // The replicas would have to meet again for a collective, whose results are small anyway.
  return node.serial >= stretch.first && node.op() != Op::leaf && node.variable == nullptr &&
         !node.history_dropped && !is_collective_node(node) && !copies_.contains(&node);
}

void Recomputation::copy(const NodePtr& node) {
  Nodes inputs;
  inputs.reserve(node->inputs.size());
  for (const NodePtr& input : node->inputs) {
    const auto found = copies_.find(input.get());
    inputs.push_back(found != copies_.end() ? found->second : input);
  }
  if (node->primitive == &mark_primitive) {
    copies_[node.get()] = inputs.front();
    return;
  }
  const UnmaskedScope site(site_of(*node));
  copies_[node.get()] = node_of(record(*node->primitive, std::move(inputs), node->shape,
                                       node->dtype, node->attributes, node->payload));
}

NodePtr Recomputation::stand_in(const NodePtr& node, const Node& user) {
  const Stretch* stretch = stretch_of(user);
  if (stretch == nullptr) return node;
  if (lacks_copy(*node, *stretch)) {
    Nodes missing{node};
    std::unordered_set<const Node*> seen;
    for (std::size_t next = 0; next < missing.size(); ++next) {
      for (const NodePtr& input : missing[next]->inputs) {
        if (lacks_copy(*input, *stretch) && seen.insert(input.get()).second) {
          missing.push_back(input);
        }
      }
    }
    std::ranges::sort(missing, {}, &Node::serial);
    for (const NodePtr& original : missing) copy(original);
  }
  const auto found = copies_.find(node.get());
  return found != copies_.end() ? found->second : node;
}

Tensors recompute(const std::function<Tensors()>& forward, Location where) {
  const EntryScope scope("recompute", where);
  if (!forward) {
    fail({.code = "invalid-argument",
          .message = "the function is empty",
          .fix = "pass the forward pass, as in recompute([&] { return block(x, ctx); })"});
  }
  const std::uint64_t first = next_serial();
  const Tensors results = [&] {
    const UserCodeScope user_code;
    return forward();
  }();
  if (!thread_state.site.in_call && std::ranges::any_of(results, comes_from_an_input)) {
    fail(
        {.code = "needs-a-layer",
         .message = "a functional model keeps the layers inside recompute, but not recompute",
         .fix = "call set_recompute(true) on the layer, or on a model that is made of the layers"});
  }
  return mark_for_recomputation(results, first);
}

}  // namespace candor
