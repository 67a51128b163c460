#pragma once

#include <array>
#include <memory>

#include "backend/cuda/runtime.h"
#include "backend/math/indexing.h"

namespace candor::detail::cuda {

/// Five numbers for (batch, depth, height, width, channels), in the order in which cuDNN lists
/// them.
inline std::array<int, 5> in_cudnn_order(const std::int64_t* numbers) {
  return {narrow(numbers[0]), narrow(numbers[4]), narrow(numbers[1]), narrow(numbers[2]),
          narrow(numbers[3])};
}

/// cuDNN's description of channels-last images or volumes. Copies share it.
class Images {
 public:
  explicit Images(const Shape& shape, cudnnDataType_t type = CUDNN_DATA_FLOAT)
      : descriptor_(create<Owned<cudnnTensorDescriptor_t, cudnnDestroyTensorDescriptor>>(
            cudnnCreateTensorDescriptor, "cudnnCreateTensorDescriptor")) {
    narrow(shape.elements());
    if (shape.rank() == 5) {
      check(cudnnSetTensorNdDescriptor(get(), type, 5, in_cudnn_order(shape.begin()).data(),
                                       in_cudnn_order(row_major(shape).steps.data()).data()),
            "cudnnSetTensorNdDescriptor");
      return;
    }
    check(cudnnSetTensor4dDescriptor(get(), CUDNN_TENSOR_NHWC, type, narrow(shape[0]),
                                     narrow(shape[3]), narrow(shape[1]), narrow(shape[2])),
          "cudnnSetTensor4dDescriptor");
  }

  cudnnTensorDescriptor_t get() const { return descriptor_.get(); }

 private:
  std::shared_ptr<cudnnTensorStruct> descriptor_;
};

/// The libraries compute `one` x result + `zero` x what was there, which they then do not read.
inline constexpr float one = 1;
inline constexpr float zero = 0;

}  // namespace candor::detail::cuda
