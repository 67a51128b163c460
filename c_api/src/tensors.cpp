#include <algorithm>

#include "base/open_sizes.h"
#include "boundary.h"
#include "runtime/tensor_data.h"

using namespace candor;
using namespace candor::detail::c;

static_assert(CANDOR_MAX_RANK == Shape::max_rank &&
              CANDOR_BFLOAT16 == static_cast<int>(DType::bfloat16));

candor_tensor::candor_tensor(const Tensor& value)
    : tensor(value), bytes(detail::bytes_of(tensor)) {}

Tensors detail::c::tensors_of(candor_tensor* const* first, std::size_t count, const char* name) {
  Tensors tensors;
  for (const candor_tensor* each : given(first, count, name)) {
    tensors.push_back(given(each, name)->tensor);
  }
  return tensors;
}

candor_error* candor_tensor_create(candor_dtype dtype, const int64_t* shape, size_t rank,
                                   const void* values, size_t bytes, candor_tensor** tensor) {
  return guarded(__func__, [&] {
    candor_tensor*& result = cleared(tensor, "tensor");
    if (dtype < CANDOR_FLOAT32 || dtype > CANDOR_BFLOAT16) {
      detail::reject_argument("dtype", "a constant such as CANDOR_FLOAT32", dtype);
    }
    const auto type = static_cast<DType>(dtype);
    const Shape sizes(given(shape, rank, "shape"));
    detail::check_sizes(sizes);
    require_count("bytes", bytes, sizes.elements() * size_of(type),
                  fmt::format("{} {} takes", type, sizes));
    const std::span from = given(static_cast<const std::byte*>(values), bytes, "values");
    result = new candor_tensor(detail::make_tensor(sizes, type, [&](std::span<std::byte> to) {
      std::ranges::copy(from, to.begin());
      if (type != DType::boolean) return;
      for (std::byte& flag : to) flag = std::min(flag, std::byte{1});
    }));
  });
}

candor_dtype candor_tensor_dtype(const candor_tensor* tensor) {
  return tensor != nullptr ? static_cast<candor_dtype>(tensor->tensor.dtype()) : -1;
}

size_t candor_tensor_rank(const candor_tensor* tensor) {
  return tensor != nullptr ? tensor->tensor.rank() : 0;
}

const int64_t* candor_tensor_shape(const candor_tensor* tensor) {
  return tensor != nullptr ? tensor->tensor.shape().begin() : nullptr;
}

const void* candor_tensor_data(const candor_tensor* tensor) {
  return tensor != nullptr ? tensor->bytes.data() : nullptr;
}

size_t candor_tensor_bytes(const candor_tensor* tensor) {
  return tensor != nullptr ? tensor->bytes.size() : 0;
}

void candor_tensor_free(candor_tensor* tensor) { delete tensor; }
