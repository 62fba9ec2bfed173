// A block takes the 32 samples of one critic tile from their positions to their share of the bound. What it writes on
// the way, it reads back from the cache. The last block to finish adds up the shares, in a fixed order.
#include "kernels/flow.h"

#include "kernels/cuda/bound_sums.cuh"
#include "kernels/cuda/critic_tile.cuh"
#include "kernels/cuda/sampler.cuh"

namespace infoflow::kernels::cuda {
namespace {

constexpr int kTileSamples = kTileRows / 2;
static_assert(kTileSamples == kWarp, "a lane takes one sample's terms of the bound");
constexpr int kShareFloats = 3;

template <class T, int kBlockThreads>
INFOFLOW_DEVICE void sample_rows(const SampleForward& call, const Sampler& sampler, int begin, int end) {
  const int packs = sampler.packs.value();
#pragma unroll 1
  for (int item = begin * packs + thread_index(); item < end * packs; item += kBlockThreads) {
    if (packs == call.resize.out.channels) {
      sampler.take<T, 1>(call, item);
    } else {
      sampler.take<T, 16 / sizeof(T)>(call, item);
    }
  }
}

// For one warp of each block.
INFOFLOW_DEVICE void add_to_bound(const FlowForward& call, const BoundSums& own) {
  const BoundSums share = warp_total(own);
  float* shares = call.workspace.as();
  bool is_last = false;
  if (lane_index() == 0) {
    shares[kShareFloats * block_x()] = share.joint;
    shares[kShareFloats * block_x() + 1] = share.marginal;
    shares[kShareFloats * block_x() + 2] = share.log_scale;
    is_last = arrives_last(call.arrivals.as<std::uint32_t>());
  }
  __syncwarp();
  if (warp_sum(is_last ? 1.0F : 0.0F) == 0.0F) return;

  BoundSums sums;
#pragma unroll 4
  for (int block = lane_index(); block < blocks_x(); block += kWarp) {
    const float* other = shares + kShareFloats * block;
    sums.add({.joint = load_from_other_block(other),
              .marginal = load_from_other_block(other + 1),
              .log_scale = load_from_other_block(other + 2)});
  }
  sums = warp_total(sums);
  if (lane_index() == 0) call.bound.finish(sums);
}

template <class T, int kBlockThreads>
__global__ void __launch_bounds__(kBlockThreads, kResidentThreads<T> / kBlockThreads)
    flow_forward(const __grid_constant__ FlowForward call, const __grid_constant__ CriticLayout layout,
                 const __grid_constant__ Sampler x, const __grid_constant__ Sampler z) {
  const int begin = block_x() * kTileSamples;
  const int end = std::min(begin + kTileSamples, call.critic.shape.samples);
  const int sample = begin + thread_index();
  if (sample < end) call.draw.compute(sample);
  __syncthreads();
  sample_rows<T, kBlockThreads>(call.x, x, begin, end);
  sample_rows<T, kBlockThreads>(call.z, z, 2 * begin, 2 * end);
  __syncthreads();
  score_tile<T, kBlockThreads>(call.critic, layout);
  if (warp_index() != 0) return;
  __syncwarp();
  add_to_bound(call, sample < end ? call.bound.terms(sample) : BoundSums{});
}

}  // namespace

template <>
std::int64_t workspace_floats(const FlowForward& call) {
  return kShareFloats * CriticLayout(call.critic.shape).tiles;
}

template <>
void run(const FlowForward& call) {
  with_float_type(call.critic.shape.dtype, [&]<class T>() {
    launch_tiles(flow_forward<T, kThreads>, flow_forward<T, 2 * kThreads>, call.critic.shape, call, Sampler(call.x),
                 Sampler(call.z));
  });
}

}  // namespace infoflow::kernels::cuda
