#include "plan/backend.h"

#include "backend/cuda/plan.h"
#include "plan/devices.h"
#include "plan/passes.h"

namespace candor::detail {
namespace cuda {
namespace {

class GpuBackend final : public Backend {
 public:
  explicit GpuBackend(int device_index) : device_(std::make_shared<Queue>(device_index)) {}

  void fuse(Program& program) const override {
    fuse_transposes(program, Broadcasts::one_matrix);
    fuse_neighbours(program);
    fuse_elementwise(program);
  }

  std::unique_ptr<Plan> make_plan(Program program, int /*threads*/) override {
    const DeviceGuard scope(device_.queue().device_index());
    for (Instruction& instruction : program.instructions) {
      if (device_.launcher().has_only_float32()) instruction.precision = ProductPrecision::float32;
    }
    return std::make_unique<GpuPlan>(std::move(program), device_);
  }

  std::size_t arena_bytes() const override { return device_.arena_bytes(); }

 private:
  Device device_;
};

}  // namespace
}  // namespace cuda

std::unique_ptr<Backend> open_gpu(int device_index) {
  const cuda::DeviceGuard scope(device_index);
  return std::make_unique<cuda::GpuBackend>(device_index);
}

}  // namespace candor::detail
