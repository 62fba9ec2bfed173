// The calls into cuDNN and cuBLAS, kept thin because they cannot be emulated. Each library starts at its first use.
#pragma once

#include "kernels/convolution.h"
#include "kernels/gemm.h"

namespace infoflow::kernels::cuda {

enum class ConvPass : std::uint8_t { forward, backward_data, backward_weight };

// One of x, weight and y is the result, as `pass` says. All three have the type `dtype`.
struct CudnnCall {
  ConvPass pass = ConvPass::forward;
  ConvShape shape;
  DType dtype = DType::f32;
  void* x = nullptr;
  void* weight = nullptr;
  void* y = nullptr;
  bool accumulate = false;
  void* workspace = nullptr;
};

int cudnn_workspace_floats(const CudnnCall& call);
void cudnn_convolve(const CudnnCall& call);

// A column-major product, c[m, n] = op(a) op(b) + beta c.
struct CublasCall {
  bool a_transposed, b_transposed;
  int m, n, k;
  In a;
  int a_leading;
  In b;
  int b_leading;
  float beta;
  Out c;
  bool tf32;
  Out workspace;
};

void cublas_multiply(const CublasCall& call);

}  // namespace infoflow::kernels::cuda
