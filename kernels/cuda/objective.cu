#include "kernels/objective.h"

#include "kernels/cuda/bound_sums.cuh"

namespace infoflow::kernels::cuda {
namespace {

constexpr int kBoundThreads = 1024;
constexpr int kSamplesPerBlock = 4 * kBoundThreads;
constexpr int kSharedBytes = kWarp * sizeof(BoundSums);

// Valid in the first warp.
INFOFLOW_DEVICE BoundSums block_total(BoundSums sums) {
  auto* totals = shared_memory<BoundSums>();
  sums = warp_total(sums);
  if (lane_index() == 0) totals[warp_index()] = sums;
  __syncthreads();
  return warp_index() == 0 ? warp_total(totals[lane_index()]) : sums;
}

// A single block finishes by itself. Several leave their sums for `bound_finish`.
__global__ void __launch_bounds__(kBoundThreads) bound_sums(const __grid_constant__ BoundForward call) {
  BoundSums sums;
  const int end = std::min(call.samples(), (block_x() + 1) * kSamplesPerBlock);
  for (int sample = block_x() * kSamplesPerBlock + thread_index(); sample < end; sample += kBoundThreads) {
    sums.add(call.terms(sample));
  }
  sums = block_total(sums);
  if (thread_index() != 0) return;
  if (blocks_x() == 1) {
    call.finish(sums);
  } else {
    call.workspace.as<BoundSums>()[block_x()] = sums;
  }
}

__global__ void __launch_bounds__(kWarp) bound_finish(const __grid_constant__ BoundForward call, int blocks) {
  BoundSums sums;
  for (int block = lane_index(); block < blocks; block += kWarp) sums.add(call.workspace.as<BoundSums>()[block]);
  sums = warp_total(sums);
  if (lane_index() == 0) call.finish(sums);
}

int blocks_for(const BoundForward& call) { return ceil_div(call.samples(), kSamplesPerBlock); }

}  // namespace

template <>
std::int64_t workspace_floats(const BoundForward& call) {
  return blocks_for(call) > 1 ? blocks_for(call) * static_cast<int>(sizeof(BoundSums) / sizeof(float)) : 0;
}

template <>
void run(const BoundForward& call) {
  const int blocks = blocks_for(call);
  launch(bound_sums, blocks, kBoundThreads, kSharedBytes, call);
  if (blocks > 1) launch(bound_finish, 1, kWarp, 0, call, blocks);
}

template <>
void run(const BoundBackward& call) {
  launch_each_item(call);
}

}  // namespace infoflow::kernels::cuda
