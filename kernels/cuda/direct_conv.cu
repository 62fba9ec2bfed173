// The forward pass and the data gradient, which is the same product with flipped taps and transposed weights.
//
// A block keeps the weights of 32 output channels in shared memory and walks over runs of pixels. Each warp takes 32
// pixels. When there are too few pixels to fill the GPU, several warps split the depth of the same ones.
#include "kernels/cuda/direct_conv.h"

#include "kernels/cuda/channel_sums.cuh"
#include "kernels/cuda/halo.cuh"

namespace infoflow::kernels::cuda::direct {
namespace {

constexpr int kColumns = 32;
constexpr int kColumnChunks = kColumns / kChunk;
constexpr int kResultStride = kColumns + 8;

struct Plan {
  Halo halo;
  int inputs, outputs;  // channels
  Divisor chunks;       // in one input pixel
  int steps;            // of depth kDepth
  int splits = 1, run = 0;
  int pixel_stride, weight_stride;
  int table_at = 0, weights_at = 0, tile_at = 0, shared_bytes = 0;  // the row of zeros is at byte 0
  dim3 grid;

  Plan(const ConvShape& shape, bool backward)
      : halo(shape.in),
        inputs(backward ? shape.filters : shape.in.channels),
        outputs(backward ? shape.in.channels : shape.filters),
        chunks(ceil_div(inputs, kChunk)),
        steps(ceil_div(kTaps * chunks.value(), 2)),
        pixel_stride(padded_stride(inputs)),
        weight_stride(padded_stride(backward ? kColumns : steps * kDepth)) {
    const int column_blocks = ceil_div(outputs, kColumns);
    const int multiprocessors = gpu().multiprocessors;
    const auto runs = [&] { return ceil_div(halo.pixels, kThreads / splits); };
    while (splits < 4 && steps >= 8 * splits && 2 * runs() * column_blocks <= multiprocessors) splits *= 2;
    run = kThreads / splits;

    table_at = sizeof(Chunk);
    weights_at = round_up(table_at + 2 * steps * 4, sizeof(Chunk));
    tile_at = weights_at + (backward ? steps * kDepth : kColumns) * weight_stride * 2;
    shared_bytes = tile_at + std::max(halo.rows(run) * pixel_stride * 2, kThreads * kResultStride * 4);
    const int resident = std::clamp(gpu().shared_bytes / (shared_bytes + 512), 1, 2) * multiprocessors;
    const int rounds = ceil_div(runs(), std::max(1, resident / column_blocks));
    grid = dim3(ceil_div(runs(), rounds), column_blocks);
  }
};

template <bool kBackward>
INFOFLOW_DEVICE void stage_weights(const Plan& plan, const bf16* weight, bf16* staged) {
  const int first_output = block_y() * kColumns;
  if constexpr (kBackward) {  // staged[flipped tap, filter][channel]
    for (int item = thread_index(); item < plan.steps * kDepth * kColumnChunks; item += kThreads) {
      const int depth = item / kColumnChunks;
      const int column = item % kColumnChunks * kChunk;
      const auto [tap, chunk] = plan.chunks.split(depth / kChunk);
      const int row = tap < kTaps ? (chunk * kChunk + depth % kChunk) * kTaps + kTaps - 1 - tap : -1;
      stage_chunk(staged + depth * plan.weight_stride + column, weight, plan.inputs * kTaps, plan.outputs, row, first_output + column);
    }
  } else {  // staged[filter][tap, channel]
    constexpr int kPerFilter = kThreads / kColumns;
    const int filter = thread_index() / kPerFilter;
    for (int item = thread_index() % kPerFilter; item < 2 * plan.steps; item += kPerFilter) {
      const auto [tap, chunk] = plan.chunks.split(item);
      const int row = tap < kTaps ? (first_output + filter) * kTaps + tap : -1;
      stage_chunk(staged + filter * plan.weight_stride + item * kChunk, weight, plan.outputs * kTaps, plan.inputs, row, chunk * kChunk);
    }
  }
}

// This warp's share of the product for the run that starts at pixel `first`.
template <bool kBackward>
INFOFLOW_DEVICE Tile32 multiply(const Plan& plan, int first, const std::byte* shared) {
  const auto* zeros = reinterpret_cast<const bf16*>(shared);
  const auto* table = reinterpret_cast<const int*>(shared + plan.table_at) + lane_index() / 16;
  const auto* weights = reinterpret_cast<const bf16*>(shared + plan.weights_at) +
                        (kBackward ? rows_first(plan.weight_stride) : columns_first(plan.weight_stride));
  const int split = thread_index() / plan.run;
  const int row = warp_index() * kWarp % plan.run + lane_index() % 16;
  const bf16* pixel = reinterpret_cast<const bf16*>(shared + plan.tile_at) + row * plan.pixel_stride;
  const unsigned upper_taps = plan.halo.taps_inside(first + row);
  const unsigned lower_taps = plan.halo.taps_inside(first + row + 16);
  Tile32 result;
#pragma unroll 3
  for (int step = split * plan.steps / plan.splits; step < (split + 1) * plan.steps / plan.splits; ++step) {
    const int tap = table[2 * step] & 15;
    const bf16* source = pixel + (table[2 * step] >> 4);
    const std::array a{load_matrices((upper_taps >> tap & 1) != 0 ? source : zeros),
                       load_matrices((lower_taps >> tap & 1) != 0 ? source + 16 * plan.pixel_stride : zeros)};
    const bf16* b = weights + step * kDepth * (kBackward ? plan.weight_stride : 1);
    const std::array halves{load_matrices<kBackward>(b), load_matrices<kBackward>(b + 16 * (kBackward ? 1 : plan.weight_stride))};
    result.add_product(a, halves[0], 0);
    result.add_product(a, halves[1], 1);
  }
  return result;
}

// Adds up the splits, and writes whole chunks of the output.
INFOFLOW_DEVICE void write_run(const Plan& plan, int first, const float* results, const Sink& out, ChannelSums<kChunk>& sums) {
  const int column = thread_index() % kColumnChunks * kChunk;
  const int channel = block_y() * kColumns + column;
  if (channel >= plan.outputs) return;
  for (int row = thread_index() / kColumnChunks; row < std::min(plan.run, plan.halo.pixels - first); row += kThreads / kColumnChunks) {
    Floats<kChunk> values = load<kChunk>(results + row * kResultStride + column);
    for (int other = row + plan.run; other < kThreads; other += plan.run) {
      const Floats<kChunk> more = load<kChunk>(results + other * kResultStride + column);
#pragma unroll
      for (int i = 0; i < kChunk; ++i) values[i] += more[i];
    }
    store(out.as<bf16>() + (first + row) * plan.outputs + channel, values, out.accumulate);
#pragma unroll
    for (int i = 0; i < kChunk; ++i) {
      const auto stored = float(bf16(values[i]));
      sums.first[i] += stored;
      sums.second[i] += stored * stored;
    }
  }
}

template <bool kBackward>
__global__ void __launch_bounds__(kThreads, 2) conv3x3(const __grid_constant__ Plan plan, In in, In weight, Sink out, float* moment_partials) {
  auto* shared = shared_memory<std::byte>();
  auto* tile = reinterpret_cast<bf16*>(shared + plan.tile_at);
  auto* results = reinterpret_cast<float*>(shared + plan.tile_at);
  if (thread_index() == 0) *reinterpret_cast<Chunk*>(shared) = {};
  // For each chunk of the depth: where it lies in the halo, and its tap.
  for (int item = thread_index(); item < 2 * plan.steps; item += kThreads) {
    const auto [tap, chunk] = plan.chunks.split(item);
    reinterpret_cast<int*>(shared + plan.table_at)[item] = (plan.halo.row_of(tap) * plan.pixel_stride + chunk * kChunk) << 4 | tap;
  }
  await_inputs();
  stage_weights<kBackward>(plan, weight.as<bf16>(), reinterpret_cast<bf16*>(shared + plan.weights_at));

  ChannelSums<kChunk> sums;
  for (int first = block_x() * plan.run; first < plan.halo.pixels; first += blocks_x() * plan.run) {
    for (int item = thread_index(); item < plan.halo.rows(plan.run) * plan.chunks.value(); item += kThreads) {
      const auto [row, chunk] = plan.chunks.split(item);
      stage_chunk(tile + row * plan.pixel_stride + chunk * kChunk, in.as<bf16>(), plan.halo.pixels, plan.inputs,
                  first - plan.halo.margin() + row, chunk * kChunk);
    }
    commit_copies();
    wait_for_copies();
    __syncthreads();
    const Tile32 product = multiply<kBackward>(plan, first, shared);
    __syncthreads();  // the results take the halo's place
    product.for_each_pair([&](int row, int column, Floats<2> values) {
      store(results + (warp_index() * kWarp + row) * kResultStride + column, values);
    });
    __syncthreads();
    write_run(plan, first, results, out, sums);
    __syncthreads();
  }
  if (!kBackward && moment_partials != nullptr) sums.store_partials(kColumnChunks, plan.outputs, results, moment_partials);
}

bool fits(const ConvShape& shape, DType dtype, bool backward) {
  if (!suits_halo(shape, dtype)) return false;
  const Plan plan(shape, backward);
  return plan.outputs % kChunk == 0 && plan.shared_bytes <= gpu().shared_bytes;
}

}  // namespace

bool handles(const ConvForward& call) { return fits(call.shape, call.x.dtype, false); }
bool handles(const ConvBackwardData& call) { return fits(call.shape, call.dy.dtype, true); }

int workspace_floats(const ConvForward& call) {
  return 2 * call.mean.count * static_cast<int>(Plan(call.shape, false).grid.x);
}

void run(const ConvForward& call) {
  const Plan plan(call.shape, false);
  launch(conv3x3<false>, plan.grid, kThreads, plan.shared_bytes, plan, call.x, call.weight, overwriting(call.y),
         call.mean ? call.workspace.as() : nullptr);
  if (call.mean) finish_moments({reading(call.y), call.mean, call.variance, call.workspace}, static_cast<int>(plan.grid.x), false);
}

void run(const ConvBackwardData& call) {
  const Plan plan(call.shape, true);
  launch(conv3x3<true>, plan.grid, kThreads, plan.shared_bytes, plan, call.dy, call.weight, call.dx, nullptr);
}

}  // namespace infoflow::kernels::cuda::direct
