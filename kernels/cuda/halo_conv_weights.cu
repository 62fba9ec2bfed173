// dweight[filter, tap, channel] = the sum over pixels of dy[pixel, filter] x[the pixel's tap, channel].
// A block takes 32 filters, 32 channels and a part of the pixels, with one warp for each tap.
#include "kernels/cuda/halo.cuh"

namespace infoflow::kernels::cuda {
namespace {

constexpr int kBlockThreads = kTaps * kWarp;
constexpr int kSide = 32;
constexpr int kStride = padded_stride(kSide);
constexpr int kRun = 128;
constexpr int kStages = 3;

// A stage holds each pixel's taps_inside, then the run of dy, then the halo of x.
struct Plan {
  Halo halo;
  int channels, filters, stage_elements;
  dim3 grid;

  explicit Plan(const ConvShape& shape)
      : halo(shape.in),
        channels(shape.in.channels),
        filters(shape.filters),
        stage_elements(kRun + (kRun + halo.rows(kRun)) * kStride) {
    const dim3 tiles(1, ceil_div(filters, kSide), ceil_div(channels, kSide));
    const int runs = ceil_div(halo.pixels, kRun);
    const int one_wave = std::max(1, gpu().multiprocessors / static_cast<int>(tiles.y * tiles.z));
    // More parts cost memory, so there is a second wave only where the work is long.
    const int parts = runs > 16 * one_wave ? 2 * one_wave : one_wave;
    grid = dim3(ceil_div(runs, ceil_div(runs, parts)), tiles.y, tiles.z);
  }
};

INFOFLOW_DEVICE void stage_run(const Plan& plan, int first, const bf16* x, const bf16* dy, bf16* stage) {
  const Halo& halo = plan.halo;
  if (first < halo.pixels) {
    stage_rows<kSide, kBlockThreads>(stage + kRun, dy, halo.pixels, plan.filters, first, kRun, block_y() * kSide);
    stage_rows<kSide, kBlockThreads>(stage + kRun + kRun * kStride, x, halo.pixels, plan.channels,
                                     first - halo.margin(), halo.rows(kRun), block_z() * kSide);
    // Stored so that a lane reads the bits of its eight pixels as one chunk.
    if (thread_index() < kRun) {
      stage[thread_index() % 16 * 8 + thread_index() / 16].bits = halo.taps_inside(first + thread_index());
    }
  }
  commit_copies();
}

__global__ void __launch_bounds__(kBlockThreads, 2)
    halo_conv_weights(const __grid_constant__ Plan plan, In x, In dy, Out parts) {
  auto* zeros = shared_memory<bf16>();
  bf16* stages = zeros + kSide;
  if (thread_index() < kSide) zeros[thread_index()] = {};
  const int tap = warp_index();
  const int leap = blocks_x() * kRun;
  const int dy_at = kRun + columns_first(kStride);
  const int x_at = kRun + (kRun + plan.halo.row_of(tap)) * kStride + rows_first(kStride);
#pragma unroll 1
  for (int ahead = 0; ahead < kStages - 1; ++ahead) {
    stage_run(plan, block_x() * kRun + ahead * leap, x.as<bf16>(), dy.as<bf16>(), stages + ahead * plan.stage_elements);
  }
  Tile32 sums;
  for (int first = block_x() * kRun, turn = 0; first < plan.halo.pixels;
       first += leap, turn = turn + 1 == kStages ? 0 : turn + 1) {
    wait_for_copies<kStages - 2>();
    __syncthreads();
    stage_run(plan, first + (kStages - 1) * leap, x.as<bf16>(), dy.as<bf16>(),
              stages + (turn == 0 ? kStages - 1 : turn - 1) * plan.stage_elements);
    const bf16* stage = stages + turn * plan.stage_elements;
    const Chunk inside = reinterpret_cast<const Chunk*>(stage)[lane_index() % 16];
#pragma unroll
    for (int step = 0; step < kRun / kDepth; ++step) {
      const bf16* source =
          (inside.values[step / 2] & 1U << tap << step % 2 * 16) != 0 ? stage + x_at + step * kDepth * kStride : zeros;
      const bf16* gradients = stage + dy_at + step * kDepth * kStride;
      const std::array a{load_matrices<true>(gradients), load_matrices<true>(gradients + 16)};
      const std::array b{load_matrices<true>(source), load_matrices<true>(source + 16)};
      sums.add_product(a, b[0], 0);
      sums.add_product(a, b[1], 1);
    }
  }
  float* part = parts.as() + (block_x() * plan.filters * kTaps + tap) * plan.channels;
  sums.for_each_pair([&](int row, int column, Floats<2> values) {
    const int filter = block_y() * kSide + row;
    const int channel = block_z() * kSide + column;
    if (filter < plan.filters && channel < plan.channels) {
      store(part + filter * kTaps * plan.channels + channel, values);
    }
  });
}

}  // namespace

const OwnKernel<ConvBackwardWeight> kHaloBackwardWeight{
    [](const ConvBackwardWeight& call) {
      return suits_halo(call.shape, call.x.dtype) ? static_cast<int>(Plan(call.shape).grid.x) : 0;
    },
    [](const ConvBackwardWeight& call) {
      const Plan plan(call.shape);
      launch(halo_conv_weights, plan.grid, kBlockThreads, 2 * (kSide + kStages * plan.stage_elements), plan, call.x,
             call.dy, call.workspace);
    }};

}  // namespace infoflow::kernels::cuda
