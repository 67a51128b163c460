#include <cublasLt.h>

#include <cstring>
#include <map>
#include <utility>

#include "cuda/simulator/machine.h"

using namespace candor::simulator;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

namespace {

/// Any of the library's descriptors.
struct Description {
  std::map<int, std::int64_t> attributes{};
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::int64_t leading = 0;

  std::int64_t get(int name, std::int64_t otherwise) const {
    return attributes.contains(name) ? attributes.at(name) : otherwise;
  }
};

Description& description_at(void* handle) { return *static_cast<Description*>(handle); }

template <class Handle>
cublasStatus_t describe(Handle* handle, const Description& description) {
  *handle = reinterpret_cast<Handle>(new Description(description));
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t forget(void* handle) {
  delete &description_at(handle);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t set_sized(void* handle, int name, const void* value, std::size_t bytes,
                         bool is_wide) {
  if (bytes != (is_wide ? 8U : 4U)) return CUBLAS_STATUS_INVALID_VALUE;
  std::memcpy(&(description_at(handle).attributes[name] = 0), value, bytes);
  return CUBLAS_STATUS_SUCCESS;
}

/// A batch of column-major matrices.
struct Matrices {
  std::int64_t count;
  std::int64_t spacing;
  std::int64_t leading;
  bool transposed;
  std::int64_t rows;
  std::int64_t columns;

  Matrices(const Description& layout, bool is_transposed)
      : count(layout.get(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 1)),
        spacing(layout.get(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, 0)),
        leading(layout.leading),
        transposed(is_transposed),
        rows(transposed ? layout.columns : layout.rows),
        columns(transposed ? layout.rows : layout.columns) {}

  std::int64_t at(std::int64_t matrix, std::int64_t row, std::int64_t column) const {
    return matrix * spacing + (transposed ? row * leading + column : column * leading + row);
  }
  std::size_t elements() const { return at(count - 1, rows - 1, columns - 1) + 1; }
};

constexpr std::size_t cublas_workspace = 1024;

}  // namespace

const char* cublasLtGetStatusString(cublasStatus_t /*status*/) { return "a simulated error"; }

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) { return describe(handle, {}); }

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* layout, cudaDataType type,
                                          std::uint64_t rows, std::uint64_t columns,
                                          std::int64_t leading) {
  require((type == CUDA_R_32F || type == CUDA_R_64F) && std::cmp_greater_equal(leading, rows),
          "a column must fit in its stride");
  return describe(
      layout, {{}, static_cast<std::int64_t>(rows), static_cast<std::int64_t>(columns), leading});
}
cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) { return forget(layout); }
cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t layout,
                                                cublasLtMatrixLayoutAttribute_t name,
                                                const void* value, std::size_t bytes) {
  return set_sized(layout, name, value, bytes, name == CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET);
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* product, cublasComputeType_t compute,
                                        cudaDataType_t /*scale*/) {
  return describe(product, {{{CUBLASLT_MATMUL_DESC_COMPUTE_TYPE, compute}}});
}
cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t product) { return forget(product); }
cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t product,
                                              cublasLtMatmulDescAttributes_t name,
                                              const void* value, std::size_t bytes) {
  return set_sized(product, name, value, bytes, false);
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* wishes) {
  return describe(wishes, {});
}
cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t wishes) {
  return forget(wishes);
}
cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t wishes,
                                                    cublasLtMatmulPreferenceAttributes_t name,
                                                    const void* value, std::size_t bytes) {
  return set_sized(wishes, name, value, bytes, name == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES);
}

// Its algorithm needs all the alignment that it was promised.
cublasStatus_t cublasLtMatmulAlgoGetHeuristic(
    cublasLtHandle_t /*handle*/, cublasLtMatmulDesc_t /*product*/, cublasLtMatrixLayout_t /*a*/,
    cublasLtMatrixLayout_t /*b*/, cublasLtMatrixLayout_t /*c*/, cublasLtMatrixLayout_t /*d*/,
    cublasLtMatmulPreference_t wishes, int /*wanted*/, cublasLtMatmulHeuristicResult_t* results,
    int* found) {
  results->algo.data[0] =
      description_at(wishes).get(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, 256);
  results->workspaceSize = cublas_workspace;
  *found = 1;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t /*handle*/, cublasLtMatmulDesc_t product,
                              const void* alpha, const void* a_values,
                              cublasLtMatrixLayout_t a_layout, const void* b_values,
                              cublasLtMatrixLayout_t b_layout, const void* beta, const void* /*c*/,
                              cublasLtMatrixLayout_t /*c_layout*/, void* d_values,
                              cublasLtMatrixLayout_t d_layout,
                              const cublasLtMatmulAlgo_t* algorithm, void* workspace,
                              std::size_t workspace_bytes, cudaStream_t stream) {
  const Description& how = description_at(product);
  const std::int64_t compute = how.get(CUBLASLT_MATMUL_DESC_COMPUTE_TYPE, 0);
  const bool is_wide = compute == CUBLAS_COMPUTE_64F;
  const auto factor = [=](const void* values, std::int64_t at) -> double {
    if (is_wide) return static_cast<const double*>(values)[at];
    const float value = static_cast<const float*>(values)[at];
    if (compute == CUBLAS_COMPUTE_32F) return value;
    return round_to_bits(value, compute == CUBLAS_COMPUTE_32F_FAST_16BF ? 8 : 11);
  };
  require(factor(alpha, 0) == 1 && factor(beta, 0) == 0, "only plain products are simulated");
  const Matrices a(description_at(a_layout),
                   how.get(CUBLASLT_MATMUL_DESC_TRANSA, 0) == CUBLAS_OP_T);
  const Matrices b(description_at(b_layout),
                   how.get(CUBLASLT_MATMUL_DESC_TRANSB, 0) == CUBLAS_OP_T);
  const Matrices d(description_at(d_layout), false);
  if (a.rows != d.rows || a.columns != b.rows || b.columns != d.columns || a.count != d.count ||
      b.count != d.count || d.count > 65'535 || workspace_bytes < cublas_workspace) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  enqueue(stream, [=, alignment = algorithm->data[0]] {
    require_on_a_gpu(a_values, a.elements() * (is_wide ? 8 : 4), alignment);
    require_on_a_gpu(b_values, b.elements() * (is_wide ? 8 : 4), alignment);
    require_on_a_gpu(d_values, d.elements() * (is_wide ? 8 : 4), alignment);
    require_on_a_gpu(workspace, workspace_bytes, 256);
    std::memset(workspace, 0xFF, workspace_bytes);
    for (std::int64_t i = 0; i < d.count * d.rows * d.columns; ++i) {
      const std::int64_t row = i % d.rows;
      const std::int64_t column = i / d.rows % d.columns;
      const std::int64_t matrix = i / d.rows / d.columns;
      double total = 0;
      for (std::int64_t k = 0; k < a.columns; ++k) {
        total += factor(a_values, a.at(matrix, row, k)) * factor(b_values, b.at(matrix, k, column));
      }
      const std::int64_t at = d.at(matrix, row, column);
      if (is_wide) {
        static_cast<double*>(d_values)[at] = total;
      } else {
        static_cast<float*>(d_values)[at] = static_cast<float>(total);
      }
    }
  });
  return CUBLAS_STATUS_SUCCESS;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
