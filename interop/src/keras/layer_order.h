#pragma once

#include <cstddef>
#include <vector>

namespace candor::detail {

/// One call of a layer in a functional model, or an input.
struct GraphCall {
  std::size_t layer;
  std::vector<std::size_t> sources{};  ///< The calls that made its arguments.
};

/// The layers, numbered from 0, in the order that Keras works out from their connections when it
/// loads a model, and by which it finds their weights: the furthest from the outputs first, and
/// among equals the first that a search from the outputs meets.
std::vector<std::size_t> keras_layer_order(const std::vector<GraphCall>& calls,
                                           const std::vector<std::size_t>& outputs,
                                           std::size_t layer_count);

}  // namespace candor::detail
