#include "backend/cuda/kernels/kernels.h"

// Kernels that move values without changing them.

namespace candor::detail::cuda {
namespace {

/// Calls `use` with a type that is as large as the dtype, and for a float its own.
template <class Use>
Kernel with_size(DType dtype, Use use) {
  switch (size_of(dtype)) {
    case 1: return use(std::uint8_t{});
    case 2: return use(std::uint16_t{});
    case 4: return use(float{});
    default: return use(double{});
  }
}

/// Where each of the arrays that an instruction takes or gives whole lies in the other.
std::vector<std::pair<Scattered, std::int64_t>> places_of(const Instruction& instruction) {
  if (instruction.op != Op::concat && instruction.op != Op::split) {
    const Value& whole =
        instruction.op == Op::strided_read ? instruction.outputs[0] : instruction.inputs[0];
    return {{{whole.shape, instruction.get<Strides>()}, whole.elements()}};
  }
  const bool joins = instruction.op == Op::concat;
  const Value& result = joins ? instruction.outputs[0] : instruction.inputs[0];
  const std::int64_t rows = extent(result.shape, 0, instruction.get<Axis>().index);
  std::vector<std::pair<Scattered, std::int64_t>> places;
  Strides strides{0, {result.elements() / rows, 1}};
  for (const Value& part : joins ? instruction.inputs : instruction.outputs) {
    places.emplace_back(Scattered({rows, part.elements() / rows}, strides), part.elements());
    strides.offset += part.elements() / rows;
  }
  return places;
}

}  // namespace

void start_from(const void* base, void* result, std::size_t bytes, const Launcher& gpu) {
  if (base == result) return;
  Batcher<Copies> copies(gpu);
  copies.add({base, result, static_cast<std::int64_t>(bytes)});
  copies.flush();
}

Kernel make_copy(const Instruction& instruction, Launcher& gpu) {
  const Value& result = instruction.outputs[0];
  if (instruction.op == Op::receive) {
    return {[&gpu, offset = instruction.get<Transfer>().offset,
             bytes = static_cast<std::int64_t>(result.bytes())](const Operands& io) {
      Batcher<Copies> copies(gpu);
      copies.add({io.in(1) + offset, io.outputs[0], bytes});
      copies.flush();
    }};
  }
  return {[&gpu, parts = instruction.inputs](const Operands& io) {
    Batcher<Copies> copies(gpu);
    std::int64_t done = 0;
    for (std::size_t i = 0; i < parts.size(); ++i) {
      const auto bytes = static_cast<std::int64_t>(parts[i].bytes());
      copies.add({io.inputs[i], io.out<std::byte>() + done, bytes});
      done += bytes;
    }
    copies.flush();
  }};
}

Kernel make_strided_copy(const Instruction& instruction, Launcher& gpu) {
  const Value& result = instruction.outputs[0];
  const bool reads = instruction.op == Op::strided_read || instruction.op == Op::split;
  const bool writes = instruction.op == Op::strided_write;
  const bool adds = writes && instruction.inputs.size() == 2;
  const bool leaves_gaps = writes && !adds && instruction.inputs[0].elements() < result.elements();
  Kernel kernel = with_size(result.dtype, [&]<class T>(T) -> Kernel {
    return {[=, &gpu, places = places_of(instruction)](const Operands& io) {
      if (leaves_gaps) gpu.fill(io.outputs[0], 0, result.bytes());
      if (adds) start_from(io.inputs[1], io.outputs[0], result.bytes(), gpu);
      for (std::size_t i = 0; i < places.size(); ++i) {
        auto* whole = static_cast<T*>(reads ? io.outputs[i] : io.inputs[i]);
        auto* larger = static_cast<T*>(reads ? io.inputs[0] : io.outputs[0]);
        gpu.launch(places[i].second, StridedCopy<T>{places[i].first, whole, larger, reads, adds});
      }
    }};
  });
  if (adds) kernel.overwritable = {1};
  return kernel;
}

Kernel make_gather(const Instruction& instruction, Launcher& gpu) {
  const Value& result = instruction.outputs[0];
  const int axis = instruction.get<Axis>().index;
  const std::int64_t picks = instruction.inputs[1].elements();
  const Folding table = folding_of(instruction.inputs[0].shape, axis, axis + 1);
  return with_size(result.dtype, [&]<class T>(T) -> Kernel {
    return {[=, &gpu](const Operands& io) {
      gpu.launch(result.elements(), Gather<T>{table.folded, picks, table.inner, io.in<T>(0),
                                              io.in<std::int32_t>(1), io.out<T>()});
    }};
  });
}

}  // namespace candor::detail::cuda
