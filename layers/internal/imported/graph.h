#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "candor/config.h"
#include "candor/layer.h"

// An ONNX graph as plain data, and the layers that run it. Nothing here needs ONNX's library, so
// a build without that can load a model that was imported and then saved.

namespace candor::detail::imported {

/// Where the axes of a value lie, beside the file's order of (first, second, spatial axes...).
enum class Layout : std::uint8_t {
  file,
  channels_last,  ///< (first, spatial axes..., second)
  kernel,         ///< (spatial axes..., second, first)
};

struct GraphNode {
  std::string type;
  std::string name{};
  std::vector<std::string> inputs{};   ///< Empty text for one that is left out.
  std::vector<std::string> outputs{};  ///< The same, and for one that nothing uses.
  Config attributes{};
};

/// An input or an output.
struct GraphEnd {
  std::string name;
  std::optional<DType> dtype{};  ///< An output without one has whatever its node gives.
  Shape shape{};                 ///< With a symbol for each open size.
  Layout layout = Layout::file;
};

struct GraphWeight {
  enum class Use : std::uint8_t { learned, statistic, fixed };

  Tensor value;
  Use use = Use::learned;
  Layout layout = Layout::file;
};

struct Graph {
  std::int64_t opset = 0;
  std::vector<GraphEnd> inputs{};
  std::vector<GraphEnd> outputs{};
  std::vector<GraphNode> nodes{};  ///< Each after those that it uses.
  std::map<std::string, Tensor> constants{};
  std::map<std::string, GraphWeight> weights{};
};

/// For one of TensorProto's numbers. Nothing for a type that tensors cannot hold.
std::optional<DType> dtype_for(std::int64_t onnx_type);

/// What keeps the node from being run, as in "Loop" or "LSTM with clip". Empty if nothing does.
std::string obstacle_in(const GraphNode& node);

/// Drops what no output needs.
void prune(Graph& graph);

/// From a pruned graph whose stored tensors are all `weights`: a functional model with a layer for
/// each node, or, if its inputs are not batches of any size, one layer for it all.
Layer make_network(Graph graph);

/// The kinds of those layers all start with this, as in "OnnxConv".
inline constexpr std::string_view kind_prefix = "Onnx";

/// Makes one again from its config(), with weights of zeros.
Layer remake_layer(const Config& config);

}  // namespace candor::detail::imported
