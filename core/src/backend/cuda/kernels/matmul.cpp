#include <algorithm>
#include <array>

#include "backend/cuda/kernels/kernels.h"
#include "graph/buffer.h"

// cuBLASLt's matrices are column-major, so to it each of ours is transposed, and it is asked for
// (a b)' = b' a'.

namespace candor::detail::cuda {
namespace {

using MatrixLayout = Owned<cublasLtMatrixLayout_t, cublasLtMatrixLayoutDestroy>;

template <class Set, class Object, class Name, class T>
void set_attribute(Set set, const Object& object, Name name, T value) {
  check(set(object.get(), name, &value, sizeof value), "setting a cuBLASLt attribute");
}

/// From one matrix to the next: 0 for a single one, which is broadcast.
std::int64_t spacing_of(const Shape& matrices, const Shape& results) {
  const bool is_broadcast =
      extent(matrices, 0, matrices.rank() - 2) < extent(results, 0, results.rank() - 2);
  return is_broadcast ? 0 : matrices[-1] * matrices[-2];
}

cudaDataType_t type_of(const Value& value) {
  return value.dtype == DType::float64 ? CUDA_R_64F : CUDA_R_32F;
}

MatrixLayout layout_of(const Value& value, const Shape& results, std::int32_t count) {
  const Shape& matrices = value.shape;
  auto layout = create<MatrixLayout>(cublasLtMatrixLayoutCreate, "cublasLtMatrixLayoutCreate",
                                     type_of(value), matrices[-1], matrices[-2], matrices[-1]);
  const std::int64_t spacing = spacing_of(matrices, results);
  const auto set = cublasLtMatrixLayoutSetAttribute;
  set_attribute(set, layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, count);
  set_attribute(set, layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, spacing);
  return layout;
}

cublasComputeType_t compute_type(const Instruction& instruction) {
  const ProductPrecision precision = instruction.precision;
  if (instruction.outputs[0].dtype == DType::float64) return CUBLAS_COMPUTE_64F;
  if (precision == ProductPrecision::float32) return CUBLAS_COMPUTE_32F;
  return precision == ProductPrecision::bfloat16 ? CUBLAS_COMPUTE_32F_FAST_16BF
                                                 : CUBLAS_COMPUTE_32F_FAST_TF32;
}

class MatrixProduct {
 public:
  /// Of `count` of the instruction's pairs of matrices.
  MatrixProduct(const Instruction& instruction, std::int32_t count, Launcher& gpu)
      : gpu_(gpu),
        a_(layout_of(instruction.inputs[0], instruction.outputs[0].shape, count)),
        b_(layout_of(instruction.inputs[1], instruction.outputs[0].shape, count)),
        result_(layout_of(instruction.outputs[0], instruction.outputs[0].shape, count)),
        product_(create<decltype(product_)>(cublasLtMatmulDescCreate, "cublasLtMatmulDescCreate",
                                            compute_type(instruction),
                                            type_of(instruction.outputs[0]))) {
    const auto transpose = [&](cublasLtMatmulDescAttributes_t which, bool on) {
      const std::int32_t operation = on ? CUBLAS_OP_T : CUBLAS_OP_N;
      set_attribute(cublasLtMatmulDescSetAttribute, product_, which, operation);
    };
    transpose(CUBLASLT_MATMUL_DESC_TRANSA, instruction.get<Transposes>().b);
    transpose(CUBLASLT_MATMUL_DESC_TRANSB, instruction.get<Transposes>().a);
    choose_algorithm();
  }

  std::size_t workspace_bytes() const { return choice_.workspaceSize; }

  template <class T>
  void run(const T* a, const T* b, T* result, void* workspace) const {
    const T of_product = 1;
    const T of_old = 0;
    check(cublasLtMatmul(gpu_.cublas(), product_.get(), &of_product, b, b_.get(), a, a_.get(),
                         &of_old, result, result_.get(), result, result_.get(), &choice_.algo,
                         workspace, workspace_bytes(), gpu_.stream()),
          "cublasLtMatmul");
  }

 private:
  void choose_algorithm() {
    const auto wishes = create<Owned<cublasLtMatmulPreference_t, cublasLtMatmulPreferenceDestroy>>(
        cublasLtMatmulPreferenceCreate, "cublasLtMatmulPreferenceCreate");
    const auto set = cublasLtMatmulPreferenceSetAttribute;
    set_attribute(set, wishes, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, std::uint64_t{32} << 20);
    for (const auto operand :
         {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
          CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES}) {
      set_attribute(set, wishes, operand, std::uint32_t{Buffer::alignment});
    }
    int found = 0;
    const cublasStatus_t status = cublasLtMatmulAlgoGetHeuristic(
        gpu_.cublas(), product_.get(), b_.get(), a_.get(), result_.get(), result_.get(),
        wishes.get(), 1, &choice_, &found);
    check(status == CUBLAS_STATUS_SUCCESS && found == 0 ? CUBLAS_STATUS_NOT_SUPPORTED : status,
          "cublasLtMatmulAlgoGetHeuristic");
  }

  Launcher& gpu_;
  MatrixLayout a_;
  MatrixLayout b_;
  MatrixLayout result_;
  Owned<cublasLtMatmulDesc_t, cublasLtMatmulDescDestroy> product_;
  cublasLtMatmulHeuristicResult_t choice_{};
};

}  // namespace

Kernel make_matmul(const Instruction& instruction, Launcher& gpu) {
  constexpr std::int64_t most_at_once = 1 << 15;  // cuBLASLt has refused more than 65,535.
  const Value& result = instruction.outputs[0];
  const std::int64_t count = extent(result.shape, 0, result.shape.rank() - 2);
  const auto product_of = [&](std::int64_t pairs) {
    return std::make_shared<const MatrixProduct>(instruction, narrow(pairs), gpu);
  };
  const auto last = product_of((count - 1) % most_at_once + 1);
  const auto full = count > most_at_once ? product_of(most_at_once) : last;
  ScratchParts scratch;
  scratch.add(std::max(last->workspace_bytes(), full->workspace_bytes()));
  const std::array sizes{spacing_of(instruction.inputs[0].shape, result.shape),
                         spacing_of(instruction.inputs[1].shape, result.shape),
                         result.elements() / count};
  const auto run = [=](const Operands& io) {
    for (std::int64_t done = 0; done < count; done += most_at_once) {
      const MatrixProduct& product = count - done > most_at_once ? *full : *last;
      visit_real(result.dtype, [&]<class T>(T) {
        product.run(io.in<T>(0) + done * sizes[0], io.in<T>(1) + done * sizes[1],
                    io.out<T>() + done * sizes[2], ScratchParts::at(io, 0));
      });
    }
  };
  return with_epilogue({run, scratch.bytes(), {}, "cuBLASLt"}, instruction, gpu);
}

}  // namespace candor::detail::cuda
