#include "plan/backend.h"

#include <algorithm>
#include <cstring>
#include <optional>

#include "backend/cpu/host_arena.h"
#include "backend/cpu/kernels.h"
#include "backend/cpu/simd/loops.h"
#include "backend/cpu/thread_team.h"
#include "backend/cpu/updates.h"
#include "base/thread_state.h"
#include "plan/communicator.h"
#include "plan/passes.h"
#include "plan/profile.h"

namespace candor::detail {
namespace cpu {
namespace {

/// About how many values a thread could stream through in the time that this takes.
double work_of(const Instruction& instruction) {
  const auto size = [](const Value& value) { return static_cast<double>(value.elements()); };
  double work = size(instruction.outputs.front());
  for (const Value& input : instruction.inputs) work += size(input);
  if (std::holds_alternative<AttentionSettings>(instruction.attributes)) {
    return work + multiplications_of(instruction) / 16;
  }
  const bool is_product = instruction.op == Op::matmul || instruction.op == Op::conv ||
                          instruction.op == Op::conv_input_grad ||
                          instruction.op == Op::conv_kernel_grad;
  return is_product ? 4 * work : work;
}

/// How many of the `available` threads are worth waking.
int useful_threads(const Program& program, int available) {
  constexpr double least_shared_work = 65'536;
  const bool worthwhile = std::ranges::any_of(program.instructions, [](const Instruction& i) {
    return i.row_blocks != nullptr || work_of(i) >= least_shared_work;
  });
  return worthwhile ? available : 1;
}

/// In a program that trains nothing, marks the instructions whose second input comes from outside.
void mark_inference(Program& program) {
  const auto trains = [](const Instruction& i) {
    return i.op == Op::update || i.op == Op::conv_kernel_grad ||
           (i.op == Op::matmul && i.get<Transposes>().a);
  };
  if (std::ranges::any_of(program.instructions, trains)) return;
  for (Instruction& instruction : program.instructions) {
    instruction.infers = instruction.inputs.size() > 1 &&
                         std::ranges::binary_search(program.inputs, instruction.inputs[1].storage);
  }
}

/// A primitive that has a reference kernel has tuned ones for float32 at most.
bool needs_reference(const Instruction& instruction) {
  return instruction.primitive->reference != nullptr &&
         (instruction.op == Op::plain || instruction.outputs.front().dtype != DType::float32);
}

Kernel make_reference(const Instruction& instruction) {
  std::vector<Array> arrays;
  for (const auto* values : {&instruction.inputs, &instruction.outputs}) {
    for (const Value& value : *values) arrays.push_back({nullptr, value.shape, value.dtype});
  }
  const auto run = [arrays, inputs = instruction.inputs.size(), attributes = instruction.attributes,
                    kernel = instruction.primitive->reference](const Operands& io) mutable {
    for (std::size_t i = 0; i < arrays.size(); ++i) {
      arrays[i].data = i < inputs ? io.inputs[i] : io.outputs[i - inputs];
    }
    kernel({std::span(arrays).first(inputs), std::span(arrays).subspan(inputs), attributes});
  };
  return {.run = run, .name = "reference"};
}

}  // namespace

Kernel make_kernel(const Instruction& instruction) {
  loops();  // A bad CANDOR_ISA is reported here, and not from inside a parallel region.
  if (instruction.op == Op::update) return {};  // See UpdateRunner.
  if (instruction.row_blocks != nullptr) return make_row_blocks(instruction);
  if (gives_only_zeros(instruction)) {
    return {[bytes = instruction.outputs.front().bytes()](const Operands& io) {
      std::memset(io.outputs[0], 0, bytes);
    }};
  }
  if (needs_reference(instruction)) return make_reference(instruction);
  switch (instruction.op) {
    case Op::map: return make_map(instruction);
    case Op::all_finite: return make_all_finite(instruction);
    case Op::unit_range: return make_unit_range(instruction);
    case Op::iota: return make_iota(instruction);
    case Op::random: return make_random(instruction);
    case Op::strided_read:
    case Op::strided_write: return make_strided_copy(instruction);
    case Op::concat:
    case Op::split: return make_concat(instruction);
    case Op::gather: return make_gather(instruction);
    case Op::scatter_add: return make_scatter_add(instruction);
    case Op::reduce: return make_reduce(instruction);
    case Op::matmul: return make_matmul(instruction);
    case Op::softmax:
    case Op::log_softmax: return make_softmax(instruction);
    case Op::cross_entropy:
    case Op::cross_entropy_grad: return make_cross_entropy(instruction);
    case Op::conv:
    case Op::conv_input_grad:
    case Op::conv_kernel_grad: return make_convolution(instruction);
    case Op::pool:
    case Op::unpool: return make_pooling(instruction);
    case Op::moments: return make_moments(instruction);
    case Op::batch_norm: return make_batch_norm(instruction);
    case Op::batch_norm_sums: return make_batch_norm_sums(instruction);
    case Op::batch_norm_grad: return make_batch_norm_grad(instruction);
    case Op::recurrence: return make_recurrence(instruction);
    case Op::recurrence_grad: return make_recurrence_grad(instruction);
    case Op::row_norm: return make_row_norm(instruction);
    case Op::row_norm_grad: return make_row_norm_grad(instruction);
    case Op::attention: return make_attention(instruction);
    case Op::attention_grad: return make_attention_grad(instruction);
    case Op::send: return make_send(instruction);
    case Op::await: return make_await(instruction);
    case Op::receive: return make_receive(instruction);
    case Op::leaf:
    case Op::view:
    case Op::part:
    case Op::update:
    case Op::plain: break;
  }
  throw Fault{{.code = "internal", .message = name_of(instruction) + " has no kernel"}};
}

namespace {

class CpuPlan final : public Plan {
 public:
  CpuPlan(Program program, int threads, HostArena& arena)
      : Plan(std::move(program), make_kernel),
        threads_(threads),
        memory_(arena),
        updates_(std::span(program_.instructions).subspan(first_update_)) {}

