#include "backend/cuda/plan.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>

#include "plan/profile.h"

namespace candor::detail::cuda {
namespace {

/// Makes each bucket the result of its send, so that the arena has room for it while it is in use.
void give_buckets_storage(Program& program) {
  std::vector<Value> buckets(program.buckets.size());
  for (Instruction& instruction : program.instructions) {
    const auto* transfer = std::get_if<Transfer>(&instruction.attributes);
    if (transfer == nullptr) continue;
    Value& bucket = buckets[transfer->bucket];
    if (instruction.op == Op::send) {
      const Bucket& kind = program.buckets[transfer->bucket];
      instruction.outputs[0] =
          bucket = {instruction.outputs[0].storage, {kind.elements}, kind.dtype};
    } else if (instruction.op == Op::await) {
      instruction.inputs[0] = bucket;
    } else {
      instruction.inputs.push_back(bucket);
    }
  }
}

Program for_a_gpu(Program program) {
  give_buckets_storage(program);
  add_verdicts(program);
  return program;
}

Kernel kernel_for(const Instruction& instruction, Launcher& gpu) {
  require_gpu_kernel(instruction);
  if (instruction.op == Op::update) return {};
  Kernel kernel = make_kernel(instruction, gpu);
  return has_verdict(instruction) ? with_verdict(std::move(kernel), instruction, gpu) : kernel;
}

}  // namespace

GpuPlan::GpuPlan(Program program, Device& device)
    : Plan(for_a_gpu(std::move(program)),
           [&](const Instruction& instruction) {
             return kernel_for(instruction, device.launcher());
           }),
      device_(device),
      is_captured_(!profiling() && (first_update_ >= 6 || !program_.buckets.empty())),
      updates_(std::span(program_.instructions).subspan(first_update_)) {
  for (const Instruction& instruction : program_.instructions) {
    if (has_verdict(instruction)) checks_.push_back({judge_of(instruction), instruction.source});
  }
  assign_slots();
  cut_stretches();
}

GpuPlan::~GpuPlan() {
  const DeviceGuard scope(device_.queue().device_index());
  stretches_.clear();
}

/// Tiny values have slots in any plan, as they come from or go to the host's memory.
void GpuPlan::assign_slots() {
  std::vector<std::size_t> bytes(program_.storages);
  std::vector<bool> wants_slot(program_.storages);
  for (const Instruction& instruction : program_.instructions) {
    const bool updates = instruction.op == Op::update;
    for (std::size_t i = 0; i < instruction.inputs.size(); ++i) {
      const Value& input = instruction.inputs[i];
      bytes[input.storage] = input.bytes();
      const bool is_state = updates && i < instruction.outputs.size();
      if (!is_state && (input.bytes() <= Literal::most_bytes || (is_captured_ && !updates))) {
        wants_slot[input.storage] = true;
      }
    }
  }
  const auto take = [this](std::size_t size) {
    const std::size_t slot = layout_.bytes;
    layout_.bytes += (size / Buffer::alignment + 1) * Buffer::alignment;
    return slot;
  };
  for (const int storage : program_.inputs) {
    input_slots_.push_back(wants_slot[storage] ? take(bytes[storage]) : no_slot);
  }
  for (const Output& output : outputs_) {
    const bool has_slot = output.is_written() && output.update_state == none &&
                          (is_captured_ || output.bytes <= Queue::cell_bytes);
    output_slots_.push_back(has_slot ? take(output.bytes) : no_slot);
  }
}

void GpuPlan::cut_stretches() {
  const std::vector<Instruction>& code = program_.instructions;
  for (std::size_t i = 0; i < first_update_; ++i) {
    if (i == 0 || code[i].op == Op::await || code[i - 1].op == Op::send) {
      stretches_.push_back({i, i});
    }
    ++stretches_.back().end;
  }
}

std::vector<BufferPtr> GpuPlan::run(const PlanRun& run) {
  const DeviceGuard scope(device_.queue().device_index());
  std::byte* arena = device_.arena_of(arena_bytes());
  copy_in(run, arena);
  std::vector<BufferPtr> results = make_results(run, arena);
  bind(arena);
  capture(arena);
  launch_stretches(run.communicator);
  copy_out(results);
  check_verdicts(results, run.defer);
  if (run.communicator != nullptr) run.communicator->vote();
  launch_updates(run, results);
  results.resize(results.size() - checks_.size());
  return results;
}

bool GpuPlan::reads_in_place(std::size_t input, const void* address) {
  constexpr int most_captures = 4;
  const void*& home = homes_[input];
  if (!has_run_) home = address;
  if (home == nullptr) return false;
  if (home == address && captures_ < most_captures) return true;
  home = nullptr;
  captured_arena_ = nullptr;
  return false;
}

void GpuPlan::copy_in(const PlanRun& run, std::byte* arena) {
  homes_.resize(input_slots_.size());
  Batcher<Copies> copies(device_.launcher());
  Batcher<Literals> literals(device_.launcher());
  for (std::size_t i = 0; i < input_slots_.size(); ++i) {
    Buffer& buffer = **run.inputs[i];
    const auto bytes = static_cast<std::int64_t>(buffer.size());
    void*& address = addresses_[program_.inputs[i]];
    if (input_slots_[i] == no_slot) {
      address = device_.address_of(buffer);
      continue;
    }
    const bool is_literal = buffer.size() <= Literal::most_bytes && buffer.is_on_host();
    // A cell is in the host's memory, which is too slow to be read by many threads.
    const bool may_stay = !is_literal && buffer.size() > Queue::cell_bytes;
    address = may_stay ? device_.address_of(buffer) : nullptr;
    if (reads_in_place(i, address)) continue;
    std::byte* slot = arena + input_slots_[i];
    address = slot;
    if (is_literal) {
      Literal literal{slot, bytes, {}};
      std::memcpy(literal.bytes.data(), buffer.data(), buffer.size());
      literals.add(literal);
    } else {
      copies.add({device_.address_of(buffer), slot, bytes});
    }
  }
  copies.flush();
  literals.flush();
}

std::vector<BufferPtr> GpuPlan::make_results(const PlanRun& run, std::byte* arena) {
  std::vector<BufferPtr> results;
  results.reserve(outputs_.size());
  for (const Output& output : outputs_) {
    const std::size_t slot = output_slots_[results.size()];
    BufferPtr result = reused_by(output, run, results);
    if (result == nullptr) result = device_.make_buffer(output.bytes);
    if (output.is_written()) {
      addresses_[output.storage] = slot != no_slot ? arena + slot : device_.address_of(*result);
    }
    results.push_back(std::move(result));
  }
  return results;
}

/// Not on its first run, in which the libraries load their code, and which may be its only one.
/// With a communicator it is, after a run that exchanges nothing: loading code can wait for NCCL,
/// which may be waiting for a thread that the loading holds up.
void GpuPlan::capture(std::byte* arena) {
  const bool is_first_run = !std::exchange(has_run_, true);
  if (is_first_run && program_.buckets.empty()) return;
  if (is_first_run) launch_kernels({0, first_update_});
  if (!is_captured_ || arena == captured_arena_) return;
  captured_arena_ = nullptr;
  for (Stretch& stretch : stretches_) {
    stretch.graph = device_.launcher().capture([&] { launch_kernels(stretch); });
  }
  captured_arena_ = arena;
  ++captures_;
}

void GpuPlan::launch_stretches(Communicator* communicator) {
  const std::unique_ptr<Exchange> exchange =
      program_.buckets.empty() ? nullptr : open_exchange(device_, *communicator, program_.buckets);
  moments_.clear();
  if (profiling()) {
    device_.queue().wait();
    moments_.push_back(Moment::clock::now());
  }
  for (const Stretch& stretch : stretches_) {
    const Instruction& first = program_.instructions[stretch.begin];
    const Instruction& last = program_.instructions[stretch.end - 1];
    if (first.op == Op::await) {
      exchange->await(first.get<Transfer>().bucket, addresses_[first.inputs[0].storage]);
    }
    if (stretch.graph != nullptr) {
      device_.launcher().replay(stretch.graph);
    } else {
      launch_kernels(stretch);
    }
    if (last.op == Op::send) {
      exchange->send(last.get<Transfer>().bucket, addresses_[last.outputs[0].storage]);
    }
  }
  if (exchange != nullptr) exchange->close();
}

void GpuPlan::launch_kernels(const Stretch& stretch) {
  for (std::size_t i = stretch.begin; i < stretch.end; ++i) {
    kernels_[i].run(operands_of(i));
    if (!profiling()) continue;
    device_.queue().wait();
    moments_.push_back(Moment::clock::now());
  }
}

void GpuPlan::copy_out(std::span<const BufferPtr> results) {
  Batcher<Copies> copies(device_.launcher());
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (output_slots_[i] == no_slot) continue;
    copies.add({addresses_[outputs_[i].storage], device_.address_of(*results[i]),
                static_cast<std::int64_t>(outputs_[i].bytes)});
  }
  copies.flush();
}

