// A warp takes a row.
#include "kernels/cross_entropy.h"

#include "kernels/cuda/common.cuh"
#include "kernels/reduce.h"

namespace infoflow::kernels::cuda {
namespace {

struct WarpLanes {
  INFOFLOW_DEVICE static int index() { return lane_index(); }
  INFOFLOW_DEVICE static int count() { return kWarp; }
  INFOFLOW_DEVICE static float sum(float value) { return warp_sum(value); }
  INFOFLOW_DEVICE static float max(float value) {
#pragma unroll
    for (int distance = kWarp / 2; distance > 0; distance /= 2) value = fmaxf(value, shuffle_xor(value, distance));
    return value;
  }
};

__global__ void __launch_bounds__(kThreads) cross_entropy_rows(const __grid_constant__ CrossEntropyForward call) {
  const int row = block_x() * kWarps + warp_index();
  if (row >= call.labels.count) return;
  const float loss = call.row_loss(row, WarpLanes{});
  if (lane_index() == 0) call.workspace.as()[row] = loss;
}

__global__ void __launch_bounds__(kThreads) cross_entropy_backward(const __grid_constant__ CrossEntropyBackward call) {
  const int row = block_x() * kWarps + warp_index();
  if (row < call.labels.count) call.compute_row(row, WarpLanes{});
}

}  // namespace

template <>
std::int64_t workspace_floats(const CrossEntropyForward& call) {
  return call.labels.count;
}

template <>
void run(const CrossEntropyForward& call) {
  const int rows = call.labels.count;
  launch(cross_entropy_rows, ceil_div(rows, kWarps), kThreads, 0, call);
  run(Sum{.x = reading(call.workspace),
          .out = overwriting(call.loss),
          .length = rows,
          .scale = 1.0F / static_cast<float>(rows)});
}

template <>
void run(const CrossEntropyBackward& call) {
  launch(cross_entropy_backward, ceil_div(call.labels.count, kWarps), kThreads, 0, call);
}

}  // namespace infoflow::kernels::cuda
