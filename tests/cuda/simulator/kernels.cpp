#include <cstring>
#include <vector>

#include "backend/cuda/work/launch.h"
#include "cuda/simulator/machine.h"

// Runs our own kernels, in place of launch.cu.

namespace candor::detail::cuda {
namespace {

using namespace simulator;

template <class Kind>
class SimulatedBlock {
 public:
  explicit SimulatedBlock(int threads) : own_(threads) {
    require(threads > 0 && threads <= Kind::most_threads, "a block must keep to its bounds");
  }

  SimulatedBlock& anew() {
    std::memset(static_cast<void*>(&shared), 0xFF, sizeof shared);
    return *this;
  }

  /// The order changes, as no thread may count on another before the barrier.
  template <class Body>
  void each(Body body) {
    const auto threads = static_cast<int>(own_.size());
    is_backward_ = !is_backward_;
    for (int i = 0; i < threads; ++i) {
      const int thread = is_backward_ ? threads - 1 - i : i;
      body(thread, own_[thread]);
    }
  }

  typename Kind::Shared shared;

 private:
  std::vector<typename Kind::Own> own_;
  bool is_backward_ = false;
};

}  // namespace

bool can_launch_early() { return false; }

// Backward, as no item or block may count on those before it.
cudaError_t launch_on(cudaStream_t stream, std::int64_t count, const Work& work, bool /*early*/) {
  if (count < 1) return cudaErrorInvalidConfiguration;
  if (!is_capturing(stream)) ++counts.kernels;
  std::visit(
      [&]<class Kind>(const Kind& kind) {
        enqueue(stream, [kind, count] {
          if constexpr (BlockWork<Kind>) {
            SimulatedBlock<Kind> block(kind.threads());
            for (std::int64_t i = count; i-- > 0;) kind(block.anew(), i);
          } else {
            for (std::int64_t i = count; i-- > 0;) kind(i);
          }
        });
      },
      work);
  return cudaSuccess;
}

}  // namespace candor::detail::cuda
