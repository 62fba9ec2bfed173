// The forward pass and the data gradient, which is the same product with flipped taps and transposed weights.
//
// A block keeps the weights of 32 output channels in shared memory and walks over runs of pixels. Each warp takes 32
// pixels. When there are too few pixels to fill the GPU, several warps split the input channels of the same ones.
// The channels, padded to 32, 64 or 128, are a constant: with addresses to compute, the integer units set the pace.
#include "kernels/cuda/channel_sums.cuh"
#include "kernels/cuda/halo.cuh"

namespace infoflow::kernels::cuda {
namespace {

constexpr int kColumns = 32;
constexpr int kColumnChunks = kColumns / kChunk;
constexpr int kResultStride = kColumns + 8;

// Shared memory holds a pixel of zeros, the weights, and then the halo, which the results later replace.
// The weights are [filter, tap][channel]; the backward pass has the filters as its input channels.
constexpr int weight_elements(bool backward, int inputs) {
  return backward ? inputs * kTaps * padded_stride(kColumns) : kColumns * kTaps * padded_stride(inputs);
}

struct Plan {
  Halo halo;
  int inputs, outputs;  // channels
  int padded_inputs, splits = 1, shared_bytes = 0;
  dim3 grid;

  Plan(const ConvShape& shape, bool backward)
      : halo(shape.in),
        inputs(backward ? shape.filters : shape.in.channels),
        outputs(backward ? shape.in.channels : shape.filters),
        padded_inputs(std::max(32, next_power_of_two(inputs))) {
    const int column_blocks = ceil_div(outputs, kColumns);
    const int multiprocessors = gpu().multiprocessors;
    const auto runs = [&] { return ceil_div(halo.pixels, kThreads / splits); };
    while (32 * splits < padded_inputs && 2 * runs() * column_blocks <= multiprocessors) splits *= 2;
    shared_bytes =
        2 * (padded_inputs + weight_elements(backward, padded_inputs)) +
        std::max(halo.rows(kThreads / splits) * padded_stride(padded_inputs) * 2, kThreads * kResultStride * 4);
    const int resident = std::clamp(gpu().shared_bytes / (shared_bytes + 512), 1, 2) * multiprocessors;
    const int rounds = ceil_div(runs(), std::max(1, resident / column_blocks));
    grid = dim3(ceil_div(runs(), rounds), column_blocks);
  }
};

// This warp's share of the product for the run that starts at pixel `first`.
template <bool kBackward, int kInputs, int kSplits>
INFOFLOW_DEVICE Tile32 multiply(const Halo& halo, int first, const bf16* zeros, const bf16* weights, const bf16* tile) {
  constexpr int kPixelStride = padded_stride(kInputs);
  constexpr int kTapStride = padded_stride(kBackward ? kColumns : kInputs);
  constexpr int kFilterStride = kTaps * kTapStride;
  const int channel = warp_index() / (kWarps / kSplits) * (kInputs / kSplits);
  const int row = warp_index() % (kWarps / kSplits) * kWarp;
  const std::array inside{halo.taps_inside(first + row + lane_index() % 16),
                          halo.taps_inside(first + row + 16 + lane_index() % 16)};
  tile += row * kPixelStride + channel + rows_first(kPixelStride);
  weights += kBackward ? channel * kFilterStride + rows_first(kFilterStride) : channel + columns_first(kFilterStride);
  Tile32 result;
#pragma unroll
  for (int tap = 0; tap < kTaps; ++tap) {
    const bf16* source = tile + halo.row_of(tap) * kPixelStride;
    const bf16* upper = (inside[0] & 1U << tap) != 0 ? source : zeros;
    const bf16* lower = (inside[1] & 1U << tap) != 0 ? source + 16 * kPixelStride : zeros;
#pragma unroll
    for (int depth = 0; depth < kInputs / kSplits; depth += kDepth) {
      const bf16* b =
          weights + (kBackward ? (kTaps - 1 - tap) * kTapStride + depth * kFilterStride : tap * kTapStride + depth);
      const std::array a{load_matrices(upper + depth), load_matrices(lower + depth)};
      const std::array halves{load_matrices<kBackward>(b),
                              load_matrices<kBackward>(b + 16 * (kBackward ? 1 : kFilterStride))};
      result.add_product(a, halves[0], 0);
      result.add_product(a, halves[1], 1);
    }
  }
  return result;
}

// Adds up the splits, and writes whole chunks of the output.
template <bool kBackward, int kSplits>
INFOFLOW_DEVICE void write_run(const Plan& plan, int first, const float* results, const Sink& out,
                               ChannelSums<kChunk>& sums) {
  constexpr int kRun = kThreads / kSplits;
  const int column = thread_index() % kColumnChunks * kChunk;
  const int channel = block_y() * kColumns + column;
  const int pixel = first + thread_index() / kColumnChunks;
  results += thread_index() / kColumnChunks * kResultStride + column;
#pragma unroll
  for (int row = 0; row < kRun; row += kThreads / kColumnChunks) {
    Floats<kChunk> values = load<kChunk>(results + row * kResultStride);
#pragma unroll
    for (int split = 1; split < kSplits; ++split) {
      const Floats<kChunk> more = load<kChunk>(results + (split * kRun + row) * kResultStride);
#pragma unroll
      for (int i = 0; i < kChunk; ++i) values[i] += more[i];
    }
    if (channel >= plan.outputs || pixel + row >= plan.halo.pixels) break;
    bf16* to = out.as<bf16>() + (pixel + row) * plan.outputs + channel;
    if constexpr (kBackward) {
      store(to, values, out.accumulate);
    } else {
      store_and_sum(to, values, sums);
    }
  }
}

template <bool kBackward, int kInputs, int kSplits>
__global__ void __launch_bounds__(kThreads, 2)
    halo_conv(const __grid_constant__ Plan plan, In in, In weight, Sink out, Out moment_parts) {
  constexpr int kRun = kThreads / kSplits;
  auto* zeros = shared_memory<bf16>();
  bf16* weights = zeros + kInputs;
  bf16* tile = weights + weight_elements(kBackward, kInputs);
  auto* results = reinterpret_cast<float*>(tile);
  if (thread_index() < kInputs) zeros[thread_index()] = {};
  if constexpr (kBackward) {
    stage_rows<kColumns, kThreads>(weights, weight.as<bf16>(), plan.inputs * kTaps, plan.outputs, 0, kInputs * kTaps,
                                   block_y() * kColumns);
  } else {
    stage_rows<kInputs, kThreads>(weights, weight.as<bf16>(), plan.outputs * kTaps, plan.inputs,
                                  block_y() * kColumns * kTaps, kColumns * kTaps);
  }

  ChannelSums<kChunk> sums;
  for (int first = block_x() * kRun; first < plan.halo.pixels; first += blocks_x() * kRun) {
    stage_rows<kInputs, kThreads>(tile, in.as<bf16>(), plan.halo.pixels, plan.inputs, first - plan.halo.margin(),
                                  plan.halo.rows(kRun));
    commit_copies();
    wait_for_copies();
    __syncthreads();
    const Tile32 product = multiply<kBackward, kInputs, kSplits>(plan.halo, first, zeros, weights, tile);
    __syncthreads();
    product.for_each_pair([&](int row, int column, Floats<2> values) {
      store(results + (warp_index() * kWarp + row) * kResultStride + column, values);
    });
    __syncthreads();
    write_run<kBackward, kSplits>(plan, first, results, out, sums);
    __syncthreads();
  }
  if (!kBackward && moment_parts) sums.store_partials(kColumnChunks, plan.outputs, results, moment_parts.as());
}

int count_parts(const ConvShape& shape, DType dtype, bool backward) {
  if (!suits_halo(shape, dtype)) return 0;
  const Plan plan(shape, backward);
  return plan.shared_bytes <= gpu().shared_bytes ? static_cast<int>(plan.grid.x) : 0;
}

template <bool kBackward>
void launch_conv(const ConvShape& shape, const In& in, const In& weight, const Sink& out, const Out& moment_parts) {
  const Plan plan(shape, kBackward);
  with_constant<32, 64, 128>(plan.padded_inputs, [&]<int kInputs>() {
    with_constant<1, 2, 4>(plan.splits, [&]<int kSplits>() {
      launch(halo_conv<kBackward, kInputs, std::min(kSplits, kInputs / 32)>, plan.grid, kThreads, plan.shared_bytes,
             plan, in, weight, out, moment_parts);
    });
  });
}

}  // namespace

const OwnKernel<ConvForward> kHaloForward{
    [](const ConvForward& call) { return count_parts(call.shape, call.x.dtype, false); },
    [](const ConvForward& call) {
      launch_conv<false>(call.shape, call.x, call.weight, overwriting(call.y), call.workspace);
    }};

const OwnKernel<ConvBackwardData> kHaloBackwardData{
    [](const ConvBackwardData& call) { return count_parts(call.shape, call.dy.dtype, true); },
    [](const ConvBackwardData& call) { launch_conv<true>(call.shape, call.dy, call.weight, call.dx, {}); }};

}  // namespace infoflow::kernels::cuda
