#include "kernels/sample.h"

#include "kernels/cuda/common.cuh"

namespace infoflow::kernels::cuda {
namespace {

template <class T, int kWidth>
__global__ void __launch_bounds__(kThreads) sample_forward(const __grid_constant__ SampleForward call, Divisor packs, Divisor samples, Divisor width) {
  await_inputs();
  const auto [sample, pack] = packs.split(global_index());
  if (sample >= call.positions.count) return;
  const Resize& resize = call.resize;
  const auto [y, x] = width.split(call.positions.as<int>()[sample]);
  const T* map = call.map.as<T>() + resize.in.offset(samples.split(sample).quotient, 0, 0) + pack * kWidth;
  const Taps rows = resize.rows.taps(y);
  const Taps columns = resize.columns.taps(x);
  Floats<kWidth> result = load<kWidth>(map + resize.in.offset(0, rows.low, columns.low));
  if (!resize.is_identity()) {
    const Floats<kWidth> right = load<kWidth>(map + resize.in.offset(0, rows.low, columns.high));
    const Floats<kWidth> lower = load<kWidth>(map + resize.in.offset(0, rows.high, columns.low));
    const Floats<kWidth> lower_right = load<kWidth>(map + resize.in.offset(0, rows.high, columns.high));
#pragma unroll
    for (int i = 0; i < kWidth; ++i) {
      result[i] = blend(blend(result[i], right[i], columns.share), blend(lower[i], lower_right[i], columns.share), rows.share);
    }
  }
  store(call.features.as<T>() + global_index() * kWidth, result);
}

constexpr int kStagedSamples = 64;
constexpr int kMostLanes = 16;

// The scatter as a gather: a thread owns a pack of one pixel, and adds its image's samples in order. A block is
// `lanes` packs by kThreads / lanes pixels, and stages the samples' gradients and coordinates in shared memory.
template <class T, int kWidth>
__global__ void __launch_bounds__(kThreads) sample_backward(const __grid_constant__ SampleBackward call, int lanes, Divisor blocks_per_image, Divisor width) {
  await_inputs();
  const MapShape& in = call.resize.in;
  const int samples = call.positions.count / in.images;
  const auto [image, block] = blocks_per_image.split(block_x());
  const int lane = thread_index() & (lanes - 1);
  const int row = thread_index() / lanes;
  const int channel = (block_y() * lanes + lane) * kWidth;
  const int pixel = block * (kThreads / lanes) + row;
  const bool active = channel < in.channels && pixel < in.area();
  const int y = pixel / in.width;
  const int x = pixel % in.width;
  T* result = call.dmap.as<T>() + (active ? in.offset(image, y, x) + channel : 0);
  auto* sources = shared_memory<Pack<float, 2>>();
  auto* gradients = reinterpret_cast<Pack<T, kWidth>*>(sources + kStagedSamples);

  Floats<kWidth> sum = active && call.dmap.accumulate ? load<kWidth>(result) : Floats<kWidth>{};
  for (int done = 0; done < samples; done += kStagedSamples) {
    const int first = image * samples + done;
    const int staged = std::min(int{kStagedSamples}, samples - done);
    if (done > 0) __syncthreads();
    const int position = thread_index() < staged ? call.positions.as<int>()[first + thread_index()] : 0;
    for (int sample = row; sample < staged && channel < in.channels; sample += kThreads / lanes) {
      gradients[sample * lanes + lane] =
          *reinterpret_cast<const Pack<T, kWidth>*>(call.dfeatures.as<T>() + (first + sample) * in.channels + channel);
    }
    if (thread_index() < staged) {
      const auto [grid_y, grid_x] = width.split(position);
      sources[thread_index()] = {{call.resize.rows.source(grid_y), call.resize.columns.source(grid_x)}};
    }
    __syncthreads();
    if (!active) continue;
#pragma unroll 4
    for (int sample = 0; sample < staged; ++sample) {
      const Pack<float, 2> source = sources[sample];
      const float weight = Axis::weight(source.values[0], y) * Axis::weight(source.values[1], x);
      if (weight == 0.0F) continue;
      const Floats<kWidth> gradient = load<kWidth>(gradients[sample * lanes + lane].values.data());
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
  const MapShape& out = call.resize.out;
  with_pack(call.map.dtype, out.channels, [&]<class T, int kWidth>() {
    launch(sample_forward<T, kWidth>, ceil_div(call.features.count / kWidth, kThreads), kThreads, 0, call,
           Divisor(out.channels / kWidth), Divisor(call.positions.count / out.images), Divisor(out.width));
  });
}

template <>
int workspace_floats(const SampleBackward& /*call*/) {
  return 0;
}

template <>
void run(const SampleBackward& call) {
  const MapShape& in = call.resize.in;
  with_pack(call.dmap.dtype, in.channels, [&]<class T, int kWidth>() {
    const int packs = in.channels / kWidth;
    const int lanes = std::min(next_power_of_two(packs), kMostLanes);
    const int blocks_per_image = ceil_div(in.area(), kThreads / lanes);
    const int shared_bytes = kStagedSamples * static_cast<int>(sizeof(Pack<float, 2>) + lanes * sizeof(Pack<T, kWidth>));
    launch(sample_backward<T, kWidth>, dim3(in.images * blocks_per_image, ceil_div(packs, lanes)), kThreads,
           shared_bytes, call, lanes, Divisor(blocks_per_image), Divisor(call.resize.out.width));
  });
}

}  // namespace infoflow::kernels::cuda
