// The samples are few, so these kernels move single elements, which suits any strides.
#include "kernels/strided_sample.h"

#include "kernels/cuda/common.cuh"

namespace infoflow::kernels::cuda {
namespace {

__global__ void __launch_bounds__(kThreads)
    strided_sample_forward(const __grid_constant__ StridedSampleForward call, Divisor channels, Divisor samples) {
  if (global_index() >= call.features.count) return;
  const auto [sample, channel] = channels.split(global_index());
  const int plane = samples.split(sample).quotient * call.strides.image + channel * call.strides.channel;
  const Corners corners(call.resize, call.positions.as<int>()[sample]);
  float sum = 0.0F;
#pragma unroll
  for (int corner = 0; corner < Corners::kMost; ++corner) {
    if (corner >= corners.count) break;
    const int offset = call.strides.offset(corners.pixels[corner], call.resize.in.width);
    sum += corners.weights[corner] * call.map.load(plane + offset);
  }
  call.features.store(global_index(), sum);
}

template <class T, int kWidth>
__global__ void __launch_bounds__(kThreads) clear(const __grid_constant__ Out out) {
  if (global_index() < out.count / kWidth) store(out.as<T>() + global_index() * kWidth, Floats<kWidth>{});
}

constexpr int kChannelsPerThread = 8;

// The scatter as a gather: the first corner of an image's samples to read a pixel owns it, and adds all that read it.
// A thread has some channels of one sample's corner `block_y`.
__global__ void __launch_bounds__(kThreads)
    strided_sample_backward(const __grid_constant__ StridedSampleBackward call, Divisor groups, Divisor samples) {
  const MapShape& in = call.resize.in;
  const auto [own, group] = groups.split(global_index());
  if (own >= call.positions.count) return;
  const int image = samples.split(own).quotient;
  const int first_channel = group * kChannelsPerThread;
  const Corners own_corners(call.resize, call.positions.as<int>()[own]);
  int pixel = 0;
#pragma unroll
  for (int corner = 0; corner < Corners::kMost; ++corner) {
    if (corner == block_y()) pixel = own_corners.pixels[corner];
  }

  Floats<kChannelsPerThread> sums{};
  for (int sample = image * samples.value(); sample < (image + 1) * samples.value(); ++sample) {
    const Corners corners(call.resize, call.positions.as<int>()[sample]);
    float weight = 0.0F;
#pragma unroll
    for (int corner = 0; corner < Corners::kMost; ++corner) {
      if (corner >= corners.count || corners.pixels[corner] != pixel) continue;
      if (sample < own || (sample == own && corner < block_y())) return;
      weight += corners.weights[corner];
    }
    if (weight == 0.0F) continue;
#pragma unroll
    for (int i = 0; i < kChannelsPerThread; ++i) {
      if (first_channel + i >= in.channels) break;
      sums[i] += weight * call.dfeatures.load(sample * in.channels + first_channel + i);
    }
  }

  const Sink dmap{call.dmap, true};
  const int offset = in.offset(image, 0, 0) + call.strides.offset(pixel, in.width);
#pragma unroll
  for (int i = 0; i < kChannelsPerThread; ++i) {
    if (first_channel + i >= in.channels) break;
    dmap.put(offset + (first_channel + i) * call.strides.channel, *call.scale.as() * sums[i]);
  }
}

}  // namespace

template <>
std::int64_t workspace_floats(const StridedSampleForward& /*call*/) {
  return 0;
}

template <>
void run(const StridedSampleForward& call) {
  const MapShape& in = call.resize.in;
  launch(strided_sample_forward, ceil_div(call.features.count, kThreads), kThreads, 0, call, Divisor(in.channels),
         Divisor(call.positions.count / in.images));
}

template <>
std::int64_t workspace_floats(const StridedSampleBackward& /*call*/) {
  return 0;
}

template <>
void run(const StridedSampleBackward& call) {
  const MapShape& in = call.resize.in;
  if (!call.dmap.accumulate) {
    const Out out = call.dmap;
    with_pack(out.dtype, out.count, [&]<class T, int kWidth>() {
      launch(clear<T, kWidth>, ceil_div(out.count / kWidth, kThreads), kThreads, 0, out);
    });
  }
  const int groups = ceil_div(in.channels, kChannelsPerThread);
  const dim3 blocks(ceil_div(call.positions.count * groups, kThreads), Corners(call.resize, 0).count);
  launch(strided_sample_backward, blocks, kThreads, 0, call, Divisor(groups),
         Divisor(call.positions.count / in.images));
}

}  // namespace infoflow::kernels::cuda