  std::vector<BufferPtr> run(const PlanRun& run) override {
    std::vector<BufferPtr> results;
    run_again(run, results);
    return results;
  }

  void run_again(const PlanRun& run, std::vector<BufferPtr>& results) override {
    std::byte* arena = memory_.at_least(arena_bytes());
    for (std::size_t i = 0; i < run.inputs.size(); ++i) {
      addresses_[program_.inputs[i]] = (*run.inputs[i])->data();
    }
    results.resize(outputs_.size());
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      const Output& output = outputs_[i];
      BufferPtr& result = results[i];
      if (BufferPtr reused = reused_by(output, run, results)) result = std::move(reused);
      if (result == nullptr) result = make_pooled<Buffer>(output.bytes);
      if (output.is_written()) result->keep_only(nullptr);
      addresses_[output.storage] = result->data();
    }
    bind(arena);
    if (!kernels_.empty()) launch(run);
    if (run.communicator != nullptr && first_update_ == kernels_.size()) run.communicator->vote();
  }

 private:
  void launch(const PlanRun& run) {
    const ThreadTeam team(threads_);
    if (profiling()) {
      task_logs_.assign(kernels_.size(), {});
      moments_.assign(1, Moment::clock::now());
    }
    for (std::size_t i = 0; i < first_update_; ++i) {
      if (run.communicator != nullptr) run.communicator->poll();
      try {
        profiled(i, [&] { kernels_[i].run(operands_for(i, run)); });
      } catch (Fault& fault) {
        throw LocatedFault{std::move(fault.diagnostic), program_.instructions[i].source};
      }
    }
    if (first_update_ == kernels_.size()) return;
    if (run.communicator != nullptr) {
      run.communicator->poll();
      run.communicator->vote();
    }
    profiled(first_update_,
             [&] { updates_.run([&](std::size_t i) { return operands_of(first_update_ + i); }); });
  }

  Operands operands_for(std::size_t i, const PlanRun& run) const {
    Operands io = operands_of(i, run.communicator);
    if (const std::optional<Kernel::Packing>& packing = kernels_[i].packing) {
      const auto input =
          std::ranges::lower_bound(program_.inputs, program_.instructions[i].inputs[1].storage);
      io.packed =
          (*run.inputs[input - program_.inputs.begin()])->packed(packing->layout, packing->packer);
    }
    return io;
  }

  template <class Work>
  void profiled(std::size_t i, Work work) {
    if (moments_.empty()) return work();
    const auto end_log = [](TaskLog*) { thread_state.task_log = nullptr; };
    const std::unique_ptr<TaskLog, decltype(end_log)> log(thread_state.task_log = &task_logs_[i]);
    work();
    moments_.push_back(Moment::clock::now());
  }

  int threads_;
  HostArena& memory_;
  UpdateRunner updates_;
};

class CpuBackend final : public Backend {
 public:
  void fuse(Program& program) const override {
    fuse_transposes(program, Broadcasts::any);
    fuse_row_blocks(program);
    fuse_upsampling(program);
    fuse_neighbours(program);
    fuse_elementwise(program);
    fuse_reductions(program);
    fuse_loss_gradients(program);
    fuse_sparse_gradients(program);
  }

  std::unique_ptr<Plan> make_plan(Program program, int threads) override {
    mark_inference(program);
    const int useful = useful_threads(program, threads);
    const ThreadTeam team(useful);
    return std::make_unique<CpuPlan>(std::move(program), useful, arena_);
  }

  std::size_t arena_bytes() const override { return arena_.size(); }

 private:
  HostArena arena_;
};

}  // namespace
}  // namespace cpu

std::unique_ptr<Backend> open_cpu() { return std::make_unique<cpu::CpuBackend>(); }

}  // namespace candor::detail
