// Two sums for each channel of a map, in a fixed order: each block leaves its own, and a small kernel adds those.
#pragma once

#include "kernels/batch_norm.h"
#include "kernels/cuda/common.cuh"

namespace infoflow::kernels::cuda {

// A block is `lanes` packs of neighbouring channels by kThreads / lanes rows. Its y index chooses the channels.
template <int kWidth>
struct ChannelSums {
  static constexpr int kSharedFloats = 2 * kWarps * kWarp * kWidth;

  Floats<kWidth> first{}, second{};

  // Leaves this block's totals in partials[2, channels, blocks_x]. All threads must call it.
  INFOFLOW_DEVICE void store_partials(int lanes, int channels, float* shared, float* partials) const {
    const int span = lanes * kWidth;
#pragma unroll
    for (int i = 0; i < kWidth; ++i) {
      const float first_total = warp_sum(first[i], lanes);
      const float second_total = warp_sum(second[i], lanes);
      if (lane_index() < lanes) {
        shared[2 * warp_index() * span + lane_index() * kWidth + i] = first_total;
        shared[(2 * warp_index() + 1) * span + lane_index() * kWidth + i] = second_total;
      }
    }
    __syncthreads();
    for (int index = thread_index(); index < 2 * span; index += kThreads) {
      float total = 0.0F;
#pragma unroll
      for (int warp = 0; warp < kWarps; ++warp) total += shared[2 * warp * span + index];
      const int which = index < span ? 0 : 1;
      const int channel = block_y() * span + index - which * span;
      if (channel < channels) partials[(which * channels + channel) * blocks_x() + block_x()] = total;
    }
  }
};

// Stores a convolution's results, and adds them to the moments' sums as they were rounded.
INFOFLOW_DEVICE void store_and_sum(bf16* to, const Floats<8>& values, ChannelSums<8>& sums) {
  Pack<std::uint32_t, 4> pairs;
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    if (i % 2 == 0) pairs.values[i / 2] = pack_bf16(values[i], values[i + 1]);
    const float stored = i % 2 == 0 ? low_half(pairs.values[i / 2]) : high_half(pairs.values[i / 2]);
    sums.first[i] += stored;
    sums.second[i] += stored * stored;
  }
  *reinterpret_cast<Pack<std::uint32_t, 4>*>(to) = pairs;
}

// Turns the `blocks` partial sums in `call.workspace` into moments. `pivoted` says whether row 0 was subtracted.
void finish_moments(const ChannelMoments& call, int blocks, bool pivoted);

}  // namespace infoflow::kernels::cuda
