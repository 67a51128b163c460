#include <array>
#include <cmath>
#include <span>

#include "backend/cpu/batched_products.h"
#include "backend/cpu/conv/blocks.h"
#include "backend/cpu/few_rows.h"
#include "backend/cpu/kernels.h"
#include "backend/cpu/onednn/onednn.h"

// Convolutions and matrix products as kernels, with the work that was fused into them.

namespace candor::detail::cpu {
namespace {

/// Finds a product's Epilogue among its operands.
class EpilogueReader {
 public:
  explicit EpilogueReader(const Instruction& instruction)
      : fused_(instruction.fused), columns_(instruction.outputs[0].shape[-1]) {}

  /// It takes the start of the scratch memory.
  std::int64_t scratch_floats() const {
    return fused_.norm ? round_up(2 * columns_, cache_line) : 0;
  }

  /// The inputs that are read only at the place being written.
  std::vector<std::size_t> overwritable() const {
    std::vector<std::size_t> inputs;
    if (fused_.addend) inputs.push_back(fused_.addend_at());
    if (fused_.mask) inputs.push_back(fused_.mask_at());
    return inputs;
  }

  Epilogue read(const Operands& io) const {
    Epilogue epilogue{.shift = fused_.bias ? io.in(Fused::bias_at) : nullptr,
                      .addend = fused_.addend ? io.in(fused_.addend_at()) : nullptr,
                      .mask = fused_.mask ? io.in(fused_.mask_at()) : nullptr,
                      .relu = fused_.relu,
                      .cap = fused_.cap};
    if (!fused_.norm) return epilogue;
    const float* moments = io.in(fused_.norm_at());
    auto* scale = reinterpret_cast<float*>(io.scratch);
    float* shift = scale + columns_;
    for (std::int64_t c = 0; c < columns_; ++c) {
      scale[c] = io.in(fused_.norm_at() + 1)[c] / std::sqrt(moments[columns_ + c] + *fused_.norm);
      shift[c] = ((fused_.bias ? io.in(Fused::bias_at)[c] : 0) - moments[c]) * scale[c] +
                 io.in(fused_.norm_at() + 2)[c];
    }
    epilogue.scale = scale;
    epilogue.shift = shift;
    return epilogue;
  }

