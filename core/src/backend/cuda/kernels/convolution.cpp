#include <algorithm>

#include "backend/cuda/kernels/cudnn_convolution.h"
#include "backend/cuda/kernels/folding.h"
#include "backend/cuda/kernels/patches.h"

// Chooses how a convolution is computed, and computes those that are ours.

namespace candor::detail::cuda {
extern int tune_mode;  // TUNE
namespace {

Convolution convolution_of(const Instruction& instruction) {
  const Op pass = instruction.op;
  const Shape first = as_volumes(instruction.inputs[0].shape);
  const Shape other = as_volumes(
      (pass == Op::conv_kernel_grad ? instruction.inputs[1] : instruction.outputs[0]).shape);
  const bool is_transposed = pass == Op::conv_input_grad;
  return {pass, is_transposed ? other : first, is_transposed ? first : other,
          instruction.get<Window>()};
}

/// Those that an epilogue reads only at the place that it writes.
std::vector<std::size_t> overwritable_by(const Fused& fused) {
  std::vector<std::size_t> inputs;
  if (fused.addend) inputs.push_back(fused.addend_at());
  if (fused.mask) inputs.push_back(fused.mask_at());
  return inputs;
}

Kernel depthwise(const Instruction& instruction, const std::vector<Patches>& all, Launcher& gpu) {
  const Value& result = instruction.outputs[0];
  const std::int64_t channels = instruction.inputs[0].shape[-1];
  if (instruction.op != Op::conv_kernel_grad) {
    const auto run = [=, &gpu, fused = instruction.fused](const Operands& io) {
      for (const auto& [source, taps, target] : all) {
        Depthwise work{
            channels, source, io.in(1), taps, target, io.out(), epilogue_of(fused, channels, io)};
        work.images.values = io.in(0);
        gpu.launch(work.items(), work);
      }
    };
    return {run, 0, overwritable_by(instruction.fused), "depthwise"};
  }
  const Patches& patches = all.front();
  const Folding shape{1, patches.target.count, divide_up(patches.taps.count, lanes) * channels};
  const Kernel fold = make_fold(shape, gpu, [=](const Operands& io) {
    DepthwiseGradient rule{channels, patches.source, io.in(1), patches.taps, io.out()};
    rule.images.values = io.in(0);
    return rule;
  });
  const auto run = [=, &gpu](const Operands& io) {
    if (patches.taps.count * channels < result.elements())
      gpu.fill(io.outputs[0], 0, result.bytes());
    fold.run(io);
  };
  return {run, fold.scratch_bytes, {}, "depthwise"};
}

Product product_of(const Convolution& c, const Patches& patches) {
  const auto& [source, taps, target] = patches;
  const Indexer filters = indexer({{c.y[-1], 1}});
  if (c.pass == Op::conv) return {source, {nullptr, filters, taps}, target};
  if (c.pass == Op::conv_input_grad) {
    return {source, {nullptr, indexer({{c.x[-1], c.y[-1]}}), taps}, target};
  }
  return {{nullptr, source.depth, source.lines, source.frame}, {nullptr, filters, target}, taps};
}

Kernel in_tiles(const Instruction& instruction, const Convolution& c,
                const std::vector<Patches>& all, Launcher& gpu) {
  const Deep deep = c.pass == Op::conv              ? Deep::left
                    : c.pass == Op::conv_input_grad ? Deep::both
                                                    : Deep::neither;
  std::vector<Product> parts;
  for (const Patches& patches : all) parts.push_back(product_of(c, patches));
  constexpr std::size_t at_once = decltype(Products::blocks)::capacity;
  std::vector<TiledProduct> products;
  for (std::size_t first = 0; first < parts.size(); first += at_once) {
    products.emplace_back(deep,
                          std::span(parts).subspan(first, std::min(at_once, parts.size() - first)),
                          std::array<Indexer, 3>{}, parts.size() <= at_once, gpu);
  }
  const std::int64_t elements = instruction.outputs[0].elements();
  const std::int64_t columns = instruction.outputs[0].shape[-1];
  const int shares = products.front().shares();
  const std::size_t shares_bytes =
      shares > 1 ? divide_up(shares * elements, lanes) * sizeof(Lanes<float>) : 0;
  const bool skips_taps =
      c.pass == Op::conv_kernel_grad && parts[0].rows.count * columns < elements;
  const Fused fused = instruction.fused;
  const Kernel join = make_fold({1, shares, elements}, gpu, [=](const Operands& io) {
    return FinishedSum{reinterpret_cast<float*>(io.scratch - shares_bytes), io.out(), columns,
                       epilogue_of(fused, columns, io)};
  });
  const auto run = [=, &gpu](const Operands& io) {
    float* out = shares > 1 ? reinterpret_cast<float*>(io.scratch) : io.out();
    const Epilogue epilogue = shares > 1 ? Epilogue() : epilogue_of(fused, columns, io);
    if (skips_taps) gpu.fill(out, 0, shares * elements * sizeof(float));
    for (const TiledProduct& product : products) {
      product.launch({io.in(0), io.in(1), out, epilogue, {}, elements});
    }
    if (shares > 1) join.run({io.inputs, io.outputs, io.scratch + shares_bytes});
  };
  return {run, shares_bytes + join.scratch_bytes, overwritable_by(fused), products.front().name()};
}

/// A 1x1 convolution with no stride is a product of matrices as they lie.
Kernel as_matmul(Instruction instruction, const Convolution& c, Launcher& gpu) {
  const Shape x{c.x.without(-1).elements(), c.x[-1]};
  const Shape kernel{c.x[-1], c.y[-1]};
  const Shape y = x.with(1, c.y[-1]);
  const Transposes transposes{c.pass == Op::conv_kernel_grad, c.pass == Op::conv_input_grad};
  instruction.attributes = transposes;
  instruction.inputs[0].shape = transposes.b ? y : x;
  instruction.inputs[1].shape = transposes.a ? y : kernel;
  instruction.outputs[0].shape = transposes.a ? kernel : transposes.b ? x : y;
  return make_matmul(instruction, gpu);
}

}  // namespace

Kernel make_convolution(const Instruction& instruction, Launcher& gpu) {
  const Convolution c = convolution_of(instruction);
  const bool is_pointwise = c.window.axes == Window::Axes{} && c.window.groups == 1;
  if (is_pointwise && (tune_mode == 0 || tune_mode == 3)) return as_matmul(instruction, c, gpu);
  const bool is_depthwise = c.window.groups > 1 && c.window.groups == c.x[-1] && c.x[-1] == c.y[-1];
  const bool is_ours =
      tune_mode == 1 ? false
                     : is_depthwise ||
                           (c.window.groups == 1 &&
                            (instruction.precision == ProductPrecision::float32 || tune_mode == 2));
  if (const auto patches = is_ours ? patches_of(c) : std::nullopt) {
    return is_depthwise ? depthwise(instruction, *patches, gpu)
                        : in_tiles(instruction, c, *patches, gpu);
  }
  return with_epilogue(make_cudnn_convolution(instruction, gpu), instruction, gpu);
}

}  // namespace candor::detail::cuda
