# The CUDA back end, as part of candor_core.

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/backend/cuda/*.cpp)
list(FILTER sources EXCLUDE REGEX absent)
target_sources(candor_core PRIVATE ${sources} $<TARGET_OBJECTS:candor_cuda_kernels>)
set_property(GLOBAL APPEND PROPERTY candor_objects $<TARGET_OBJECTS:candor_cuda_kernels>)
candor_needs(CUDA::cudart CUDA::cublasLt CuDNN::CuDNN NCCL::NCCL)

add_library(candor_cuda_kernels OBJECT src/backend/cuda/work/launch.cu)
set_target_properties(candor_cuda_kernels PROPERTIES
  CUDA_RUNTIME_LIBRARY None POSITION_INDEPENDENT_CODE ON CUDA_VISIBILITY_PRESET hidden)
target_include_directories(candor_cuda_kernels PRIVATE include internal src)
# The work uses std::array and philox, which are constexpr but not marked for the device.
target_compile_options(candor_cuda_kernels PRIVATE -std=c++20 --expt-relaxed-constexpr
  $<$<BOOL:${CANDOR_WARNINGS_AS_ERRORS}>:--Werror=all-warnings>)
