#include "backend/cuda/runtime.h"
#include "base/report.h"
#include "plan/devices.h"

// Which GPUs there are, or why there are none.

namespace candor::detail {
namespace {

std::string cuda_version(int number) {
  return fmt::format("{}.{}", number / 1000, number / 10 % 100);
}

GpuSurvey take_survey() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaSuccess && count > 0) return {count};
  cudaGetLastError();
  int driver = 0;
  if (status == cudaErrorStubLibrary || cudaDriverGetVersion(&driver) != cudaSuccess ||
      driver == 0) {
    return {
        .reason = "no NVIDIA driver is loaded",
        .fix =
            "install one, until nvidia-smi lists the GPU, and start a container with --gpus all"};
  }
  if (status == cudaErrorInsufficientDriver) {
    return {.reason = fmt::format("the NVIDIA driver is for CUDA {}, and this build needs {}",
                                  cuda_version(driver), cuda_version(CUDART_VERSION)),
            .fix = "update the driver"};
  }
  if (status == cudaSuccess || status == cudaErrorNoDevice) {
    return {.reason = "the NVIDIA driver finds no GPU",
            .fix = "check CUDA_VISIBLE_DEVICES, and what nvidia-smi lists"};
  }
  return {.reason = fmt::format("the NVIDIA driver does not start: {}", cudaGetErrorString(status)),
          .fix = "see what nvidia-smi says; a new driver needs a restart"};
}

}  // namespace

const GpuSurvey& survey_gpus() {
  static const auto& survey = *new GpuSurvey(take_survey());
  return survey;
}

std::string describe_gpu(int device_index) {
  const cudaDeviceProp properties = cuda::properties_of(device_index);
  const std::size_t cudnn = cudnnGetVersion();
  return fmt::format("{}, CUDA {}, cuDNN {}.{}", properties.name, cuda_version(CUDART_VERSION),
                     cudnn / 10'000, cudnn / 100 % 100);
}

double free_memory_of_gpu(int device_index) {
  const cuda::DeviceGuard scope(device_index);
  std::size_t free = 0;
  std::size_t total = 0;
  cuda::check(cudaMemGetInfo(&free, &total), "cudaMemGetInfo");
  return static_cast<double>(free + cuda::idle_bytes_on(device_index));
}

}  // namespace candor::detail
