#include <algorithm>
#include <vector>

#include "plan/passes.h"

namespace candor::detail {
namespace {

/// One input of an instruction.
struct Use {
  Instruction* reader;
  std::size_t input;
};

bool is_worth_compacting(const Instruction& scatter) {
  if (scatter.op != Op::scatter_add || scatter.inputs.size() != 2) return false;
  const Value& table = scatter.outputs.front();
  const std::int64_t picked = scatter.inputs[0].elements();
  return scatter.get<Axis>().index == 0 && table.dtype == DType::float32 && picked > 0 &&
         4 * picked < table.elements();
}

bool can_read_rows(const Use& use, const Value& table) {
  const Instruction& reader = *use.reader;
  return reader.op == Op::all_finite ||
         (reader.op == Op::update && !reader.fused.rows_argument &&
          reader.outputs.front().shape == table.shape &&
          reader.inputs[use.input].shape == table.shape &&
          std::ranges::count(reader.inputs, table.storage, &Value::storage) == 1);
}

void read_rows(const Use& use, const Value& rows, const Value& places) {
  Instruction& reader = *use.reader;
  if (reader.op == Op::update) {
    reader.fused.rows_argument = use.input;
    reader.inputs.push_back(places);
  } else {
    // A bound covers whole inputs, from the first on.
    std::int64_t before = 0;
    for (std::size_t i = 0; i < use.input; ++i) before += reader.inputs[i].elements();
    std::int64_t& bounded = std::get<Bound>(reader.attributes).elements;
    if (bounded > before) bounded -= reader.inputs[use.input].elements() - rows.elements();
  }
  reader.inputs[use.input] = rows;
}

}  // namespace

void fuse_sparse_gradients(Program& program) {
  if (std::ranges::none_of(program.instructions, is_worth_compacting)) return;
  std::vector<std::vector<Use>> uses(program.storages);
  for (Instruction& reader : program.instructions) {
    for (std::size_t i = 0; i < reader.inputs.size(); ++i) {
      uses[reader.inputs[i].storage].push_back({&reader, i});
    }
  }
  for (Instruction& scatter : program.instructions) {
    if (!is_worth_compacting(scatter)) continue;
    const Value table = scatter.outputs.front();
    const auto can_read = [&](const Use& use) { return can_read_rows(use, table); };
    if (std::ranges::count(program.outputs, table.storage) > 0 ||
        !std::ranges::all_of(uses[table.storage], can_read)) {
      continue;
    }
    const std::int64_t picks = scatter.inputs[1].elements();
    const Value rows{table.storage, table.shape.with(0, picks), table.dtype};
    const Value places{program.storages++, {picks}, DType::int32};
    scatter.fused.table_rows = table.shape[0];
    scatter.outputs = {rows, places};
    for (const Use& use : uses[table.storage]) read_rows(use, rows, places);
  }
}

}  // namespace candor::detail
