// cuBLAS takes all but two kinds of product: the narrow ones of a classifier's head, where one small launch with the
// bias is quicker, and a small layer's fp32 weight gradient, whose long sum cuBLAS spreads over too few blocks.
#include <optional>

#include "kernels/cuda/common.cuh"
#include "kernels/cuda/libraries.h"
#include "kernels/cuda/own_convolutions.h"
#include "kernels/elementwise.h"

namespace infoflow::kernels::cuda {
namespace {

// cuBLAS asks for 32 MiB on Hopper, and 4 MiB before it. Small products keep to that, since many run at once.
int cublas_workspace_floats(const Gemm& call) {
  return gpu().capability >= 90 && call.flops() > 1e9 ? 8 << 20 : 1 << 20;
}

bool is_narrow(const Gemm& call) {
  return std::min({call.m, call.n, call.k}) <= 16 && call.k <= 4096 && call.flops() <= 16e6;
}

// a^T b is the weight gradient of a 1x1 convolution. Empty if our kernel for that does not take it.
std::optional<ConvBackwardWeight> as_weight_gradient(const Gemm& call) {
  const ConvBackwardWeight gradient{
      {{call.k, 1, 1, call.n}, call.m, {}, call.tf32}, call.b, call.a, call.out, call.workspace};
  const bool taken = call.a_transposed && !call.b_transposed && !call.bias && kFp32BackwardWeight.parts(gradient) > 0;
  return taken ? std::optional(gradient) : std::nullopt;
}

// `lanes` threads share an output.
template <class T>
__global__ void __launch_bounds__(kThreads) narrow_gemm(const __grid_constant__ Gemm call, int lanes, Divisor columns) {
  const int output = global_index() / lanes;
  const int lane = thread_index() & (lanes - 1);
  const auto [row, column] = columns.split(output);
  float total = 0.0F;
  if (row < call.m) {
    if (call.bias && lane == 0) total = call.bias.as()[column];
#pragma unroll 8
    for (int depth = lane; depth < call.k; depth += lanes) {
      total += float(call.a.as<T>()[call.a_offset(row, depth)]) * float(call.b.as<T>()[call.b_offset(depth, column)]);
    }
  }
  total = warp_sum(total, 1, lanes);
  if (row < call.m && lane == 0) call.out.put(output, total);
}

}  // namespace

template <>
std::int64_t workspace_floats(const Gemm& call) {
  if (const auto gradient = as_weight_gradient(call)) return workspace_floats(*gradient);
  return is_narrow(call) ? 0 : cublas_workspace_floats(call);
}

template <>
void run(const Gemm& call) {
  if (const auto gradient = as_weight_gradient(call)) return run(*gradient);
  if (is_narrow(call)) {
    const int lanes = std::min(kWarp, next_power_of_two(ceil_div(call.k, 16)));
    return launch(call.a.dtype == DType::bf16 ? narrow_gemm<bf16> : narrow_gemm<float>,
                  ceil_div(call.m * call.n * lanes, kThreads), kThreads, 0, call, lanes, Divisor(call.n));
  }
  if (call.bias) {
    run(Elementwise{.a = call.bias,
                    .out = call.out,
                    .rank = 2,
                    .extents = {call.n, call.m},
                    .a_at = {0, {1, 0}},
                    .out_at = {0, {1, call.n}}});
  }
  // A row-major matrix is its column-major transpose, so this computes out^T = b^T a^T.
  cublas_multiply({call.b_transposed, call.a_transposed, call.n, call.m, call.k, call.b,
                   call.b_transposed ? call.k : call.n, call.a, call.a_transposed ? call.m : call.k,
                   call.bias || call.out.accumulate ? 1.0F : 0.0F, call.out, call.tf32, call.workspace});
}

}  // namespace infoflow::kernels::cuda
