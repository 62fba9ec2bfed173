// A first layer's 3x3 patch has at most 27 values, so it is one row of a matrix of depth 32. A warp takes 16 pixels
// and 32 filters, and each lane gathers its own part of the operands from global memory.
//
// Lane L has pixels L / 4 and 8 + L / 4. The order of the patch and of the filters inside the product is free, and is
// chosen so that the lane has eight neighbouring values of each, from 8 (L % 4) on. Its results are then one chunk.
#include "kernels/cuda/channel_sums.cuh"
#include "kernels/cuda/halo.cuh"

namespace infoflow::kernels::cuda {
namespace {

constexpr int kSide = 32;
constexpr int kPixelsPerBlock = 16 * kWarps;

INFOFLOW_DEVICE int own_first() { return lane_index() % 4 * kChunk; }
// The value, of patch or filters, that is column `column` of 8x8 matrix `matrix`.
INFOFLOW_DEVICE int value_at(int matrix, int column) { return column / 2 * kChunk + 2 * matrix + column % 2; }

// This lane's eight values of any pixel's patch.
class PatchReader {
 public:
  INFOFLOW_DEVICE PatchReader(const Halo& halo, const bf16* x, Divisor channels)
      : halo_(halo), channels_(channels.value()) {
#pragma unroll
    for (int i = 0; i < kChunk; ++i) {
      const auto [tap, channel] = channels.split(own_first() + i);
      tap_bits_[i] = tap < kTaps ? 1U << tap : 0U;
      sources_[i] = x + ((halo.row_of(tap) - halo.margin()) * channels_ + channel);
    }
  }

  INFOFLOW_DEVICE Fragment read(int pixel) const {
    const unsigned inside = halo_.taps_inside(pixel);
    std::array<std::uint32_t, kChunk> values;
#pragma unroll
    for (int i = 0; i < kChunk; ++i) values[i] = (inside & tap_bits_[i]) != 0 ? sources_[i][pixel * channels_].bits : 0;
    return {values[0] + (values[1] << 16), values[2] + (values[3] << 16), values[4] + (values[5] << 16),
            values[6] + (values[7] << 16)};
  }

 private:
  const Halo& halo_;
  int channels_;
  std::array<unsigned, kChunk> tap_bits_;
  std::array<const bf16*, kChunk> sources_;
};

__global__ void __launch_bounds__(kThreads, 2)
    thin_conv(const __grid_constant__ ConvForward call, const __grid_constant__ Halo halo, Divisor channels) {
  const int filters = call.shape.filters;
  const int patch = kTaps * channels.value();
  std::array<Fragment, 4> weights{};
#pragma unroll
  for (int i = 0; i < 4 * kChunk; ++i) {
    const int filter = block_y() * kSide + value_at(i / kChunk, lane_index() / 4);
    const int depth = own_first() + i % kChunk;
    const std::uint32_t bits =
        filter < filters && depth < patch ? call.weight.as<bf16>()[filter * patch + depth].bits : 0;
    weights[i / kChunk][i % kChunk / 2] |= bits << (i % 2 * 16);
  }
  const PatchReader patches(halo, call.x.as<bf16>(), channels);
  const int filter = block_y() * kSide + own_first();
  ChannelSums<kChunk> sums;
#pragma unroll 2
  for (int first = block_x() * kPixelsPerBlock + warp_index() * 16; first < halo.pixels;
       first += blocks_x() * kPixelsPerBlock) {
    const int pixel = first + lane_index() / 4;
    const std::array rows{patches.read(pixel), patches.read(pixel + 8)};
    std::array<Floats<4>, 4> products{};
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      const int depth = i / 4 * 2;
      mma_bf16(products[i % 4], {rows[0][depth], rows[1][depth], rows[0][depth + 1], rows[1][depth + 1]},
               weights[i % 4][depth], weights[i % 4][depth + 1]);
    }
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      Floats<kChunk> values;
#pragma unroll
      for (int i = 0; i < kChunk; ++i) values[i] = products[i / 2][2 * row + i % 2];
      if (pixel + 8 * row < halo.pixels && filter < filters) {
        store_and_sum(call.y.as<bf16>() + (pixel + 8 * row) * filters + filter, values, sums);
      }
    }
  }
  if (call.mean) sums.store_partials(kSide / kChunk, filters, shared_memory<float>(), call.workspace.as());
}

