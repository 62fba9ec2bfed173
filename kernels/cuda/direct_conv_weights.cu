// dweight[filter, tap, channel] = the sum over pixels of dy[pixel, filter] x[the pixel's tap, channel].
//
// A block takes 32 filters, 32 channels and a share of the pixels, with one warp for each tap. A second kernel adds
// the shares in order.
#include "kernels/cuda/direct_conv.h"
#include "kernels/cuda/halo.cuh"
#include "kernels/reduce.h"

namespace infoflow::kernels::cuda::direct {
namespace {

constexpr int kBlockThreads = kTaps * kWarp;
constexpr int kSide = 32;
constexpr int kStride = padded_stride(kSide);
constexpr int kRun = 128;
constexpr int kStages = 3;

struct Plan {
  Halo halo;
  int channels, filters;
  int chunk_shift;  // log2 of the chunks of x that a block reads from a pixel
  int stage_elements;
  dim3 grid;

  explicit Plan(const ConvShape& shape)
      : halo(shape.in),
        channels(shape.in.channels),
        filters(shape.filters),
        chunk_shift(channels <= kChunk ? 0 : 2),
        stage_elements((kRun + halo.rows(kRun)) * kStride) {
    const dim3 tiles(1, ceil_div(filters, kSide), ceil_div(channels, kSide));
    const int runs = ceil_div(halo.pixels, kRun);
    const int one_wave = std::max(1, gpu().multiprocessors / static_cast<int>(tiles.y * tiles.z));
    // More shares cost memory, so there is a second wave only where they are small or the work is long.
    const int shares = chunk_shift == 0 ? 3 * one_wave : runs > 16 * one_wave ? 2 * one_wave : one_wave;
    grid = dim3(ceil_div(runs, ceil_div(runs, shares)), tiles.y, tiles.z);
  }
  int shared_bytes() const { return (kSide + kStages * stage_elements) * 2; }
};

INFOFLOW_DEVICE void stage_run(const Plan& plan, int first, const bf16* x, const bf16* dy, bf16* stage) {
  if (first < plan.halo.pixels) {
    for (int item = thread_index(); item < kRun * kSide / kChunk; item += kBlockThreads) {
      const int row = item / (kSide / kChunk);
      const int column = item % (kSide / kChunk) * kChunk;
      stage_chunk(stage + row * kStride + column, dy, plan.halo.pixels, plan.filters, first + row, block_y() * kSide + column);
    }
    for (int item = thread_index(); item < plan.halo.rows(kRun) << plan.chunk_shift; item += kBlockThreads) {
      const int row = item >> plan.chunk_shift;
      const int column = (item - (row << plan.chunk_shift)) * kChunk;
      stage_chunk(stage + (kRun + row) * kStride + column, x, plan.halo.pixels, plan.channels,
                  first - plan.halo.margin() + row, block_z() * kSide + column);
    }
  }
  commit_copies();
}

__global__ void __launch_bounds__(kBlockThreads, 3) conv3x3_weights(const __grid_constant__ Plan plan, In x, In dy, float* shares) {
  auto* zeros = shared_memory<bf16>();
  bf16* stages = zeros + kSide;
  if (thread_index() < kSide) zeros[thread_index()] = {};
  await_inputs();
  const int tap = warp_index();
  const int leap = blocks_x() * kRun;
  const bool thin = plan.chunk_shift == 0;
  for (int ahead = 0; ahead < kStages - 1; ++ahead) {
    stage_run(plan, block_x() * kRun + ahead * leap, x.as<bf16>(), dy.as<bf16>(), stages + ahead * plan.stage_elements);
  }
  Tile32 sums;
  for (int first = block_x() * kRun, turn = 0; first < plan.halo.pixels; first += leap, ++turn) {
    wait_for_copies<kStages - 2>();
    __syncthreads();
    stage_run(plan, first + (kStages - 1) * leap, x.as<bf16>(), dy.as<bf16>(), stages + (turn + kStages - 1) % kStages * plan.stage_elements);
    const bf16* stage = stages + turn % kStages * plan.stage_elements;
#pragma unroll 2
    for (int row = 0; row < kRun; row += kDepth) {
      const bool inside = (plan.halo.taps_inside(first + row + lane_index() % 16) >> tap & 1) != 0 && !(thin && lane_index() >= 16);
      const bf16* source = inside ? stage + (kRun + row + plan.halo.row_of(tap)) * kStride + rows_first(kStride) : zeros;
      const std::array<Fragment, 2> a = load_transposed(stage + row * kStride, kStride);
      sums.add_product(a, load_matrices<true>(source), 0);
      if (!thin) sums.add_product(a, load_matrices<true>(source + 16), 1);
    }
  }
  float* share = shares + block_x() * plan.filters * kTaps * plan.channels;
  sums.for_each_pair([&](int row, int column, Floats<2> values) {
    const int filter = block_y() * kSide + row;
    const int channel = block_z() * kSide + column;
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      if (filter < plan.filters && channel + i < plan.channels) share[(filter * kTaps + tap) * plan.channels + channel + i] = values[i];
    }
  });
}

}  // namespace

bool handles(const ConvBackwardWeight& call) { return suits_halo(call.shape, call.x.dtype); }

int workspace_floats(const ConvBackwardWeight& call) {
  return static_cast<int>(Plan(call.shape).grid.x) * call.dweight.count;
}

void run(const ConvBackwardWeight& call) {
  const Plan plan(call.shape);
  launch(conv3x3_weights, plan.grid, kBlockThreads, plan.shared_bytes(), plan, call.x, call.dy, call.workspace.as());
  cuda::run(Sum{.x = reading(call.workspace), .out = call.dweight, .length = static_cast<int>(plan.grid.x), .inner = call.dweight.count});
}

}  // namespace infoflow::kernels::cuda::direct