 private:
  Fused fused_;
  std::int64_t columns_;
};

Kernel kernel_of(const Algorithm& algorithm, const Instruction& instruction) {
  const EpilogueReader epilogue(instruction);
  const auto run = [epilogue, multiply = algorithm.run](const Operands& io) {
    multiply({io.in(0), io.in(1), io.out(), epilogue.read(io),
              reinterpret_cast<float*>(io.scratch) + epilogue.scratch_floats(),
              reinterpret_cast<const float*>(io.packed)});
  };
  return {run, (epilogue.scratch_floats() + algorithm.scratch_floats) * sizeof(float),
          epilogue.overwritable(), algorithm.name, algorithm.packing};
}

/// Adds a pass for the epilogue to a kernel that has none. oneDNN's own ReLU would turn NaN into 0
/// and hide a broken input or weight.
Kernel finished(Kernel kernel, const Instruction& instruction) {
  if (instruction.inputs.size() == 2 && !instruction.fused.relu) return kernel;
  const EpilogueReader reader(instruction);
  const std::int64_t columns = instruction.outputs[0].shape[-1];
  const Partition rows(instruction.outputs[0].elements() / columns, columns);
  kernel.scratch_bytes = std::max(kernel.scratch_bytes, reader.scratch_floats() * sizeof(float));
  kernel.run = [=, multiply = std::move(kernel.run)](const Operands& io) {
    multiply(io);
    const Epilogue epilogue = reader.read(io);
    rows.run([&](int, std::int64_t begin, std::int64_t end) {
      loops().products.finish_rows(moved(epilogue, 0, begin * columns), end - begin, columns,
                                   io.out() + begin * columns);
    });
  };
  return kernel;
}

Kernel finished(const Algorithm& algorithm, const Instruction& instruction) {
  Instruction bare = instruction;
  bare.fused = {};
  return finished(kernel_of(algorithm, bare), instruction);
}

/// In two dimensions wherever it can be, as those have the most algorithms.
Convolution convolution_of(const Instruction& instruction) {
  const auto& window = instruction.get<Window>();
  const auto flattest = [&](const Value& value) {
    const Shape& shape = value.shape;
    const bool planes_are_apart = shape.rank() == 5 && window.depth() == WindowAxis{};
    return planes_are_apart ? shape.without(0).with(0, shape[0] * shape[1]) : as_images(shape);
  };
  const Op pass = instruction.op;
  const Shape first = flattest(instruction.inputs[0]);
  const Shape other =
      flattest(pass == Op::conv_kernel_grad ? instruction.inputs[1] : instruction.outputs[0]);
  const bool is_transposed = pass == Op::conv_input_grad;
  return {pass,   is_transposed ? other : first, is_transposed ? first : other,
          window, instruction.precision,         instruction.infers};
}

/// A matrix product as a pass of a 1x1 convolution.
Convolution convolution_of(const Product& p) {
  const auto pixels = [](std::int64_t count, std::int64_t channels) {
    return Shape{1, 1, count, channels};
  };
  const Window point;
  if (p.transpose_a) return {Op::conv_kernel_grad, pixels(p.k, p.m), pixels(p.k, p.n), point};
  if (p.transpose_b) return {Op::conv_input_grad, pixels(p.m, p.n), pixels(p.m, p.k), point};
  return {Op::conv, pixels(p.m, p.k), pixels(p.m, p.n), point};
}

/// Sets `total` to the sum of what `compute(block, to)` writes for each block of `terms`. `spare`
/// is as large as `total`, unless there is only one block.
template <class Compute>
void sum_blocks(Range terms, std::int64_t at_once, std::span<float> total, float* spare,
                Compute compute) {
  terms.in_blocks(at_once, [&](Range some) {
    compute(some, some.begin == terms.begin ? total.data() : spare);
    if (some.begin == terms.begin) return;
    const std::array<Lane<float>, 2> sides{{{total.data()}, {spare}}};
    loops().map(Function::add, sides.data(), total.data(), std::ssize(total));
  });
}

Kernel sgemm_kernel(const ProductBatch& batch) {
  const Product p = batch.product;
  const std::int64_t at_once = p.k > most_unblocked_terms ? block_terms : p.k;
  const std::size_t results = p.m * p.n;
  const auto run = [=](const Operands& io) {
    for (std::int64_t i = 0; i < batch.count; ++i) {
      sum_blocks({0, p.k}, at_once, {io.out() + i * results, results},
                 reinterpret_cast<float*>(io.scratch), [&](Range terms, float* to) {
                   onednn()->multiply(p, terms.begin, terms.size(), io.in(0) + batch.a(i),
                                      io.in(1) + batch.b(i), to);
                 });
    }
  };
  return {.run = run,
          .scratch_bytes = at_once < p.k ? results * sizeof(float) : 0,
          .name = "oneDNN sgemm"};
}

/// oneDNN may add all of a batch's pixels to one accumulator, so a large batch goes in blocks.
Kernel grouped_kernel_gradient(const Convolution& c, std::size_t weights) {
  const std::int64_t images = c.x[0];
  const std::int64_t pixels = c.y.without(-1).elements();
  if (pixels <= 16 * most_unblocked_terms) return onednn()->make_convolution(c);
  const std::int64_t at_once =
      std::clamp<std::int64_t>(2 * block_terms / (pixels / images), 1, images);
  const auto kernel_for = [&](std::int64_t count) {
    return onednn()->make_convolution({c.pass, c.x.with(0, count), c.y.with(0, count), c.window});
  };
  const Kernel whole = kernel_for(at_once);
  const Kernel last = kernel_for((images - 1) % at_once + 1);
  const std::size_t spare_bytes =
      round_up(static_cast<std::int64_t>(weights), cache_line) * sizeof(float);
  const auto run = [=](const Operands& io) {
    sum_blocks(
        {0, images}, at_once, {io.out(), weights}, reinterpret_cast<float*>(io.scratch),
        [&](Range some, void* to) {
          const auto start = [&](std::size_t input, const Shape& shape) -> void* {
            return static_cast<float*>(io.inputs[input]) + some.begin * (shape.elements() / images);
          };
          const std::array inputs{start(0, c.x), start(1, c.y)};
          (some.end < images ? whole : last).run({inputs.data(), &to, io.scratch + spare_bytes});
        });
  };
  return {run, spare_bytes + std::max(whole.scratch_bytes, last.scratch_bytes), {}, whole.name};
}

}  // namespace

Kernel make_convolution(const Instruction& instruction) {
  const Convolution c = convolution_of(instruction);
  if (c.is_depthwise()) return kernel_of(depthwise(c), instruction);
  if (c.window.groups > 1 && onednn() != nullptr) {
    return c.pass == Op::conv_kernel_grad
               ? grouped_kernel_gradient(c, instruction.outputs[0].elements())
               : finished(onednn()->make_convolution(c), instruction);
  }
  if (c.window.groups > 1) return finished(group_by_group(c), instruction);
  if (instruction.fused.upsampled) return kernel_of(upsampled(c), instruction);
  return c.has_long_patches() ? finished(choose_algorithm(c), instruction)
                              : kernel_of(choose_algorithm(c), instruction);
}

Kernel make_matmul(const Instruction& instruction) {
  const ProductBatch batch =
      product_batch(instruction.inputs[0].shape, instruction.inputs[1].shape,
                    instruction.outputs[0].shape, instruction.get<Transposes>());
  const Product& p = batch.product;
  const bool is_long = p.k > most_unblocked_terms;
  // With a transposed left side it is a kernel's gradient, which adds in blocks.
  const bool is_like_a_layer = batch.count == 1 && (p.transpose_a ? !p.transpose_b : !is_long);
  Convolution c = convolution_of(p);
  c.precision = instruction.precision;
  c.infers = instruction.infers;
  // Reading the weights is all that a few rows cost, and kept in bfloat16 they are half as large.
  const bool keeps_pairs = c.infers && paired_loops(c) != nullptr;
  if (is_like_a_layer && has_few_rows(p) && !keeps_pairs) {
    return finished(make_few_rows(p), instruction);
  }
  // Packing a few rows' weights would cost more than using them, unless they are kept.
  const bool is_small = p.k * p.n <= 1 << 16;
  if (is_like_a_layer && (p.transpose_a || p.m >= 4 || (c.infers && is_small) || keeps_pairs)) {
    return p.transpose_a ? finished(choose_algorithm(c), instruction)
                         : kernel_of(choose_algorithm(c), instruction);
  }
  const bool is_skinny = p.m < 4 && !is_small;
  if ((is_long || is_skinny) && onednn() != nullptr) {
    return finished(sgemm_kernel(batch), instruction);
  }
  return finished(is_skinny && is_like_a_layer ? make_few_rows(p) : make_batched_products(batch),
                  instruction);
}

}  // namespace candor::detail::cpu
