#include "ops/table_rows.h"

#include <unordered_map>

#include "backend/math/table_rows.h"
#include "candor/ops.h"
#include "ops/internal.h"

namespace candor::detail {
namespace {

void first_occurrences_reference(const KernelArguments& io) {
  const auto count = static_cast<std::int32_t>(io.inputs[0].shape.elements());
  std::unordered_map<std::int32_t, std::int32_t> firsts(count);
  for (std::int32_t i = 0; i < count; ++i) {
    io.outputs[0].as<std::int32_t>()[i] =
        firsts.try_emplace(io.inputs[0].as<std::int32_t>()[i], i).first->second;
  }
}

void replace_rows_reference(const KernelArguments& io) {
  const Array& table = io.outputs[0];
  std::memcpy(table.data, io.inputs[0].data, table.shape.elements() * size_of(table.dtype));
  write_table_rows(table, io.inputs[1], io.inputs[2].as<std::byte>());
}

/// The inputs of a gather's gradient: the rows, their places, and perhaps what they are added to.
Nodes scattered_by(const Node& node) {
  if (node.op() != Op::scatter_add || std::get<Axis>(node.attributes).index != 0) return {};
  const std::scoped_lock lock(graph_mutex());
  return node.inputs;
}

}  // namespace

std::optional<TableRows> rows_of_gradient(const Tensor& gradient) {
  Tensors places;
  Tensors values;
  for (NodePtr node = node_of(gradient); node != nullptr;) {
    const Nodes inputs = scattered_by(*node);
    if (inputs.empty()) return std::nullopt;
    const std::int64_t count = inputs[1]->shape.elements();
    places.push_back(reshape(tensor_of(inputs[1]), {count}));
    values.push_back(reshape(tensor_of(inputs[0]), gradient.shape().with(0, count)));
    node = inputs.size() > 2 ? inputs[2] : nullptr;
  }
  return TableRows{concat(places), concat(values)};
}

Tensor first_occurrences(const Tensor& places) {
  static constexpr Primitive primitive{.reference = first_occurrences_reference,
                                       .name = "first_occurrences"};
  return record(primitive, nodes_of(places), places.shape(), DType::int32, Arguments{});
}

Tensor sum_rows(const TableRows& rows, std::int64_t count) {
  static constexpr Primitive primitive{Op::scatter_add};
  return record(primitive, nodes_of(rows.values, rows.places), rows.values.shape().with(0, count),
                rows.values.dtype(), Axis{0});
}

Tensor replace_rows(const Tensor& table, const TableRows& rows) {
  static constexpr Primitive primitive{.reference = replace_rows_reference, .name = "replace_rows"};
  return record(primitive, nodes_of(table, rows.places, rows.values), table.shape(), table.dtype(),
                Arguments{});
}

}  // namespace candor::detail
