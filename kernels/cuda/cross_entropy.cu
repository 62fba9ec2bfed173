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
  if (row >= call.batch.rows()) return;
  const float loss = call.row_loss(row, WarpLanes{});
  if (lane_index() == 0) call.losses.as()[row] = loss;
}

__global__ void __launch_bounds__(kThreads) cross_entropy_backward(const __grid_constant__ CrossEntropyBackward call) {
  const int row = block_x() * kWarps + warp_index();
  if (row < call.batch.rows()) call.compute_row(row, WarpLanes{});
}

// One block, since nothing in a step waits for this but its log.
__global__ void __launch_bounds__(kThreads) accuracy(const __grid_constant__ Accuracy call) {
  int right = 0;
  for (int row = warp_index(); row < call.batch.rows(); row += kWarps) right += call.is_right(row, WarpLanes{}) ? 1 : 0;
  auto* counts = shared_memory<int>();
  if (lane_index() == 0) counts[warp_index()] = right;
  __syncthreads();
  if (thread_index() != 0) return;
  for (int warp = 1; warp < kWarps; ++warp) right += counts[warp];
  call.finish(right);
}

}  // namespace

template <>
void run(const Accuracy& call) {
  launch(accuracy, 1, kThreads, kWarps * sizeof(int), call);
}

template <>
void run(const CrossEntropyForward& call) {
  const int rows = call.batch.rows();
  launch(cross_entropy_rows, ceil_div(rows, kWarps), kThreads, 0, call);
  if (!call.mean) return;
  run(Sum{.x = reading(call.losses),
          .out = overwriting(call.mean),
          .length = rows,
          .scale = 1.0F / static_cast<float>(rows)});
}

template <>
void run(const CrossEntropyBackward& call) {
  launch(cross_entropy_backward, ceil_div(call.batch.rows(), kWarps), kThreads, 0, call);
}

}  // namespace infoflow::kernels::cuda
