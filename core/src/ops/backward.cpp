#include "ops/backward.h"

#include <algorithm>
#include <unordered_map>

#include "candor/ops.h"
#include "ops/internal.h"

namespace candor::detail {

Tensor Backward::forward_value(int index) const {
  return tensor_of(adjoints_.recomputation.stand_in(walk_[index], node()));
}

void Backward::accumulate(std::size_t i, const Tensor& gradient) {
  Tensor& total = adjoints_.of_nodes[walk_.inputs(index_)[i]];
  Tensor part =
      cast(sum_to(gradient, input_shape(i)), real_dtype(walk_[walk_.inputs(index_)[i]]->dtype));
  total = total.defined() ? total + part : std::move(part);
}

Tensor Backward::transposed_by(const Primitive& transposed, const Tensor& base) const {
  Nodes inputs = nodes_of(upstream());
  for (std::size_t i = 1; i < input_count(); ++i) inputs.push_back(node_of(input(i)));
  if (base.defined()) inputs.push_back(node_of(base));
  return record(transposed, std::move(inputs), input_shape(0), dtype(), node().attributes);
}

void Backward::give_transposed(const Primitive& transposed) {
  give(0, [&] { return transposed_by(transposed, {}); });
}

void Backward::add_transposed(const Primitive& transposed) {
  Tensor& total = adjoints_.of_nodes[walk_.inputs(index_)[0]];
  if (needs(0)) total = transposed_by(transposed, total);
}

void Backward::give_to_tuple() {
  const int tuple = walk_.inputs(index_)[0];
  std::vector<Tensor>& results = adjoints_.of_tuples[tuple];
  results.resize(walk_[tuple]->carried<Tuple>()->results.size());
  results[attributes<Axis>().index] = adjoints_.of_nodes[tuple] = upstream();
}

Tensors Backward::upstreams() const {
  std::vector<Tensor> gradients = adjoints_.of_tuples.at(index_);
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    const auto& [shape, result_dtype] = node().carried<Tuple>()->results[i];
    if (!gradients[i].defined()) gradients[i] = zeros(shape, real_dtype(result_dtype));
  }
  return gradients;
}

Tensor Backward::result(std::size_t i) const {
  static constexpr Primitive constant_part{Op::part};
  const auto& [shape, result_dtype] = node().carried<Tuple>()->results[i];
  return record(constant_part, nodes_of(output()), shape, result_dtype, Axis{static_cast<int>(i)});
}

void pass_gradient(Backward& b) {
  b.give(0, [&] { return b.upstream(); });
}

void Backward::differentiate(const std::function<Tensor(const Tensors&)>& definition) {
  // Fresh aliases that end the walk keep these derivatives partial, even if one input was made
  // from another.
  static constexpr Primitive boundary{Op::view, pass_gradient};
  Tensors aliases;
  for (std::size_t i = 0; i < input_count(); ++i) {
    aliases.push_back(record(boundary, nodes_of(input(i)), input_shape(i), input(i).dtype()));
  }
  const Tensor result = definition(aliases);
  const Walk walk = walk_from(nodes_of(result), [](const Node& node) {
    const bool is_own_alias = node.primitive == &boundary;
    return is_own_alias ? 0 : differentiable_inputs(node);
  });
  const std::vector<Tensor> gradients = backpropagate(walk, upstream(), aliases);
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    if (gradients[i].defined()) give(i, [&] { return gradients[i]; });
  }
}

Walk walk_backward(const Tensor& output) {
  const NodePtr& root = node_of(output);
  const std::scoped_lock lock(graph_mutex());
  return {std::span(&root, 1), differentiable_inputs};
}

std::vector<Tensor> backpropagate(const Walk& walk, const Tensor& seed,
                                  std::span<const char> wanted) {
  PooledVector<Need> needed(walk.size());
  const auto feeds_on_needed = [&](int index) {
    return std::ranges::any_of(walk.inputs(index),
                               [&](int input) { return needed[input] != Need::none; });
  };
  for (int i = 0; i < walk.size(); ++i) {
    if (!is_floating(walk[i]->dtype)) continue;
    if (wanted[i] != 0) {
      needed[i] = Need::target;
    } else if (feeds_on_needed(i)) {
      needed[i] = Need::on_the_way;
    }
  }

  Adjoints adjoints{std::vector<Tensor>(walk.size()), {}, Recomputation(walk)};
  std::vector<Tensor>& gradients = adjoints.of_nodes;
  gradients[walk.roots().front()] = seed;
  for (int i = walk.size() - 1; i >= 0; --i) {
    if (!gradients[i].defined() || !feeds_on_needed(i)) continue;
    const Node& node = *walk[i];
    // A gradient is reported at the line and layer of the op that it differentiates.
    const UnmaskedScope site(site_of(node));
    Backward backward(walk, i, needed, adjoints);
    (node.primitive == &mark_primitive ? pass_gradient : node.primitive->vjp)(backward);
  }
  return std::move(gradients);
}

std::vector<Tensor> backpropagate(const Walk& walk, const Tensor& seed, const Tensors& wanted) {
  std::unordered_map<const Node*, int> positions;
  for (const Tensor& tensor : wanted) positions[node_of(tensor).get()] = -1;
  std::vector<char> marks(walk.size());
  for (int i = 0; i < walk.size(); ++i) {
    if (const auto found = positions.find(walk[i].get()); found != positions.end()) {
      found->second = i;
      marks[i] = 1;
    }
  }
  const std::vector<Tensor> all = backpropagate(walk, seed, marks);
  std::vector<Tensor> gradients;
  for (const Tensor& tensor : wanted) {
    const int position = positions[node_of(tensor).get()];
    gradients.push_back(position < 0 ? Tensor() : all[position]);
  }
  return gradients;
}

}  // namespace candor::detail
