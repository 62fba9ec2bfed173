#include "kernels/sample.h"

#include "kernels/cuda/sampler.cuh"

namespace infoflow::kernels::cuda {
namespace {

template <class T, int kWidth>
__global__ void __launch_bounds__(kThreads)
    sample_forward(const __grid_constant__ SampleForward call, Sampler sampler) {
  sampler.take<T, kWidth>(call, global_index());
}

constexpr int kStagedSamples = 32;  // one bit each
constexpr int kMostLanes = 16;

// The scatter as a gather: a thread owns a pack of one pixel, and adds its image's samples in order. A block is
// `lanes` packs by kThreads / lanes pixels. It stages the samples, and marks for each row and each column the samples
// that read it, so a thread visits only those that read its pixel.
template <class T, int kWidth>
__global__ void __launch_bounds__(kThreads)
    sample_backward(const __grid_constant__ SampleBackward call, Divisor lanes, Divisor blocks_per_image,
                    Divisor map_width, Divisor grid_width, int samples) {
  const MapShape& in = call.resize.in;
  const auto [image, block] = blocks_per_image.split(block_x());
  const auto [row, lane] = lanes.split(thread_index());
  const int rows = lanes.split(kThreads).quotient;
  const int channel = (block_y() * lanes.value() + lane) * kWidth;
  const auto [y, x] = map_width.split(block * rows + row);
  const bool active = channel < in.channels && y < in.height;
  T* result = call.dmap.as<T>() + (active ? in.offset(image, y, x) + channel : 0);
  auto* sources = shared_memory<Pack<float, 2>>();
  auto* gradients = reinterpret_cast<Pack<T, kWidth>*>(sources + kStagedSamples);
  auto* readers = reinterpret_cast<std::uint32_t*>(gradients + kStagedSamples * lanes.value());

  Floats<kWidth> sum = active && call.dmap.accumulate ? load<kWidth>(result) : Floats<kWidth>{};
  for (int first = image * samples; first < (image + 1) * samples; first += kStagedSamples) {
    const int staged = std::min(int{kStagedSamples}, (image + 1) * samples - first);
    const int position = thread_index() < staged ? call.positions.as<int>()[first + thread_index()] : 0;
    __syncthreads();
#pragma unroll 1
    for (int line = thread_index(); line < in.height + in.width; line += kThreads) readers[line] = 0;
#pragma unroll 1
    for (int sample = row; sample < staged && channel < in.channels; sample += rows) {
      gradients[sample * lanes.value() + lane] =
          *reinterpret_cast<const Pack<T, kWidth>*>(call.dfeatures.as<T>() + (first + sample) * in.channels + channel);
    }
    __syncthreads();
    if (thread_index() < staged) {
      const auto [grid_y, grid_x] = grid_width.split(position);
      const Taps down = call.resize.rows.taps(grid_y);
      const Taps across = call.resize.columns.taps(grid_x);
      sources[thread_index()] = {{call.resize.rows.source(grid_y), call.resize.columns.source(grid_x)}};
      set_bits(readers + down.low, 1U << thread_index());
      set_bits(readers + in.height + across.low, 1U << thread_index());
      if (down.share > 0.0F) set_bits(readers + down.high, 1U << thread_index());
      if (across.share > 0.0F) set_bits(readers + in.height + across.high, 1U << thread_index());
    }
    __syncthreads();
    for (std::uint32_t left = active ? readers[y] & readers[in.height + x] : 0; left != 0; left &= left - 1) {
      const Pack<float, 2> source = sources[lowest_bit(left)];
      const float weight = Axis::weight(source.values[0], y) * Axis::weight(source.values[1], x);
      const Floats<kWidth> gradient = load<kWidth>(gradients[lowest_bit(left) * lanes.value() + lane].values.data());
#pragma unroll
      for (int i = 0; i < kWidth; ++i) sum[i] += weight * gradient[i];
    }
  }
  if (active) store(result, sum);
}

}  // namespace

template <>
void run(const DrawPositions& call) {
  launch_each_item(call);
}

template <>
void run(const SampleForward& call) {
  with_pack(call.map.dtype, call.resize.out.channels, [&]<class T, int kWidth>() {
    launch(sample_forward<T, kWidth>, ceil_div(call.features.count / kWidth, kThreads), kThreads, 0, call,
           Sampler(call));
  });
}

template <>
std::int64_t workspace_floats(const SampleBackward& /*call*/) {
  return 0;
}

template <>
void run(const SampleBackward& call) {
  const MapShape& in = call.resize.in;
  with_pack(call.dmap.dtype, in.channels, [&]<class T, int kWidth>() {
    const int packs = in.channels / kWidth;
    const int lanes = std::min(next_power_of_two(packs), kMostLanes);
    const int blocks_per_image = ceil_div(in.area(), kThreads / lanes);
    const int shared_bytes =
        kStagedSamples * static_cast<int>(sizeof(Pack<float, 2>) + lanes * sizeof(Pack<T, kWidth>)) +
        4 * (in.height + in.width);
    launch(sample_backward<T, kWidth>, dim3(in.images * blocks_per_image, ceil_div(packs, lanes)), kThreads,
           shared_bytes, call, Divisor(lanes), Divisor(blocks_per_image), Divisor(in.width),
           Divisor(call.resize.out.width), call.positions.count / in.images);
  });
}

}  // namespace infoflow::kernels::cuda
