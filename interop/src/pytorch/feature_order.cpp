#include "pytorch/feature_order.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <set>

#include "layer_graph.h"
#include "model/trace.h"
#include "runtime/variable_state.h"

namespace candor::detail {
namespace {

std::vector<int> channels_first_places(const Shape& images) {
  const std::int64_t channels = images[-1];
  const std::int64_t pixels = images.without(0).elements() / channels;
  std::vector<int> places(pixels * channels);
  for (int i = 0; i < std::ssize(places); ++i) places[i] = i % channels * pixels + i / channels;
  return places;
}

/// No weight can meet an open number of features.
bool is_rows(const Node& node) {
  return node.shape.rank() == 2 && node.shape[0] == Shape::batch && !is_open(node.shape[1]);
}

/// Whether each feature of `node` comes from the same one of `input`.
bool keeps_features(const Node& node, const Node& input) {
  const auto is_flat = [](const Node& n) { return n.shape.rank() == 1 || n.shape.rank() == 2; };
  const bool by_feature = node.op() == Op::view || node.op() == Op::map ||
                          node.op() == Op::batch_norm || node.op() == Op::softmax ||
                          node.op() == Op::log_softmax;
  return by_feature && is_flat(node) && is_flat(input) && node.shape[-1] == input.shape[-1];
}

/// Whether PyTorch's form of the op takes a sequence's features last, even among convolutions.
bool needs_features_last(const Node& node) {
  return node.op() == Op::matmul || node.op() == Op::recurrence || node.op() == Op::attention;
}

bool is_convolution(const Node& node) {
  return node.op() == Op::conv || node.op() == Op::conv_input_grad;
}

class FeatureOrders {
 public:
  explicit FeatureOrders(const Nodes& nodes) {
    for (const NodePtr& node : nodes) follow_forward(*node);
    for (const NodePtr& node : std::views::reverse(nodes)) follow_back(*node);
  }

  /// Null where the two libraries agree.
  const std::vector<int>* of(const Node& node) const {
    const auto found = places_.find(&node);
    return found != places_.end() ? &found->second : nullptr;
  }

 private:
  /// A sequence is channels-first in PyTorch only around convolutions.
  static bool has_channels(const Node& node, const std::set<const Node*>& beside_convolutions) {
    return node.shape.rank() > 2 && node.shape[0] == Shape::batch &&
           !has_open_size(node.shape.without(0)) &&
           (node.shape.rank() == 4 || beside_convolutions.contains(&node));
  }

  void follow_forward(const Node& node) {
    for (const NodePtr& input : operands_of(node)) {
      if (is_convolution(node) || (convolved_.contains(input.get()) && node.shape.rank() > 2 &&
                                   !needs_features_last(node))) {
        convolved_.insert(&node);
      }
      if (node.op() == Op::view && is_rows(node) && has_channels(*input, convolved_)) {
        places_[&node] = channels_first_places(input->shape);
      } else if (of(*input) != nullptr && keeps_features(node, *input)) {
        places_.emplace(&node, *of(*input));
      }
    }
    const auto is_reordered = [this](const NodePtr& part) { return of(*part) != nullptr; };
    if (node.op() != Op::concat || !is_rows(node) ||
        std::ranges::none_of(node.inputs, is_reordered)) {
      return;
    }
    std::vector<int>& joined = places_[&node];
    for (const NodePtr& part : node.inputs) {
      const int start = static_cast<int>(joined.size());
      const std::vector<int>* own = of(*part);
      for (int i = 0; i < part->shape[1]; ++i) joined.push_back(start + (own ? (*own)[i] : i));
    }
  }

  void follow_back(const Node& node) {
    for (const NodePtr& input : operands_of(node)) {
      if (input->shape.rank() > 2 && (is_convolution(node) || (to_be_convolved_.contains(&node) &&
                                                               !needs_features_last(node)))) {
        to_be_convolved_.insert(input.get());
      }
      if (node.op() == Op::view && is_rows(*input) && has_channels(node, to_be_convolved_)) {
        places_.emplace(input.get(), channels_first_places(node.shape));
      } else if (of(node) != nullptr && keeps_features(node, *input)) {
        places_.emplace(input.get(), *of(node));
      }
    }
  }

  std::map<const Node*, std::vector<int>> places_;
  std::set<const Node*> convolved_;
  std::set<const Node*> to_be_convolved_;
};

}  // namespace

Reorderings find_reorderings(const Model& model) {
  const Nodes nodes = nodes_between({}, trace_inference(model).outputs, operands_of);
  const FeatureOrders orders(nodes);
  Reorderings found;
  const auto note = [&](const VariableTag* weight, int axis, const std::vector<int>* places) {
    if (weight == nullptr || places == nullptr) return;
    std::vector<Reordering>& own = found[weight->id];
    if (std::ranges::count(own, axis, &Reordering::axis) == 0) own.push_back({axis, *places});
  };
  for (const NodePtr& node : nodes) {
    const std::vector<int>* places = orders.of(*node);
    note(node->variable.get(), -1, places);
    if (node->op() == Op::matmul) {
      note(node->inputs[1]->variable.get(), 0, orders.of(*node->inputs[0]));
      note(node->inputs[1]->variable.get(), -1, places);
    }
    if (node->op() != Op::batch_norm || places == nullptr) continue;
    // Its statistics may have been combined from several replicas, so they are found by their
    // layer.
    for (const Variable& weight : model.non_trainable_variables()) {
      const VariableState& state = state_of(weight);
      if (state.owner == node->layer && state.shape == Shape{node->shape[-1]}) {
        note(state.tag.get(), -1, places);
      }
    }
  }
  return found;
}

}  // namespace candor::detail
