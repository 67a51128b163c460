#include <algorithm>

#include "plan/passes.h"
#include "plan/rewriter.h"

namespace candor::detail {
namespace {

bool is_map(const Instruction& instruction, Function function) {
  return instruction.op == Op::map && instruction.get<Function>() == function;
}

bool is_relu(const Instruction& instruction) {
  return is_map(instruction, Function::relu) || is_map(instruction, Function::relu6);
}

bool is_mask(const Instruction& instruction) {
  return is_map(instruction, Function::relu_grad) || is_map(instruction, Function::relu6_grad);
}

float cap_of(const Instruction& map) {
  return is_map(map, Function::relu6) || is_map(map, Function::relu6_grad) ? 6 : no_cap;
}

/// Whether every input is float32 and has the output's shape.
bool is_unbroadcast(const Instruction& instruction) {
  return std::ranges::all_of(instruction.inputs, [&](const Value& input) {
    return input.dtype == DType::float32 && input.shape == instruction.outputs.front().shape;
  });
}

bool is_product(const Instruction& instruction) {
  return instruction.op == Op::matmul || instruction.op == Op::conv ||
         instruction.op == Op::conv_input_grad;
}

/// The parts of a Fused, in the order in which they are applied.
enum class Stage { result, bias, norm, addend, relu, mask };

Stage last_stage(const Fused& fused) {
  if (fused.mask) return Stage::mask;
  if (fused.relu) return Stage::relu;
  if (fused.addend) return Stage::addend;
  if (fused.norm) return Stage::norm;
  return fused.bias ? Stage::bias : Stage::result;
}

/// The instruction that made `value` for one reader only, if it can go on to `stage`.
Instruction* host_for(Stage stage, const Value& value, Rewriter& rewriter) {
  Instruction* made = rewriter.sole_producer(value);
  if (made == nullptr && value.shape.rank() > 2) {  // A product takes all leading axes as its rows.
    const Shape rows{value.shape.without(-1).elements(), value.shape[-1]};
    made = rewriter.sole_producer({value.storage, rows, value.dtype});
  }
  if (made == nullptr || last_stage(made->fused) >= stage || gives_only_zeros(*made)) {
    return nullptr;
  }
  if (made->op == Op::batch_norm) {
    return stage == Stage::addend || stage == Stage::relu ? made : nullptr;
  }
  // Its result is rearranged after the last stage, so no whole tensor would line up with it.
  const bool is_rearranged = made->op == Op::conv && made->fused.upsampled;
  if (is_rearranged && (stage == Stage::addend || stage == Stage::mask)) return nullptr;
  return is_product(*made) ? made : nullptr;
}

/// `host` goes on to give `guest`'s result, in its own shape.
void take_in(Instruction& host, Instruction& guest, Rewriter& rewriter) {
  guest.outputs.front().shape = host.outputs.front().shape;
  rewriter.take_over(host, guest);
}

void fuse_add(Instruction& add, Rewriter& rewriter) {
  // The second side first: as the later one, it has the less far to move.
  for (const int side : {1, 0}) {
    const Value other = add.inputs[1 - side];
    const Shape& shape = add.inputs[side].shape;
    const bool is_bias = shape.rank() > 1 && other.shape == Shape{shape[-1]};
    if (other.dtype != DType::float32 || (!is_bias && other.shape != shape)) continue;
    Instruction* host = host_for(is_bias ? Stage::bias : Stage::addend, add.inputs[side], rewriter);
    if (host == nullptr) continue;
    (is_bias ? host->fused.bias : host->fused.addend) = true;
    host->inputs.push_back(other);
    take_in(*host, add, rewriter);
    return;
  }
}

/// Only where the statistics are given, as otherwise they are a second reader of the product.
void fuse_norm(Instruction& norm, Rewriter& rewriter) {
  Instruction* host = host_for(Stage::norm, norm.inputs[0], rewriter);
  if (host == nullptr) return;
  host->fused.norm = static_cast<float>(norm.get<NormSettings>().epsilon);
  host->inputs.insert(host->inputs.end(), norm.inputs.begin() + 1, norm.inputs.end());
  take_in(*host, norm, rewriter);
}

void fuse_relu(Instruction& relu, Rewriter& rewriter) {
  Instruction* host = host_for(Stage::relu, relu.inputs[0], rewriter);
  if (host == nullptr) return;
  host->fused.relu = true;
  host->fused.cap = cap_of(relu);
  take_in(*host, relu, rewriter);
}

void fuse_mask(Instruction& mask, Rewriter& rewriter) {
  Instruction* host = host_for(Stage::mask, mask.inputs[0], rewriter);
  if (host == nullptr || host->fused.relu || !is_unbroadcast(mask)) return;
  host->fused.mask = true;
  host->fused.cap = cap_of(mask);
  host->inputs.push_back(mask.inputs[1]);
  take_in(*host, mask, rewriter);
}

/// The sums move up to where their gradient is masked, since a shortcut may use it before them.
void fuse_sums(Instruction& sums, Rewriter& rewriter) {
  Instruction* mask = rewriter.producer(sums.inputs[0]);
  if (mask == nullptr || !is_mask(*mask) || !is_unbroadcast(*mask)) return;
  const auto is_ready = [&](const Value& value) { return rewriter.is_ready_before(value, *mask); };
  if (!is_ready(sums.inputs[1]) || !is_ready(sums.inputs[2])) return;

  sums.fused.mask = true;
  sums.fused.cap = cap_of(*mask);
  sums.inputs[0] = mask->inputs[0];
  sums.inputs.push_back(mask->inputs[1]);
  sums.outputs.push_back(mask->outputs.front());
  const Instruction* add = rewriter.sole_producer(mask->inputs[0]);
  if (add != nullptr && is_map(*add, Function::add) && is_unbroadcast(*add)) {
    sums.fused.addend = true;
    sums.inputs[0] = add->inputs[0];
    sums.inputs.push_back(add->inputs[1]);
    rewriter.drop(*add);
  }
  rewriter.move(sums, *mask);
}

}  // namespace

void fuse_neighbours(Program& program) {
  Rewriter rewriter(program);
  for (Instruction& instruction : program.instructions) {
    if (is_map(instruction, Function::add)) {
      fuse_add(instruction, rewriter);
    } else if (is_relu(instruction)) {
      fuse_relu(instruction, rewriter);
    } else if (is_mask(instruction)) {
      fuse_mask(instruction, rewriter);
    } else if (instruction.op == Op::batch_norm) {
      fuse_norm(instruction, rewriter);
    } else if (instruction.op == Op::batch_norm_sums) {
      fuse_sums(instruction, rewriter);
    }
  }
  std::move(rewriter).finish();
}

}  // namespace candor::detail
