// Each layer's product goes to the workspace, and one kernel does all the rest on its way to y.
#include "kernels/cuda/rows.cuh"
#include "kernels/fused_linear.h"
#include "kernels/gelu.h"
#include "kernels/gemm.h"

namespace infoflow::kernels::cuda {
namespace {

// cuBLAS wants its workspace, which follows the products, aligned to 256 bytes.
constexpr int kAlignedFloats = 64;

int product_count(const FusedLinear& call) { return call.y.count / call.layers; }
int product_floats(const FusedLinear& call) {
  return round_up(ceil_div(product_count(call), 4 / size_of(call.x.dtype)), kAlignedFloats);
}

Gemm product(const FusedLinear& call, int layer, float* result) {
  return {.a = call.x,
          .b = call.weights[layer],
          .out = overwriting({.data = result, .count = product_count(call), .dtype = call.x.dtype}),
          .m = call.rows(),
          .n = call.outputs(),
          .k = call.inputs(),
          .b_transposed = true,
          .tf32 = call.tf32};
}

// The block's y index is the layer.
template <int kWidth>
__global__ void __launch_bounds__(kThreads)
    finish_linear(const __grid_constant__ FusedLinear call, Divisor outputs, int count, int floats_per_layer) {
  if (global_index() >= count / kWidth) return;
  const In sums{{.data = call.workspace.as() + block_y() * floats_per_layer, .count = count, .dtype = call.x.dtype}};
  const auto [row, output] = outputs.split(global_index() * kWidth);
  const int column = block_y() * outputs.value() + output;
  const int index = row * call.columns() + column;
  Floats<kWidth> values = load_at<kWidth>(sums, global_index() * kWidth);
  const Floats<kWidth> bias = load<kWidth>(call.biases[block_y()].as() + output);
#pragma unroll
  for (int i = 0; i < kWidth; ++i) values[i] = call.gelu ? exact_gelu(values[i] + bias[i]) : values[i] + bias[i];
  if (call.residual) {
    const Floats<kWidth> scale = load<kWidth>(call.scale.as() + column);
    const Floats<kWidth> residual = load<kWidth>(call.residual.as() + index);
#pragma unroll
    for (int i = 0; i < kWidth; ++i) values[i] = residual[i] + scale[i] * values[i];
  }
  put_at(overwriting(call.y), index, values);
}

}  // namespace

template <>
std::int64_t workspace_floats(const FusedLinear& call) {
  return std::int64_t{call.layers} * product_floats(call) + workspace_floats(product(call, 0, nullptr));
}

template <>
void run(const FusedLinear& call) {
  const int floats = product_floats(call);
  const int used = call.layers * floats;
  for (int layer = 0; layer < call.layers; ++layer) {
    Gemm gemm = product(call, layer, call.workspace.as() + layer * floats);
    gemm.workspace = {{.data = call.workspace.as() + used, .count = call.workspace.count - used}};
    run(gemm);
  }
  with_width(call.outputs(), [&]<int kWidth>() {
    const dim3 grid(ceil_div(product_count(call) / kWidth, kThreads), call.layers);
    launch(finish_linear<kWidth>, grid, kThreads, 0, call, Divisor(call.outputs()), product_count(call), floats);
  });
}

}  // namespace infoflow::kernels::cuda
