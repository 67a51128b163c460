#pragma once

#include <array>
#include <cstddef>
#include <vector>

#include "backend/cuda/kernels/images.h"
#include "candor/precision.h"
#include "graph/op.h"

namespace candor::detail::cuda {

/// One pass of a convolution as cuDNN has it: padded alike on both sides, with a kernel that is
/// (filters, [depth,] height, width, channels), and in bfloat16 with all three arrays of that type.
class CudnnConvolution {
 public:
  /// The images, the kernel and the result of the forward pass, or their gradients.
  template <class T>
  using Three = std::array<T, 3>;

  CudnnConvolution(cudnnHandle_t cudnn, Op pass, const Three<Shape>& shapes, const Window& window,
                   ProductPrecision precision);

  std::size_t workspace_bytes() const { return workspace_bytes_; }
  int algorithm() const { return choices_.front().algorithm; }

  /// If cuDNN refuses the algorithm after all, it goes on to the next that fits the workspace.
  void run(const Three<void*>& arrays, void* workspace);

 private:
  struct Choice {
    int algorithm;
    cudnnMathType_t math;
    std::size_t workspace_bytes;
    int flaws;
  };

  void use_math(cudnnMathType_t math) const;
  cudnnStatus_t attempt(int algorithm, const Three<void*>& arrays, void* workspace) const;

  template <class Ranking, class Rank, class Measure, class... Descriptors>
  void choose(Rank rank, Measure measure, Descriptors... descriptors);

  cudnnHandle_t cudnn_;
  Op pass_;
  ProductPrecision precision_;
  Images x_;
  Images y_;
  Owned<cudnnFilterDescriptor_t, cudnnDestroyFilterDescriptor> kernel_;
  Owned<cudnnConvolutionDescriptor_t, cudnnDestroyConvolutionDescriptor> convolution_;
  std::vector<Choice> choices_;  ///< The best first.
  std::size_t workspace_bytes_ = 0;
};

}  // namespace candor::detail::cuda
