#include <cudnn.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <utility>
#include <vector>

#include "cuda/simulator/machine.h"

using namespace candor::simulator;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

struct cudnnContext {
  cudaStream_t stream = nullptr;
};

/// NHWC or NDHWC. For a filter, n counts its outputs.
struct cudnnTensorStruct {
  cudnnDataType_t type;
  int n, c, h, w;
  int d = 1;
  int axes = 2;

  std::size_t size() const { return at(n, 0, 0, 0); }
  std::size_t at(std::size_t image, int plane, int row, int column) const {
    return (((image * d + plane) * h + row) * w + column) * c;
  }

  std::vector<double> read(const void* values) const {
    require_on_a_gpu(values, size() * (type == CUDNN_DATA_FLOAT ? 4 : 2), 16);
    std::vector<double> all(size());
    for (std::size_t i = 0; i < size(); ++i) {
      all[i] = type == CUDNN_DATA_FLOAT
                   ? static_cast<const float*>(values)[i]
                   : std::bit_cast<float>(
                         std::uint32_t{static_cast<const std::uint16_t*>(values)[i]} << 16);
    }
    return all;
  }

  void write(const std::vector<double>& all, void* values) const {
    require_on_a_gpu(values, size() * (type == CUDNN_DATA_FLOAT ? 4 : 2), 16);
    for (std::size_t i = 0; i < size(); ++i) {
      const auto value = static_cast<float>(all[i]);
      if (type == CUDNN_DATA_FLOAT) {
        static_cast<float*>(values)[i] = value;
      } else {
        static_cast<std::uint16_t*>(values)[i] =
            std::bit_cast<std::uint32_t>(round_to_bits(value, 8)) >> 16;
      }
    }
  }
};
struct cudnnFilterStruct : cudnnTensorStruct {};

struct cudnnConvolutionStruct {
  std::array<int, 3> pad{}, stride{}, dilation{1, 1, 1};
  int axes = 2;
  int groups = 1;
  cudnnMathType_t math = CUDNN_DEFAULT_MATH;

  bool gives(const cudnnTensorStruct& y, const cudnnTensorStruct& x,
             std::array<int, 3> taps) const {
    const auto size = [&](int axis, int length) {
      const int room = length + 2 * pad[axis] - (taps[axis] - 1) * dilation[axis] - 1;
      return room < 0 ? -1 : room / stride[axis] + 1;
    };
    return x.axes == axes && y.axes == axes && y.n == x.n && y.d == size(0, x.d) &&
           y.h == size(1, x.h) && y.w == size(2, x.w);
  }

  /// Calls `visit(place in y, place in x, tap)` for each pair of pixels.
  template <class Visit>
  void for_each_tap(const cudnnTensorStruct& y, const cudnnTensorStruct& x, std::array<int, 3> taps,
                    Visit visit) const {
    const auto met = [&](int axis, int output, int tap) {
      return output * stride[axis] - pad[axis] + tap % taps[axis] * dilation[axis];
    };
    for (int pixel = 0; pixel < y.n * y.d * y.h * y.w; ++pixel) {
      for (int tap = 0; tap < taps[0] * taps[1] * taps[2]; ++tap) {
        const int plane = met(0, pixel / y.w / y.h % y.d, tap / taps[2] / taps[1]);
        const int row = met(1, pixel / y.w % y.h, tap / taps[2]);
        const int column = met(2, pixel % y.w, tap);
        if (std::min({plane, row, column}) < 0 || plane >= x.d || row >= x.h || column >= x.w) {
          continue;
        }
        visit(y.at(0, 0, 0, pixel), x.at(pixel / y.w / y.h / y.d, plane, row, column), tap);
      }
    }
  }
};

