#include <cstring>

#include "backend/cpu/kernels.h"
#include "backend/cpu/parallel.h"
#include "plan/communicator.h"

// Kernels that move values into and out of the replicas' buckets.

namespace candor::detail::cpu {
namespace {

void copy_values(const Partition& values, std::size_t size, const std::byte* from, std::byte* to) {
  values.run([=](int, std::int64_t begin, std::int64_t end) {
    std::memcpy(to + begin * size, from + begin * size, (end - begin) * size);
  });
}

}  // namespace

Kernel make_send(const Instruction& instruction) {
  std::vector<Partition> parts;
  parts.reserve(instruction.inputs.size());
  for (const Value& input : instruction.inputs) parts.emplace_back(input.elements());
  return {[parts, size = size_of(instruction.inputs[0].dtype),
           bucket = instruction.get<Transfer>().bucket](const Operands& io) {
    std::byte* to = io.communicator->outbox(bucket);
    for (std::size_t i = 0; i < parts.size(); ++i) {
      copy_values(parts[i], size, io.in<std::byte>(i), to);
      to += parts[i].count() * size;
    }
    io.communicator->send(bucket);
    *io.out<std::uint8_t>() = 1;
  }};
}

Kernel make_await(const Instruction& instruction) {
  return {[bucket = instruction.get<Transfer>().bucket](const Operands& io) {
    *io.out<std::uint8_t>() = io.communicator->await(bucket) ? 1 : 0;
  }};
}

Kernel make_receive(const Instruction& instruction) {
  const Slice::Extent own = instruction.slice.of(instruction.outputs.front().elements());
  return {[own, values = Partition(own.size), size = size_of(instruction.outputs[0].dtype),
           from = instruction.get<Transfer>()](const Operands& io) {
    const std::byte* sums = io.communicator->sums(from.bucket) + from.offset * size;
    copy_values(values, size, sums + own.begin * size, io.out<std::byte>() + own.begin * size);
  }};
}

}  // namespace candor::detail::cpu