// The pixels are now the depth, so both operands are transposed between the lanes.
__global__ void __launch_bounds__(kThreads, 2) thin_conv_weights(const __grid_constant__ ConvBackwardWeight call,
                                                                 const __grid_constant__ Halo halo, Divisor channels) {
  const int filters = call.shape.filters;
  const int patch = kTaps * channels.value();
  const PatchReader patches(halo, call.x.as<bf16>(), channels);
  const int own_filter = block_y() * kSide + own_first();
  const auto gradients_of = [&](int pixel) {
    return pixel < halo.pixels && own_filter < filters
               ? *reinterpret_cast<const Chunk*>(call.dy.as<bf16>() + pixel * filters + own_filter)
               : Chunk{};
  };
  Tile32 sums;
  const int leap = blocks_x() * kPixelsPerBlock;
  int first = block_x() * kPixelsPerBlock + warp_index() * 16;
  std::array next{gradients_of(first + lane_index() / 4), gradients_of(first + lane_index() / 4 + 8)};
  for (; first < halo.pixels; first += leap) {
    const int pixel = first + lane_index() / 4;
    const std::array rows{patches.read(pixel), patches.read(pixel + 8)};
    const std::array dy = next;
    next = {gradients_of(pixel + leap), gradients_of(pixel + leap + 8)};
    std::array<Fragment, 2> a;
    std::array<Fragment, 2> b;
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      a[i / 4][i % 4] = transpose_matrix(dy[i / 2 % 2].values[i / 4 * 2 + i % 2]);
      b[i / 4][i % 4] = transpose_matrix(rows[i % 2][i / 2]);
    }
    sums.add_product(a, b[0], 0);
    sums.add_product(a, b[1], 1);
  }
  auto* shared = shared_memory<float>();
  sums.for_each_pair([&](int row, int column, Floats<2> values) {
    store(shared + (warp_index() * kSide + value_at(row / 8, row % 8)) * kSide + value_at(column / 8, column % 8),
          values);
  });
  __syncthreads();
  for (int item = thread_index(); item < kSide * kSide; item += kThreads) {
    float total = 0.0F;
#pragma unroll
    for (int warp = 0; warp < kWarps; ++warp) total += shared[warp * kSide * kSide + item];
    const int filter = block_y() * kSide + item / kSide;
    if (filter < filters && item % kSide < patch) {
      call.workspace.as()[(block_x() * filters + filter) * patch + item % kSide] = total;
    }
  }
}

template <class Call>
int count_parts(const Call& call) {
  const ConvShape& shape = call.shape;
  if (call.x.dtype != DType::bf16 || !shape.is_same_3x3() || shape.patch() > kSide || shape.filters % kChunk != 0) {
    return 0;
  }
  return std::min(ceil_div(shape.in.pixels(), kPixelsPerBlock),
                  ceil_div(2 * gpu().multiprocessors, ceil_div(shape.filters, kSide)));
}

template <class Call>
void launch_thin(void (*kernel)(Call, Halo, Divisor), const Call& call, int shared_floats) {
  launch(kernel, dim3(count_parts(call), ceil_div(call.shape.filters, kSide)), kThreads, 4 * shared_floats, call,
         Halo(call.shape.in), Divisor(call.shape.in.channels));
}

}  // namespace

const OwnKernel<ConvForward> kThinForward{
    count_parts, [](const ConvForward& call) { launch_thin(thin_conv, call, 2 * kWarps * kSide); }};

const OwnKernel<ConvBackwardWeight> kThinBackwardWeight{
    count_parts, [](const ConvBackwardWeight& call) { launch_thin(thin_conv_weights, call, kWarps * kSide * kSide); }};

}  // namespace infoflow::kernels::cuda
