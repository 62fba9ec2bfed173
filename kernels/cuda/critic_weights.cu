// dweight = deltas^T inputs and dbias = deltas^T 1, for all of a critic's layers in one launch.
//
// A block takes a 128x128 tile of one layer's weights and a share of the rows. A second kernel adds the shares in order.
#include "kernels/cuda/critic_layout.cuh"

namespace infoflow::kernels::cuda {
namespace {

constexpr int kSide = 128;
constexpr int kWarpsAcross = kSide / 32;
constexpr int kBlockThreads = kWarpsAcross * kWarpsAcross * kWarp;
constexpr int kStride = padded_stride(kSide);
constexpr int kRun = 32;
constexpr int kStages = 5;
constexpr int kStageElements = 2 * kRun * kStride;
static_assert(kRun * kSide / kChunk == kBlockThreads, "each thread stages one chunk of each operand");

// A share holds, for each layer, the padded weights [outputs, inputs] and then the bias.
struct Plan {
  CriticLayout layout;
  std::array<int, kMaxCriticLayers + 1> first_tile{}, share_at{};
  int share_floats = 0, rows_per_share = 0;
  dim3 grid;

  explicit Plan(const CriticShape& shape) : layout(shape) {
    for (int index = 0; index < shape.layers; ++index) {
      const CriticLayout::Layer& layer = layout.layers[index];
      first_tile[index + 1] = first_tile[index] + ceil_div(layer.outputs, kSide) * ceil_div(layer.inputs, kSide);
      share_at[index + 1] = share_at[index] + layer.outputs * (layer.inputs + 1);
    }
    share_floats = share_at[shape.layers];
    const int tiles = first_tile[shape.layers];
    const int most_shares = std::max(1, 2 * gpu().multiprocessors / tiles);
    rows_per_share = std::max(512, round_up(ceil_div(shape.rows(), most_shares), kRun));
    grid = dim3(tiles, ceil_div(shape.rows(), rows_per_share));
  }
};

__global__ void __launch_bounds__(kBlockThreads) critic_weight_shares(const __grid_constant__ CriticBackwardWeights call, const __grid_constant__ Plan plan) {
  await_inputs();
  const CriticShape& shape = call.shape;
  int index = 0;
  while (block_x() >= plan.first_tile[index + 1]) ++index;
  const CriticLayout::Layer& layer = plan.layout.layers[index];
  const int first_output = (block_x() - plan.first_tile[index]) / ceil_div(layer.inputs, kSide) * kSide;
  const int first_input = (block_x() - plan.first_tile[index]) % ceil_div(layer.inputs, kSide) * kSide;
  const int begin = block_y() * plan.rows_per_share;
  const int end = std::min(shape.rows(), begin + plan.rows_per_share);

  const auto stage_run = [&](int turn) {
    const int column = thread_index() % (kSide / kChunk) * kChunk;
    const int line = thread_index() / (kSide / kChunk);
    const int row = begin + turn * kRun + line;
    const int input = first_input + column;
    bf16* to = shared_memory<bf16>() + turn % kStages * kStageElements + line * kStride + column;
    stage_chunk(to, call.deltas.as<bf16>() + layer.saved_at, end, layer.outputs, row, first_output + column);
    to += kRun * kStride;
    if (index > 0) {
      stage_chunk(to, call.activations.as<bf16>() + plan.layout.layers[index - 1].saved_at, end, layer.inputs, row, input);
    } else if (input < plan.layout.z_column) {
      stage_chunk(to, call.x.as<bf16>(), end / 2, shape.x_channels, row / 2, input);
    } else {
      stage_chunk(to, call.z.as<bf16>(), end, shape.z_channels, row, input - plan.layout.z_column);
    }
    commit_copies();
  };

  const int output = warp_index() % kWarpsAcross * 32;
  const int input = warp_index() / kWarpsAcross * 32;
  const bool active = first_output + output < layer.outputs && first_input + input < layer.inputs;
  const bool sums_bias = active && first_input + input == 0;
  const std::uint32_t ones = pack_bf16(1.0F, 1.0F);
  Tile32 sums;
  std::array<Floats<4>, 2> bias_sums{};
  for (int turn = 0; turn < kStages - 1; ++turn) stage_run(turn);
  for (int turn = 0; begin + turn * kRun < end; ++turn) {
    wait_for_copies<kStages - 2>();
    __syncthreads();
    stage_run(turn + kStages - 1);
    if (!active) continue;
#pragma unroll
    for (int row = 0; row < kRun; row += kDepth) {
      const bf16* deltas = shared_memory<bf16>() + turn % kStages * kStageElements + row * kStride;
      const bf16* inputs = deltas + kRun * kStride + input + rows_first(kStride);
      const std::array<Fragment, 2> a = load_transposed(deltas + output, kStride);
      sums.add_product(a, load_matrices<true>(inputs), 0);
      sums.add_product(a, load_matrices<true>(inputs + 16), 1);
      if (sums_bias) mma_bf16(bias_sums[0], a[0], ones, ones);
      if (sums_bias) mma_bf16(bias_sums[1], a[1], ones, ones);
    }
  }

  float* share = call.workspace.as() + block_y() * plan.share_floats + plan.share_at[index];
  sums.for_each_pair([&](int row, int column, Floats<2> values) {
    row += first_output + output;
    column += first_input + input;
    if (row < layer.outputs && column < layer.inputs) store(share + row * layer.inputs + column, values);
  });
#pragma unroll
  for (int part = 0; part < 4; ++part) {
    const int row = first_output + output + part * 8 + lane_index() / 4;
    if (sums_bias && lane_index() % 4 == 0 && row < layer.outputs) share[layer.outputs * layer.inputs + row] = bias_sums[part / 2][part % 2 * 2];
  }
}

__global__ void __launch_bounds__(kThreads) critic_weight_sums(const __grid_constant__ CriticBackwardWeights call, const __grid_constant__ Plan plan) {
  await_inputs();
  const CriticShape& shape = call.shape;
  if (global_index() >= plan.share_floats) return;
  int index = 0;
  while (global_index() >= plan.share_at[index + 1]) ++index;
  const CriticLayout::Layer& layer = plan.layout.layers[index];
  const int place = global_index() - plan.share_at[index];
  float total = 0.0F;
#pragma unroll 8
  for (int share = 0; share < static_cast<int>(plan.grid.y); ++share) total += call.workspace.as()[share * plan.share_floats + global_index()];

  if (const int output = place - layer.outputs * layer.inputs; output >= 0) {
    if (output < shape.widths[index]) call.dbiases[index].put(output, total);
    return;
  }
  const int weight = plan.layout.weight_offset(shape, index, place / layer.inputs, place % layer.inputs);
  if (weight >= 0) call.dweights[index].put(weight, total);
}

}  // namespace

template <>
int workspace_floats(const CriticBackwardWeights& call) {
  const Plan plan(call.shape);
  return static_cast<int>(plan.grid.y) * plan.share_floats;
}

template <>
void run(const CriticBackwardWeights& call) {
  const Plan plan(call.shape);
  launch(critic_weight_shares, plan.grid, kBlockThreads, kStages * kStageElements * 2, call, plan);
  launch(critic_weight_sums, ceil_div(plan.share_floats, kThreads), kThreads, 0, call, plan);
}

}  // namespace infoflow::kernels::cuda