namespace {

template <class T>
cudnnStatus_t make_descriptor(T** descriptor) {
  *descriptor = new T{};
  return CUDNN_STATUS_SUCCESS;
}

template <class T>
cudnnStatus_t drop_descriptor(T* descriptor) {
  delete descriptor;
  return CUDNN_STATUS_SUCCESS;
}

void require_plain(const void* alpha, const void* beta) {
  require(*static_cast<const float*>(alpha) == 1 && *static_cast<const float*>(beta) == 0,
          "blending is not simulated");
}

// In its rankings, algorithm 3 is not supported, 2 is not repeatable, 1 is refused when it is run,
// and 0 is the one to take.
constexpr int refused_algorithm = 1;
constexpr int sound_algorithm = 0;
constexpr std::size_t cudnn_workspace = 512;

template <class Ranking>
cudnnStatus_t rank_algorithms(int wanted, int* count, Ranking* ranked) {
  *count = std::min(wanted, 4);
  for (int i = 0; i < *count; ++i) {
    ranked[i].algo = static_cast<decltype(ranked->algo)>(3 - i);
    ranked[i].status = i == 0 ? CUDNN_STATUS_NOT_SUPPORTED : CUDNN_STATUS_SUCCESS;
    ranked[i].determinism = i == 1 ? CUDNN_NON_DETERMINISTIC : CUDNN_DETERMINISTIC;
    ranked[i].mathType = CUDNN_DEFAULT_MATH;
  }
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t measure_workspace(std::size_t* bytes) {
  *bytes = cudnn_workspace;
  return CUDNN_STATUS_SUCCESS;
}

void add_products(std::size_t result, double* x, double* w, double& y, int channels) {
  for (int c = 0; c < channels; ++c) {
    if (result == 0) x[c] += w[c] * y;
    if (result == 1) w[c] += x[c] * y;
    if (result == 2) y += x[c] * w[c];
  }
}

/// Of x, w and y, it writes number `result` and reads the others.
cudnnStatus_t convolve(cudnnHandle_t handle, std::size_t result,
                       std::array<cudnnTensorStruct, 3> forms, std::array<const void*, 3> arrays,
                       cudnnConvolutionStruct how, int algorithm, void* workspace,
                       std::size_t workspace_bytes) {
  const cudnnTensorStruct& x = forms[0];
  const cudnnTensorStruct& w = forms[1];
  const cudnnTensorStruct& y = forms[2];
  if (algorithm == refused_algorithm) return CUDNN_STATUS_NOT_SUPPORTED_SHAPE;
  if (!how.gives(y, x, {w.d, w.h, w.w}) || w.axes != how.axes || x.c != w.c * how.groups ||
      y.c != w.n || x.type != w.type || y.type != w.type || algorithm != sound_algorithm ||
      workspace_bytes < cudnn_workspace) {
    return CUDNN_STATUS_BAD_PARAM;
  }
  enqueue(handle->stream, [=] {
    require_on_a_gpu(workspace, workspace_bytes, 16);
    std::memset(workspace, 0xFF, workspace_bytes);
    std::array<std::vector<double>, 3> values;
    for (std::size_t i = 0; i < 3; ++i) {
      values[i] = i == result ? std::vector<double>(forms[i].size()) : forms[i].read(arrays[i]);
      if (how.math == CUDNN_FMA_MATH) continue;
      for (double& value : values[i]) value = round_to_bits(static_cast<float>(value), 11);
    }
    how.for_each_tap(y, x, {w.d, w.h, w.w}, [&](std::size_t y_at, std::size_t x_at, int tap) {
      for (int filter = 0; filter < w.n; ++filter) {
        add_products(result, &values[0][x_at + filter / (w.n / how.groups) * w.c],
                     &values[1][w.at(filter, 0, 0, tap)], values[2][y_at + filter], w.c);
      }
    });
    forms[result].write(values[result], const_cast<void*>(arrays[result]));
  });
  return CUDNN_STATUS_SUCCESS;
}

using Form = cudnnTensorDescriptor_t;
using FilterForm = cudnnFilterDescriptor_t;
using How = cudnnConvolutionDescriptor_t;

}  // namespace

std::size_t cudnnGetVersion() { return CUDNN_VERSION; }
const char* cudnnGetErrorString(cudnnStatus_t /*status*/) { return "a simulated error"; }
void cudnnGetLastErrorString(char* message, std::size_t /*room*/) { *message = '\0'; }

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) { return make_descriptor(handle); }
cudnnStatus_t cudnnCreateTensorDescriptor(Form* form) { return make_descriptor(form); }
cudnnStatus_t cudnnDestroyTensorDescriptor(Form form) { return drop_descriptor(form); }
cudnnStatus_t cudnnCreateFilterDescriptor(FilterForm* form) { return make_descriptor(form); }
cudnnStatus_t cudnnDestroyFilterDescriptor(FilterForm form) { return drop_descriptor(form); }
cudnnStatus_t cudnnCreateConvolutionDescriptor(How* how) { return make_descriptor(how); }
cudnnStatus_t cudnnDestroyConvolutionDescriptor(How how) { return drop_descriptor(how); }

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetTensor4dDescriptor(Form form, cudnnTensorFormat_t format,
                                         cudnnDataType_t type, int n, int c, int h, int w) {
  *form = {type, n, c, h, w};
  return format == CUDNN_TENSOR_NHWC && std::min({n, c, h, w}) > 0 ? CUDNN_STATUS_SUCCESS
                                                                   : CUDNN_STATUS_BAD_PARAM;
}

