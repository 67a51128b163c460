#include "runtime/kept_values.h"

namespace candor::detail {

void KeptValues::add(const NodePtr& node) {
  // Only all the replicas together could compute these again.
  if (node->op() == Op::await || node->op() == Op::receive) return;
  nodes_.push_back(node);
  new_bytes_ += sizeof(Node) + node->bytes();
}

void KeptValues::release_unheld() {
  if (new_bytes_ < survivors_ * sizeof(Node)) return;
  Nodes alive;  // Outlives the lock, as it may be left the last owner.
  const std::scoped_lock lock(graph_mutex());
  std::erase_if(nodes_, [&](const std::weak_ptr<Node>& entry) {
    const NodePtr& node = alive.emplace_back(entry.lock());
    if (node == nullptr || node->history_dropped) return true;
    if (node.use_count() > 1 + node->spent_uses) return false;
    node->value = nullptr;
    return true;
  });
  survivors_ = nodes_.size();
  new_bytes_ = 0;
}

}  // namespace candor::detail
