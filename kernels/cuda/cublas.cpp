#include <cublas_v2.h>
#include <fmt/core.h>

#include <stdexcept>

#include "kernels/cuda/context.h"
#include "kernels/cuda/late_library.h"
#include "kernels/cuda/libraries.h"

namespace infoflow::kernels::cuda {
namespace {

// C++ has a second cublasGemmEx, for old programs. The cast fails to compile unless this is the header's own type.
using Multiply = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int, const void*,
                                const void*, cudaDataType, int, const void*, cudaDataType, int, const void*, void*,
                                cudaDataType, int, cublasComputeType_t, cublasGemmAlgo_t);
static_assert(std::is_pointer_v<decltype(static_cast<Multiply*>(&cublasGemmEx))>);

struct Functions {
  LateLibrary library{"cublas", CUBLAS_VER_MAJOR};
  INFOFLOW_LATE_FUNCTION(cublasGetStatusString);
  INFOFLOW_LATE_FUNCTION(cublasCreate_v2);
  INFOFLOW_LATE_FUNCTION(cublasSetMathMode);
  INFOFLOW_LATE_FUNCTION(cublasSetStream_v2);
  INFOFLOW_LATE_FUNCTION(cublasSetWorkspace_v2);
  Multiply* multiply = library.find<Multiply>("cublasGemmEx");
};

const Functions& cublas() {
  static const Functions kFunctions;
  return kFunctions;
}

void check(cublasStatus_t status, const char* action) {
  if (status != CUBLAS_STATUS_SUCCESS) {
    throw std::runtime_error(fmt::format("cuBLAS failed {}: {}", action, cublas().cublasGetStatusString(status)));
  }
}

// Lives as long as the process, like cuDNN's.
cublasHandle_t handle() {
  static cublasContext* const instance = [] {
    cublasHandle_t created = nullptr;
    check(cublas().cublasCreate_v2(&created), "starting");
    check(cublas().cublasSetMathMode(created, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION),
          "choosing the arithmetic");
    return created;
  }();
  // Only when it has changed, since this also discards the handle's workspace.
  static Stream bound = nullptr;
  if (bound != stream()) check(cublas().cublasSetStream_v2(instance, stream()), "choosing a stream");
  bound = stream();
  return instance;
}

cudaDataType_t type_of(const View& view) { return view.dtype == DType::bf16 ? CUDA_R_16BF : CUDA_R_32F; }
cublasOperation_t operation(bool transposed) { return transposed ? CUBLAS_OP_T : CUBLAS_OP_N; }

}  // namespace

void load_cublas() { cublas(); }

void cublas_multiply(const CublasCall& call) {
  // Each product has its own workspace, since a graph may run several at once.
  check(cublas().cublasSetWorkspace_v2(handle(), call.workspace.data, call.workspace.bytes()), "taking its workspace");
  const float one = 1.0F;
  const bool tf32 = call.tf32 && call.a.dtype == DType::f32;
  check(cublas().multiply(handle(), operation(call.a_transposed), operation(call.b_transposed), call.m, call.n, call.k,
                          &one, call.a.data, type_of(call.a), call.a_leading, call.b.data, type_of(call.b),
                          call.b_leading, &call.beta, call.c.data, type_of(call.c), call.m,
                          tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT),
        "multiplying matrices");
}

}  // namespace infoflow::kernels::cuda
