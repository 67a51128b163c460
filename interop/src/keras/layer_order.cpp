#include "keras/layer_order.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <utility>

namespace candor::detail {

std::vector<std::size_t> keras_layer_order(const std::vector<GraphCall>& calls,
                                           const std::vector<std::size_t>& outputs,
                                           std::size_t layer_count) {
  constexpr std::ptrdiff_t unmet = -1;
  std::vector<std::ptrdiff_t> met_as(layer_count, unmet);
  std::ptrdiff_t met = 0;
  std::vector<bool> seen(calls.size());
  std::vector<std::size_t> finished;
  std::vector<std::pair<std::size_t, std::size_t>> path;  // Each call, and its next source.
  const auto enter = [&](std::size_t call) {
    if (seen[call]) return;
    seen[call] = true;
    if (met_as[calls[call].layer] == unmet) met_as[calls[call].layer] = met++;
    path.emplace_back(call, 0);
  };
  for (const std::size_t output : outputs) {
    for (enter(output); !path.empty();) {
      auto& [call, next] = path.back();
      if (next < calls[call].sources.size()) {
        enter(calls[call].sources[next++]);
      } else {
        finished.push_back(call);
        path.pop_back();
      }
    }
  }

  std::vector<std::ptrdiff_t> call_depth(calls.size());
  std::vector<std::ptrdiff_t> layer_depth(layer_count);
  for (const std::size_t call : std::views::reverse(finished)) {
    std::ptrdiff_t& depth = layer_depth[calls[call].layer];
    depth = std::max(depth, call_depth[call]);
    for (const std::size_t source : calls[call].sources) {
      call_depth[source] = std::max(call_depth[source], depth + 1);
    }
  }

  std::vector<std::size_t> order(layer_count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(
      order, {}, [&](std::size_t layer) { return std::pair(-layer_depth[layer], met_as[layer]); });
  return order;
}

}  // namespace candor::detail