void GpuPlan::check_verdicts(std::span<const BufferPtr> results, const Deferral& defer) const {
  const std::span<const BufferPtr> verdicts = results.last(checks_.size());
  for (std::size_t i = 0; i < checks_.size(); ++i) {
    const Judge& judge = checks_[i].judge;
    if (defer) {
      defer([judge, verdict = verdicts[i]] { return !judge(verdict->data()); });
    } else if (std::optional<Fault> fault = judge(verdicts[i]->data())) {
      throw LocatedFault{std::move(fault->diagnostic), checks_[i].source};
    }
  }
}

void GpuPlan::launch_updates(const PlanRun& run, std::span<const BufferPtr> results) {
  if (first_update_ == kernels_.size()) return;
  for (std::size_t i = 0; i < results.size(); ++i) {
    // The step is about to read its gate and its loss, which then need not wait for the updates.
    if (!run.defer && output_slots_[i] != no_slot && outputs_[i].bytes <= sizeof(float)) {
      results[i]->data();
    }
  }
  updates_.launch(device_.launcher(),
                  [this](std::size_t i) { return operands_of(first_update_ + i); });
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (outputs_[i].update_state != none && outputs_[i].bytes > 0) {
      results[i]->keep_only(&device_.queue());
    }
  }
  if (!profiling()) return;
  device_.queue().wait();
  moments_.push_back(Moment::clock::now());
}

}  // namespace candor::detail::cuda
