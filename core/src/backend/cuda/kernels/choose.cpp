#include <algorithm>
#include <string_view>

#include "backend/cuda/kernels/kernels.h"
#include "base/report.h"

namespace candor::detail::cuda {

namespace {

using Maker = Kernel (*)(const Instruction&, Launcher&);

/// Null if the GPU has none for this Op::plain.
Maker maker_for(const Primitive& primitive) {
  constexpr std::array<std::pair<std::string_view, Maker>, 4> makers{
      {{"argsort", make_argsort},
       {"cumsum", make_cumsum},
       {"first_occurrences", make_first_occurrences},
       {"replace_rows", make_scatter}}};
  for (const auto& [name, maker] : makers) {
    if (name == primitive.name) return maker;
  }
  return nullptr;
}

bool takes(const Instruction& instruction, DType dtype) {
  const auto is_among = [&](std::initializer_list<Op> ops) {
    return std::ranges::count(ops, instruction.op) > 0;
  };
  if (is_among({Op::strided_read, Op::strided_write, Op::concat, Op::split, Op::gather})) {
    return true;
  }
  if (dtype == DType::float16 || dtype == DType::bfloat16) return false;
  if (instruction.op == Op::update) {
    return dtype == instruction.computes_in || dtype == DType::boolean;
  }
  return size_of(dtype) < 8 || is_among({Op::map, Op::plain, Op::reduce, Op::scatter_add,
                                         Op::matmul, Op::softmax, Op::log_softmax, Op::all_finite});
}

}  // namespace

void require_gpu_kernel(const Instruction& instruction) {
  const auto reject = [](const std::string& what, const char* fix) {
    throw Fault{
        {.code = "not-on-device", .message = "a GPU has no kernel for " + what, .fix = fix}};
  };
  if (instruction.op == Op::plain && maker_for(*instruction.primitive) == nullptr) {
    reject(name_of(instruction), "compute this on the CPU");
  }
  for (const auto* values : {&instruction.inputs, &instruction.outputs}) {
    for (const Value& value : *values) {
      if (takes(instruction, value.dtype)) continue;
      reject(fmt::format("{} in {}", name_of(instruction), value.dtype),
             "compute this on the CPU, or cast the tensor to float32 or int32 first");
    }
  }
}

Kernel make_kernel(const Instruction& instruction, Launcher& gpu) {
  if (gives_only_zeros(instruction)) {
    return {[&gpu, bytes = instruction.outputs.front().bytes()](const Operands& io) {
      gpu.fill(io.outputs[0], 0, bytes);
    }};
  }
  switch (instruction.op) {
    case Op::map: return make_map(instruction, gpu);
    case Op::all_finite:
    case Op::await: return make_all_finite(instruction, gpu);
    case Op::iota:
    case Op::random: return make_generator(instruction, gpu);
    case Op::unit_range:
    case Op::send:
    case Op::receive: return make_copy(instruction, gpu);
    case Op::strided_read:
    case Op::strided_write:
    case Op::concat:
    case Op::split: return make_strided_copy(instruction, gpu);
    case Op::gather: return make_gather(instruction, gpu);
    case Op::scatter_add: return make_scatter(instruction, gpu);
    case Op::reduce: return make_reduce(instruction, gpu);
    case Op::matmul: return make_matmul(instruction, gpu);
    case Op::softmax:
    case Op::log_softmax:
    case Op::cross_entropy:
    case Op::cross_entropy_grad: return make_softmax(instruction, gpu);
    case Op::conv:
    case Op::conv_input_grad:
    case Op::conv_kernel_grad: return make_convolution(instruction, gpu);
    case Op::pool:
    case Op::unpool: return make_pooling(instruction, gpu);
    case Op::moments: return make_moments(instruction, gpu);
    case Op::batch_norm: return make_batch_norm(instruction, gpu);
    case Op::batch_norm_sums: return make_batch_norm_sums(instruction, gpu);
    case Op::batch_norm_grad: return make_batch_norm_grad(instruction, gpu);
    case Op::row_norm: return make_row_norm(instruction, gpu);
    case Op::row_norm_grad: return make_row_norm_grad(instruction, gpu);
    case Op::attention:
    case Op::attention_grad: return make_attention(instruction, gpu);
    case Op::recurrence: return make_recurrence(instruction, gpu);
    case Op::recurrence_grad: return make_recurrence_grad(instruction, gpu);
    case Op::plain: return maker_for(*instruction.primitive)(instruction, gpu);
    case Op::leaf:
    case Op::view:
    case Op::part:
    case Op::update: break;
  }
  throw Fault{{.code = "internal", .message = name_of(instruction) + " has no kernel on a GPU"}};
}

}  // namespace candor::detail::cuda
