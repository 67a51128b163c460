#include "cuda/kernels/images.h"
#include "cuda/kernels/kernels.h"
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

MatrixLayout layout_of(const Shape& matrices) {
  auto layout = create<MatrixLayout>(cublasLtMatrixLayoutCreate, "cublasLtMatrixLayoutCreate",
                                     CUDA_R_32F, matrices[-1], matrices[-2], matrices[-1]);
  const std::int32_t count = narrow(extent(matrices, 0, matrices.rank() - 2));
  const std::int64_t spacing = matrices[-1] * matrices[-2];
  const auto set = cublasLtMatrixLayoutSetAttribute;
  set_attribute(set, layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, count);
  set_attribute(set, layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, spacing);
  return layout;
}

cublasComputeType_t compute_type(ProductPrecision precision) {
  if (precision == ProductPrecision::float32) return CUBLAS_COMPUTE_32F;
  return precision == ProductPrecision::bfloat16 ? CUBLAS_COMPUTE_32F_FAST_16BF
                                                 : CUBLAS_COMPUTE_32F_FAST_TF32;
}

class MatrixProduct {
 public:
  MatrixProduct(const Instruction& instruction, Launcher& gpu)
      : gpu_(gpu),
        a_(layout_of(instruction.inputs[0].shape)),
        b_(layout_of(instruction.inputs[1].shape)),
        result_(layout_of(instruction.outputs[0].shape)),
        product_(create<decltype(product_)>(cublasLtMatmulDescCreate, "cublasLtMatmulDescCreate",
                                            compute_type(instruction.precision), CUDA_R_32F)) {
    const auto transpose = [&](cublasLtMatmulDescAttributes_t which, bool on) {
      const std::int32_t operation = on ? CUBLAS_OP_T : CUBLAS_OP_N;
      set_attribute(cublasLtMatmulDescSetAttribute, product_, which, operation);
    };
    transpose(CUBLASLT_MATMUL_DESC_TRANSA, instruction.get<Transposes>().b);
    transpose(CUBLASLT_MATMUL_DESC_TRANSB, instruction.get<Transposes>().a);
    choose_algorithm();
  }

  std::size_t workspace_bytes() const { return choice_.workspaceSize; }

  void run(const Operands& io) const {
    check(cublasLtMatmul(gpu_.cublas(), product_.get(), &one, io.in(1), b_.get(), io.in(0),
                         a_.get(), &zero, io.out(), result_.get(), io.out(), result_.get(),
                         &choice_.algo, ScratchParts::at(io, 0), workspace_bytes(), gpu_.stream()),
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
  const auto product = std::make_shared<const MatrixProduct>(instruction, gpu);
  ScratchParts scratch;
  scratch.add(product->workspace_bytes());
  return {[product](const Operands& io) { product->run(io); }, scratch.bytes(), {}, "cuBLASLt"};
}

}  // namespace candor::detail::cuda
