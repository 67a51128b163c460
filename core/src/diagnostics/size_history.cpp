#include "diagnostics/size_history.h"

#include <algorithm>
#include <ranges>

#include "diagnostics/report.h"
#include "graph/node.h"

namespace candor::detail {
namespace {

Size2D sides(const Node& node) { return {node.shape[1], node.shape[2]}; }

/// The image that `node` was made from, looking past weights and the reshaping of biases.
const Node* image_before(const Node& node) {
  for (const NodePtr& input : node.inputs) {
    if (input->shape.rank() == 4 && input->shape[0] == node.shape[0] && !input->variable) {
      return input.get();
    }
  }
  return nullptr;
}

std::string rounding_by(const Node& node, std::int64_t from, std::int64_t to, std::int64_t stride) {
  return fmt::format("; {} rounds {} {} to {}", describe_maker(node), from,
                     to * stride > from ? "up" : "down", to);
}

}  // namespace

SizeHistory size_history(const Tensor& images) {
  if (images.rank() != 4) return {};
  std::vector<const Node*> changes;  // Nodes whose size differs from their input's, last first.
  const Node* first = node_of(images).get();
  while (const Node* before = image_before(*first)) {
    if (sides(*before) != sides(*first)) changes.push_back(first);
    first = before;
  }
  if (changes.empty()) return {};

  const auto is_square = [](const Node* node) { return node->shape[1] == node->shape[2]; };
  const bool square = is_square(first) && std::ranges::all_of(changes, is_square);
  const auto spell = [&](Size2D size) {
    return square ? fmt::to_string(size.height) : fmt::format("{}x{}", size.height, size.width);
  };

  Size2D size = sides(*first);
  std::string chain = "height and width go " + spell(size);
  std::string roundings;
  std::int64_t multiple = 1;
  for (const Node* node : std::views::reverse(changes)) {
    const Size2D next = sides(*node);
    chain += " -> " + spell(next);
    if (node->op() == Op::conv || node->op() == Op::pool) {
      const Size2D strides = std::get<Window>(node->attributes).strides;
      multiple *= std::max(strides.height, strides.width);
      if (size.height % strides.height != 0) {
        roundings += rounding_by(*node, size.height, next.height, strides.height);
      } else if (size.width % strides.width != 0) {
        roundings += rounding_by(*node, size.width, next.width, strides.width);
      }
    }
    size = next;
  }
  return {chain + roundings, roundings.empty() ? 0 : multiple};
}

}  // namespace candor::detail
