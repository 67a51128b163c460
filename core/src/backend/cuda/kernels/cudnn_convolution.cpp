#include "backend/cuda/kernels/cudnn_convolution.h"

#include <algorithm>
#include <span>

#include "base/report.h"

namespace candor::detail::cuda {
namespace {

cudnnDataType_t data_type(ProductPrecision precision) {
  return precision == ProductPrecision::bfloat16 ? CUDNN_DATA_BFLOAT16 : CUDNN_DATA_FLOAT;
}

void describe_2d(const Shape& taps, const Window& window, cudnnDataType_t type,
                 cudnnFilterDescriptor_t kernel, cudnnConvolutionDescriptor_t convolution) {
  check(cudnnSetFilter4dDescriptor(kernel, type, CUDNN_TENSOR_NHWC, narrow(taps[0]),
                                   narrow(taps[3]), narrow(taps[1]), narrow(taps[2])),
        "cudnnSetFilter4dDescriptor");
  const WindowAxis& down = window.height();
  const WindowAxis& across = window.width();
  check(cudnnSetConvolution2dDescriptor(convolution, down.pad_before, across.pad_before,
                                        down.stride, across.stride, down.dilation, across.dilation,
                                        CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT),
        "cudnnSetConvolution2dDescriptor");
}

void describe_3d(const Shape& taps, const Window& window, cudnnDataType_t type,
                 cudnnFilterDescriptor_t kernel, cudnnConvolutionDescriptor_t convolution) {
  check(cudnnSetFilterNdDescriptor(kernel, type, CUDNN_TENSOR_NHWC, 5,
                                   in_cudnn_order(taps.begin()).data()),
        "cudnnSetFilterNdDescriptor");
  const auto each = [&](std::int32_t WindowAxis::* field) {
    return std::array<int, 3>{window.depth().*field, window.height().*field, window.width().*field};
  };
  check(cudnnSetConvolutionNdDescriptor(
            convolution, 3, each(&WindowAxis::pad_before).data(), each(&WindowAxis::stride).data(),
            each(&WindowAxis::dilation).data(), CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT),
        "cudnnSetConvolutionNdDescriptor");
}

}  // namespace

CudnnConvolution::CudnnConvolution(cudnnHandle_t cudnn, Op pass, const Three<Shape>& shapes,
                                   const Window& window, ProductPrecision precision)
    : cudnn_(cudnn),
      pass_(pass),
      precision_(precision),
      x_(shapes[0], data_type(precision)),
      y_(shapes[2], data_type(precision)),
      kernel_(
          create<decltype(kernel_)>(cudnnCreateFilterDescriptor, "cudnnCreateFilterDescriptor")),
      convolution_(create<decltype(convolution_)>(cudnnCreateConvolutionDescriptor,
                                                  "cudnnCreateConvolutionDescriptor")) {
  auto* const convolution = convolution_.get();
  (shapes[1].rank() == 5 ? describe_3d : describe_2d)(shapes[1], window, data_type(precision),
                                                      kernel_.get(), convolution);
  check(cudnnSetConvolutionGroupCount(convolution, narrow(window.groups)),
        "cudnnSetConvolutionGroupCount");

  if (pass == Op::conv) {
    choose<cudnnConvolutionFwdAlgoPerf_t>(cudnnGetConvolutionForwardAlgorithm_v7,
                                          cudnnGetConvolutionForwardWorkspaceSize, x_.get(),
                                          kernel_.get(), convolution, y_.get());
  } else if (pass == Op::conv_input_grad) {
    choose<cudnnConvolutionBwdDataAlgoPerf_t>(cudnnGetConvolutionBackwardDataAlgorithm_v7,
                                              cudnnGetConvolutionBackwardDataWorkspaceSize,
                                              kernel_.get(), y_.get(), convolution, x_.get());
  } else {
    choose<cudnnConvolutionBwdFilterAlgoPerf_t>(cudnnGetConvolutionBackwardFilterAlgorithm_v7,
                                                cudnnGetConvolutionBackwardFilterWorkspaceSize,
                                                x_.get(), y_.get(), convolution, kernel_.get());
  }
}

/// By cuDNN's ranking and not by timing, so that every run makes the same choice. It takes the
/// first that repeats its results exactly and needs a modest workspace, or else the nearest to
/// that.
template <class Ranking, class Rank, class Measure, class... Descriptors>
void CudnnConvolution::choose(Rank rank, Measure measure, Descriptors... descriptors) {
  constexpr std::size_t modest_bytes = std::size_t{1} << 30;
  // Any other kind lets cuDNN round float32 to TF32, and ALLOW_CONVERSION even to float16.
  const cudnnMathType_t allowed =
      precision_ == ProductPrecision::float32 ? CUDNN_FMA_MATH : CUDNN_TENSOR_OP_MATH;
  use_math(allowed);
  std::array<Ranking, 16> ranked{};
  int count = 0;
  check(rank(cudnn_, descriptors..., static_cast<int>(ranked.size()), &count, ranked.data()),
        "ranking cuDNN's convolutions");

  for (const Ranking& entry : std::span(ranked).first(count)) {
    const bool needs_plain_math = allowed != CUDNN_FMA_MATH && entry.mathType == CUDNN_DEFAULT_MATH;
    const cudnnMathType_t math = needs_plain_math ? CUDNN_DEFAULT_MATH : allowed;
    use_math(math);
    std::size_t bytes = 0;
    if (entry.status != CUDNN_STATUS_SUCCESS ||
        measure(cudnn_, descriptors..., entry.algo, &bytes) != CUDNN_STATUS_SUCCESS) {
      continue;
    }
    const int flaws =
        (entry.determinism == CUDNN_DETERMINISTIC ? 0 : 2) + (bytes > modest_bytes ? 1 : 0);
    choices_.push_back({entry.algo, math, bytes, flaws});
  }
  check(choices_.empty() ? CUDNN_STATUS_NOT_SUPPORTED : CUDNN_STATUS_SUCCESS,
        "finding an algorithm for this convolution");
  std::ranges::stable_sort(choices_, {}, &Choice::flaws);
  workspace_bytes_ = choices_.front().workspace_bytes;
  std::erase_if(choices_,
                [&](const Choice& other) { return other.workspace_bytes > workspace_bytes_; });
}

void CudnnConvolution::use_math(cudnnMathType_t math) const {
  check(cudnnSetConvolutionMathType(convolution_.get(), math), "cudnnSetConvolutionMathType");
}

void CudnnConvolution::run(const Three<void*>& arrays, void* workspace) {
  for (;; choices_.erase(choices_.begin())) {
    use_math(choices_.front().math);
    const cudnnStatus_t status = attempt(algorithm(), arrays, workspace);
    if (CUDNN_STATUS_CATEGORY(status) != CUDNN_STATUS_NOT_SUPPORTED || choices_.size() == 1) {
      return check(status, "cuDNN's convolution");
    }
  }
}

cudnnStatus_t CudnnConvolution::attempt(int algorithm, const Three<void*>& arrays,
                                        void* workspace) const {
  const auto [x, kernel, y] = arrays;
  if (pass_ == Op::conv) {
    return cudnnConvolutionForward(cudnn_, &one, x_.get(), x, kernel_.get(), kernel,
                                   convolution_.get(),
                                   static_cast<cudnnConvolutionFwdAlgo_t>(algorithm), workspace,
                                   workspace_bytes_, &zero, y_.get(), y);
  }
  if (pass_ == Op::conv_input_grad) {
    return cudnnConvolutionBackwardData(cudnn_, &one, kernel_.get(), kernel, y_.get(), y,
                                        convolution_.get(),
                                        static_cast<cudnnConvolutionBwdDataAlgo_t>(algorithm),
                                        workspace, workspace_bytes_, &zero, x_.get(), x);
  }
  return cudnnConvolutionBackwardFilter(cudnn_, &one, x_.get(), x, y_.get(), y, convolution_.get(),
                                        static_cast<cudnnConvolutionBwdFilterAlgo_t>(algorithm),
                                        workspace, workspace_bytes_, &zero, kernel_.get(), kernel);
}

}  // namespace candor::detail::cuda
