// cuBLAS takes all but the narrow products of a classifier's head, where one small launch with the bias is quicker.
#include "kernels/cuda/common.cuh"
#include "kernels/cuda/libraries.h"
#include "kernels/elementwise.h"

namespace infoflow::kernels::cuda {
namespace {

constexpr int kCublasWorkspaceFloats = 1 << 20;

bool is_narrow(const Gemm& call) {
  return std::min({call.m, call.n, call.k}) <= 16 && call.k <= 4096 && call.flops() <= 16e6;
}

// `lanes` threads share an output.
template <class T>
__global__ void __launch_bounds__(kThreads) narrow_gemm(const __grid_constant__ Gemm call, int lanes, Divisor columns) {
  await_inputs();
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
int workspace_floats(const Gemm& call) {
  return is_narrow(call) ? 0 : kCublasWorkspaceFloats;
}

template <>
void run(const Gemm& call) {
  if (is_narrow(call)) {
    const int lanes = std::min(kWarp, next_power_of_two(ceil_div(call.k, 16)));
    return launch(call.a.dtype == DType::bf16 ? narrow_gemm<bf16> : narrow_gemm<float>,
                  ceil_div(call.m * call.n * lanes, kThreads), kThreads, 0, call, lanes, Divisor(call.n));
  }
  if (call.bias) {
    run(Elementwise{.a = call.bias, .out = call.out, .rank = 2, .extents = {call.n, call.m}, .a_at = {0, {1, 0}}, .out_at = {0, {1, call.n}}});
  }
  // A row-major matrix is its column-major transpose, so this computes out^T = b^T a^T.
  cublas_multiply({call.b_transposed, call.a_transposed, call.n, call.m, call.k, call.b, call.b_transposed ? call.k : call.n,
                   call.a, call.a_transposed ? call.m : call.k, call.bias || call.out.accumulate ? 1.0F : 0.0F, call.out, call.tf32, call.workspace});
}

}  // namespace infoflow::kernels::cuda
