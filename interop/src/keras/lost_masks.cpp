#include "keras/lost_masks.h"

#include <algorithm>
#include <array>
#include <map>

#include "base/report.h"
#include "keras/recurrent.h"
#include "layer_call.h"
#include "layer_graph.h"
#include "layer_state.h"
#include "model/trace.h"
#include "ops/calls.h"

namespace candor::detail {
namespace {

bool makes_a_mask(const Layer& layer) {
  const LayerState& state = LayerAccess::state(layer);
  const Config& mask_zero = state.config["mask_zero"];
  return state.kind == "Masking" || (mask_zero.defined() && mask_zero.flag());
}

bool is_inside(const Layer& layer, std::string_view kind) {
  return std::ranges::any_of(LayerAccess::state(layer).parents, [=](const auto& link) {
    const std::shared_ptr<LayerState> parent = link.lock();
    return parent != nullptr && parent->kind == kind;
  });
}

bool is_masked(const NodePtr& node) { return node->mask != nullptr; }

bool ends_mask_in_keras_3_16(const Layer& layer, const NodePtr& result) {
  const std::string& kind = LayerAccess::state(layer).kind;
  return is_masked(result) && !is_inside(layer, "Bidirectional") &&
         (takes_initial_state(kind) || kind == "TimeDistributed");
}

/// The first result of each call of a layer, in order.
Nodes layer_calls(const Model& model, const std::vector<Layer>& layers) {
  if (std::ranges::none_of(layers, makes_a_mask)) return {};
  const Trace trace = trace_inference(model);
  const auto everything = [](const Node& node) { return std::span<const NodePtr>(node.inputs); };
  Nodes nodes = nodes_between(trace.inputs, trace.outputs, everything);
  std::erase_if(nodes, [](const NodePtr& node) {
    const LayerResult* result = layer_result_of(*node);
    return result == nullptr || result->index > 0;
  });
  return nodes;
}

bool has_mask_through_an_op(const NodePtr& input) {
  const auto* result = input->carried<CallResult>();
  return input->mask != nullptr && layer_result_of(*input) == nullptr &&
         (result == nullptr || result->call->name != "with_mask");
}

/// The tensors whose masks an attention layer has deleted so far, and the name of that layer.
using StrippedMasks = std::map<const Node*, std::string>;

/// What Keras does wrong in one call, or nothing.
std::string keras_mask_fault(const Layer& layer, std::span<const NodePtr> inputs,
                             StrippedMasks& stripped) {
  constexpr auto blind = std::to_array<std::string_view>(
      {"Conv1D", "DepthwiseConv1D", "SeparableConv1D", "MaxPool1D", "AveragePool1D",
       "GlobalMaxPool1D", "Cropping1D", "ZeroPadding1D", "GroupNorm"});
  constexpr auto merges = std::to_array<std::string_view>(
      {"Add", "Subtract", "Multiply", "Average", "Maximum", "Minimum"});
  const std::string_view kind = LayerAccess::state(layer).kind;
  if (std::ranges::none_of(inputs, is_masked) || kind == "Functional" || kind == "Sequential") {
    return {};
  }
  if (is_inside(layer, "Functional") && std::ranges::any_of(inputs, has_mask_through_an_op)) {
    return fmt::format("an op drops the mask before '{}'", layer.name());
  }
  for (const NodePtr& input : inputs) {
    const auto found = stripped.find(input.get());
    if (found == stripped.end()) continue;
    return fmt::format("'{}' deletes the mask of its own input, which '{}' takes after it",
                       found->second, layer.name());
  }
  if (kind == "MultiHeadAttention") {
    for (const NodePtr& input : inputs) {
      if (is_masked(input)) stripped.emplace(input.get(), layer.name());
    }
  }
  if (std::ranges::count(blind, kind) > 0) {
    return fmt::format("'{}' takes padding for real steps", layer.name());
  }
  const Config& options = layer.config();
  if (has_keras_cell(std::string(kind)) && options["go_backwards"].flag() &&
      options["return_sequences"].flag() && !is_inside(layer, "Bidirectional")) {
    return fmt::format("'{}' reverses its steps but not their mask", layer.name());
  }
  if (std::ranges::count(merges, kind) > 0 && !std::ranges::all_of(inputs, is_masked)) {
    return fmt::format("'{}' drops the mask, as another of its inputs has none", layer.name());
  }
  return {};
}

}  // namespace

void end_masks_as_keras_did(const Model& model, const std::vector<Layer>& layers) {
  std::vector<std::string> names;
  for (const NodePtr& node : layer_calls(model, layers)) {
    const Layer& layer = layer_result_of(*node)->call->layer;
    if (!ends_mask_in_keras_3_16(layer, node)) continue;
    LayerAccess::state(layer).ends_mask = true;
    names.push_back(layer.name());
  }
  if (names.empty()) return;
  warn({.code = "mask-lost",
        .message = fmt::format("what follows '{}' takes padding for real steps", names.front()),
        .facts = {"Keras 3.16, which saved the model, ends a mask there; it was loaded to give the "
                  "same results"},
        .fix = "to leave padding out, load it with {.keep_masks = true}; it may then need more "
               "training"});
}

void warn_of_masks_lost_in_keras(const Model& model, const std::vector<Layer>& layers,
                                 bool in_keras_3_16) {
  StrippedMasks stripped;
  for (const NodePtr& node : layer_calls(model, layers)) {
    const Layer& layer = layer_result_of(*node)->call->layer;
    // Keras has no mask from there on, so only the first fault is one.
    std::string fault = keras_mask_fault(layer, sources_of(*node), stripped);
    if (fault.empty() && in_keras_3_16 && ends_mask_in_keras_3_16(layer, node)) {
      fault = fmt::format("as of version 3.16, '{}' ends the mask", layer.name());
    }
    if (fault.empty()) continue;
    warn({.code = "mask-lost",
          .message = "Keras loses this model's mask and Candor keeps it, so their results differ "
                     "on padded data",
          .facts = {"in Keras, " + fault},
          .fix = "compare the two on sequences with no padding; a model that was trained in one "
                 "may need more training in the other"});
    return;
  }
}

}  // namespace candor::detail
