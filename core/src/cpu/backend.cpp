#include "plan/backend.h"

#include <omp.h>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include <algorithm>
#include <cstring>

#include "cpu/kernels.h"
#include "cpu/simd/loops.h"

namespace candor::detail {
namespace cpu {
namespace {

/// Arithmetic on denormals is many times slower. The OpenMP threads are shared with the host
/// program, so each gets its own setting back.
void flush_denormals([[maybe_unused]] bool on) {
#ifdef __x86_64__
  constexpr unsigned flush_to_zero = 0x8000;
  constexpr unsigned denormals_are_zero = 0x0040;
  constexpr unsigned all_traps_masked = 0x1F80;  // With rounding to nearest.
  static constinit thread_local unsigned saved = all_traps_masked;
  if (on) saved = _mm_getcsr();
  _mm_setcsr(on ? all_traps_masked | flush_to_zero | denormals_are_zero : saved);
#endif
}

class ThreadTeam {
 public:
  explicit ThreadTeam(int threads) : threads_(threads) {
    omp_set_dynamic(0);
    omp_set_num_threads(threads);
    on_each_thread(true);
  }
  ThreadTeam(const ThreadTeam&) = delete;
  ThreadTeam& operator=(const ThreadTeam&) = delete;
  ~ThreadTeam() {
    on_each_thread(false);
    omp_set_num_threads(host_threads_);
    omp_set_dynamic(host_dynamic_);
  }

 private:
  void on_each_thread(bool flush) const {
    if (threads_ == 1) {
      flush_denormals(flush);
      return;
    }
#pragma omp parallel
    flush_denormals(flush);
  }

  int threads_;
  int host_threads_ = omp_get_max_threads();
  int host_dynamic_ = omp_get_dynamic();
};

bool is_empty(const Value& value) { return value.elements() == 0; }

/// Whether the result is all zeros because every sum in it has no terms.
bool sums_nothing(const Instruction& instruction) {
  switch (instruction.op) {
    case Op::matmul:
    case Op::conv:
    case Op::conv_input_grad:
    case Op::conv_kernel_grad:
    case Op::strided_write:
    case Op::moments:
    case Op::batch_norm_sums: return std::ranges::any_of(instruction.inputs, is_empty);
    default: return false;
  }
}

/// About how many values a thread could stream through in the time that this takes.
double work_of(const Instruction& instruction) {
  const auto size = [](const Value& value) { return static_cast<double>(value.elements()); };
  double work = size(instruction.outputs.front());
  for (const Value& input : instruction.inputs) work += size(input);
  const bool is_product = instruction.op == Op::matmul || instruction.op == Op::conv ||
                          instruction.op == Op::conv_input_grad ||
                          instruction.op == Op::conv_kernel_grad;
  return is_product ? 4 * work : work;
}

class CpuBackend final : public Backend {
 public:
  void activate(int threads, const std::function<void()>& work) const override {
    const ThreadTeam team(threads);
    work();
  }

  int useful_threads(const Program& program, int available) const override {
    constexpr double least_shared_work = 65'536;
    const bool worthwhile = std::ranges::any_of(
        program.instructions, [](const Instruction& i) { return work_of(i) >= least_shared_work; });
    return worthwhile ? available : 1;
  }

  Kernel make_kernel(const Instruction& instruction) const override {
    loops();  // A bad CANDOR_ISA is reported here, and not from inside a parallel region.
    if (std::ranges::all_of(instruction.outputs, is_empty) || sums_nothing(instruction)) {
      return {[bytes = instruction.outputs.front().bytes()](const Operands& io) {
        std::memset(io.outputs[0], 0, bytes);
      }};
    }
    switch (instruction.op) {
      case Op::map:
      case Op::update:
        return instruction.slice.count > 1 ? make_sliced_update(instruction)
                                           : make_elementwise(instruction);
      case Op::all_finite: return make_all_finite(instruction);
      case Op::unit_range: return make_unit_range(instruction);
      case Op::iota: return make_iota(instruction);
      case Op::random: return make_random(instruction);
      case Op::strided_read:
      case Op::strided_write: return make_strided_copy(instruction);
      case Op::concat: return make_concat(instruction);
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
      case Op::send: return make_send(instruction);
      case Op::await: return make_await(instruction);
      case Op::receive: return make_receive(instruction);
      case Op::leaf:
      case Op::view: break;
    }
    throw Fault{{.code = "internal", .message = "a leaf or a view reached the CPU back end"}};
  }
};

}  // namespace
}  // namespace cpu

const Backend& cpu_backend() {
  static const cpu::CpuBackend backend;
  return backend;
}

}  // namespace candor::detail
