# The CUDA back end, as part of candor_core.

set(sources
  backend device exchange launcher plan queue runtime survey uploader
  kernels/batch_norm kernels/choose kernels/convolution kernels/copy kernels/cudnn_convolution
  kernels/elementwise kernels/epilogue kernels/matmul kernels/pooling kernels/reduce
  kernels/updates kernels/verdicts)
list(TRANSFORM sources REPLACE ".+" "src/cuda/\\0.cpp")
target_sources(candor_core PRIVATE ${sources} $<TARGET_OBJECTS:candor_cuda_kernels>)
target_link_libraries(candor_core PRIVATE CUDA::cudart CUDA::cublasLt CuDNN::CuDNN NCCL::NCCL)

add_library(candor_cuda_kernels OBJECT src/cuda/work/launch.cu)
set_target_properties(candor_cuda_kernels PROPERTIES
  CUDA_RUNTIME_LIBRARY None POSITION_INDEPENDENT_CODE ON)
target_include_directories(candor_cuda_kernels PRIVATE include src)
# The work uses std::array and philox, which are constexpr but not marked for the device.
target_compile_options(candor_cuda_kernels PRIVATE -std=c++20 --expt-relaxed-constexpr
  $<$<BOOL:${CANDOR_WARNINGS_AS_ERRORS}>:--Werror=all-warnings>)
