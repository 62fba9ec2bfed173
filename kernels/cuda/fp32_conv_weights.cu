// The weight's gradient in plain fp32. A lane holds one pack of the patch for 16 filters, and a warp walks over a
// range of pixels. The warps of a block add their sums in order.
#include "kernels/cuda/common.cuh"
#include "kernels/cuda/own_convolutions.h"

namespace infoflow::kernels::cuda {
namespace {

constexpr int kFilters = 16;

dim3 grid_for(const ConvShape& shape) {
  const dim3 tiles(1, shape.filters / kFilters,
                   ceil_div(shape.patch(), kWarp * pack_width(DType::f32, shape.in.channels)));
  const int room = 2 * gpu().multiprocessors / static_cast<int>(tiles.y * tiles.z);
  return {static_cast<unsigned>(std::max(1, std::min(room, shape.out().pixels() / (16 * kWarps)))), tiles.y, tiles.z};
}

template <int kWidth>
__global__ void __launch_bounds__(kThreads, 2)
    fp32_conv_weights(const __grid_constant__ ConvBackwardWeight call, MapShape out, int pixels_per_warp) {
  const ConvShape& shape = call.shape;
  const MapShape& in = shape.in;
  const int element = (block_z() * kWarp + lane_index()) * kWidth;
  const int tap = element / in.channels;
  const int down = tap / shape.window.width - shape.window.padding;
  const int right = tap % shape.window.width - shape.window.padding;
  const unsigned height = element < shape.patch() ? in.height : 0;
  const float* x = call.x.as() + element % in.channels;

  const int begin = std::min(out.pixels(), (block_x() * kWarps + warp_index()) * pixels_per_warp);
  const int end = std::min(out.pixels(), begin + pixels_per_warp);
  const float* dy = call.dy.as() + begin * out.channels + block_y() * kFilters;
  int image = begin / out.area();
  int row = begin / out.width % out.height;
  int column = begin % out.width;
  std::array<Floats<kWidth>, kFilters> sums{};
#pragma unroll 2
  for (int pixel = begin; pixel < end; ++pixel, dy += out.channels) {
    const int source_y = row * shape.window.stride + down;
    const int source_x = column * shape.window.stride + right;
    const bool inside =
        static_cast<unsigned>(source_y) < height && static_cast<unsigned>(source_x) < static_cast<unsigned>(in.width);
    const Floats<kWidth> inputs = inside ? load<kWidth>(x + in.offset(image, source_y, source_x)) : Floats<kWidth>{};
    const Floats<kFilters> gradients = load<kFilters>(dy);
#pragma unroll
    for (int i = 0; i < kFilters * kWidth; ++i) {
      sums[i / kWidth][i % kWidth] += gradients[i / kWidth] * inputs[i % kWidth];
    }
    column = column + 1 == out.width ? 0 : column + 1;
    row += column == 0 ? 1 : 0;
    image += row == out.height ? 1 : 0;
    row = row == out.height ? 0 : row;
  }

  float* shared = shared_memory<float>() + lane_index() * kWidth;
#pragma unroll
  for (int filter = 0; filter < kFilters; ++filter) {
    store(shared + (warp_index() * kFilters + filter) * kWarp * kWidth, sums[filter]);
  }
  __syncthreads();
  for (int filter = warp_index(); filter < kFilters && element < shape.patch(); filter += kWarps) {
    Floats<kWidth> total{};
#pragma unroll
    for (int warp = 0; warp < kWarps; ++warp) {
      const Floats<kWidth> more = load<kWidth>(shared + (warp * kFilters + filter) * kWarp * kWidth);
#pragma unroll
      for (int i = 0; i < kWidth; ++i) total[i] += more[i];
    }
    store(call.workspace.as() + (block_x() * out.channels + block_y() * kFilters + filter) * shape.patch() + element,
          total);
  }
}

// With more weights than this there are enough tiles for the libraries to fill the GPU.
constexpr int kMostWeights = 1 << 18;

}  // namespace

const OwnKernel<ConvBackwardWeight> kFp32BackwardWeight{
    [](const ConvBackwardWeight& call) {
      const bool suits = call.x.dtype == DType::f32 && !call.shape.tf32 && call.shape.filters % kFilters == 0 &&
                         call.dweight.count <= kMostWeights;
      return suits ? static_cast<int>(grid_for(call.shape).x) : 0;
    },
    [](const ConvBackwardWeight& call) {
      const dim3 grid = grid_for(call.shape);
      const int width = pack_width(DType::f32, call.shape.in.channels);
      launch(width > 1 ? fp32_conv_weights<4> : fp32_conv_weights<1>, grid, kThreads, 4 * kThreads * kFilters * width,
             call, call.shape.out(), ceil_div(call.shape.out().pixels(), static_cast<int>(grid.x) * kWarps));
    }};

}  // namespace infoflow::kernels::cuda