cudnnStatus_t cudnnSetFilter4dDescriptor(FilterForm form, cudnnDataType_t type,
                                         cudnnTensorFormat_t format, int k, int c, int h, int w) {
  return cudnnSetTensor4dDescriptor(form, format, type, k, c, h, w);
}

cudnnStatus_t cudnnSetConvolution2dDescriptor(How how, int pad_h, int pad_w, int u, int v,
                                              int dilation_h, int dilation_w,
                                              cudnnConvolutionMode_t mode,
                                              cudnnDataType_t compute) {
  require(mode == CUDNN_CROSS_CORRELATION && compute == CUDNN_DATA_FLOAT,
          "only one mode is simulated");
  how->pad = {0, pad_h, pad_w};
  how->stride = {1, u, v};
  how->dilation = {1, dilation_h, dilation_w};
  return std::min(pad_h, pad_w) < 0 ? CUDNN_STATUS_BAD_PARAM : CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetFilterNdDescriptor(FilterForm form, cudnnDataType_t type,
                                         cudnnTensorFormat_t format, int rank, const int* sizes) {
  require(rank == 5, "only volumes are simulated");
  *form = {{type, sizes[0], sizes[1], sizes[3], sizes[4], sizes[2], 3}};
  return format == CUDNN_TENSOR_NHWC && *std::min_element(sizes, sizes + rank) > 0
             ? CUDNN_STATUS_SUCCESS
             : CUDNN_STATUS_BAD_PARAM;
}

cudnnStatus_t cudnnSetTensorNdDescriptor(Form form, cudnnDataType_t type, int rank,
                                         const int* sizes, const int* steps) {
  require(rank == 5, "only volumes are simulated");
  *form = {type, sizes[0], sizes[1], sizes[3], sizes[4], sizes[2], 3};
  const std::array<std::size_t, 5> dense{form->at(1, 0, 0, 0), 1, form->at(0, 1, 0, 0),
                                         form->at(0, 0, 1, 0), form->at(0, 0, 0, 1)};
  require(std::equal(dense.begin(), dense.end(), steps, std::cmp_equal<std::size_t, int>),
          "only channels-last is simulated");
  return *std::min_element(sizes, sizes + rank) > 0 ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_BAD_PARAM;
}

cudnnStatus_t cudnnSetConvolutionNdDescriptor(How how, int axes, const int* pad, const int* stride,
                                              const int* dilation, cudnnConvolutionMode_t mode,
                                              cudnnDataType_t compute) {
  require(axes == 3 && mode == CUDNN_CROSS_CORRELATION && compute == CUDNN_DATA_FLOAT,
          "only one mode is simulated");
  how->axes = axes;
  std::copy_n(pad, axes, how->pad.begin());
  std::copy_n(stride, axes, how->stride.begin());
  std::copy_n(dilation, axes, how->dilation.begin());
  return std::ranges::min(how->pad) < 0 ? CUDNN_STATUS_BAD_PARAM : CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetConvolutionGroupCount(How how, int groups) {
  how->groups = groups;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetConvolutionMathType(How how, cudnnMathType_t math) {
  how->math = math;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetConvolutionForwardAlgorithm_v7(cudnnHandle_t, Form, FilterForm, How, Form,
                                                     int wanted, int* count,
                                                     cudnnConvolutionFwdAlgoPerf_t* ranked) {
  return rank_algorithms(wanted, count, ranked);
}
cudnnStatus_t cudnnGetConvolutionBackwardDataAlgorithm_v7(
    cudnnHandle_t, FilterForm, Form, How, Form, int wanted, int* count,
    cudnnConvolutionBwdDataAlgoPerf_t* ranked) {
  return rank_algorithms(wanted, count, ranked);
}
cudnnStatus_t cudnnGetConvolutionBackwardFilterAlgorithm_v7(
    cudnnHandle_t, Form, Form, How, FilterForm, int wanted, int* count,
    cudnnConvolutionBwdFilterAlgoPerf_t* ranked) {
  return rank_algorithms(wanted, count, ranked);
}

cudnnStatus_t cudnnGetConvolutionForwardWorkspaceSize(cudnnHandle_t, Form, FilterForm, How, Form,
                                                      cudnnConvolutionFwdAlgo_t,
                                                      std::size_t* bytes) {
  return measure_workspace(bytes);
}
cudnnStatus_t cudnnGetConvolutionBackwardDataWorkspaceSize(cudnnHandle_t, FilterForm, Form, How,
                                                           Form, cudnnConvolutionBwdDataAlgo_t,
                                                           std::size_t* bytes) {
  return measure_workspace(bytes);
}
cudnnStatus_t cudnnGetConvolutionBackwardFilterWorkspaceSize(cudnnHandle_t, Form, Form, How,
                                                             FilterForm,
                                                             cudnnConvolutionBwdFilterAlgo_t,
                                                             std::size_t* bytes) {
  return measure_workspace(bytes);
}

cudnnStatus_t cudnnConvolutionForward(cudnnHandle_t handle, const void* alpha, Form x_form,
                                      const void* x, FilterForm w_form, const void* w, How how,
                                      cudnnConvolutionFwdAlgo_t algorithm, void* workspace,
                                      std::size_t bytes, const void* beta, Form y_form, void* y) {
  require_plain(alpha, beta);
  return convolve(handle, 2, {*x_form, *w_form, *y_form}, {x, w, y}, *how, algorithm, workspace,
                  bytes);
}

cudnnStatus_t cudnnConvolutionBackwardData(cudnnHandle_t handle, const void* alpha,
                                           FilterForm w_form, const void* w, Form y_form,
                                           const void* dy, How how,
                                           cudnnConvolutionBwdDataAlgo_t algorithm, void* workspace,
                                           std::size_t bytes, const void* beta, Form x_form,
                                           void* dx) {
  require_plain(alpha, beta);
  return convolve(handle, 0, {*x_form, *w_form, *y_form}, {dx, w, dy}, *how, algorithm, workspace,
                  bytes);
}

cudnnStatus_t cudnnConvolutionBackwardFilter(cudnnHandle_t handle, const void* alpha, Form x_form,
                                             const void* x, Form y_form, const void* dy, How how,
                                             cudnnConvolutionBwdFilterAlgo_t algorithm,
                                             void* workspace, std::size_t bytes, const void* beta,
                                             FilterForm w_form, void* dw) {
  require_plain(alpha, beta);
  return convolve(handle, 1, {*x_form, *w_form, *y_form}, {x, dw, dy}, *how, algorithm, workspace,
                  bytes);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
