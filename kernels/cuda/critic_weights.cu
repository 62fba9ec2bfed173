// dweight = deltas^T inputs and dbias = deltas^T 1, for all of a critic's layers in one launch.
//
// A block takes a 128x128 tile of one layer's weights and a share of the rows. A second kernel adds the shares in
// order.
#include "kernels/cuda/critic_layout.cuh"
#include "kernels/cuda/split_tf32.cuh"

namespace infoflow::kernels::cuda {
namespace {

constexpr int kSide = 128;
constexpr int kStages = 3;
constexpr int kOperandElements = kSide * kTileRows;

// A share holds, for each layer, the padded weights [outputs, inputs] and then the bias.
struct Plan {
  CriticLayout layout;
  std::array<int, kMaxCriticLayers + 1> first_block{}, share_at{};
  int share_floats = 0, tiles_per_share = 0;
  dim3 grid;

  explicit Plan(const CriticShape& shape) : layout(shape) {
    for (int index = 0; index < shape.layers; ++index) {
      const CriticLayout::Layer& layer = layout.layers[index];
      first_block[index + 1] = first_block[index] + ceil_div(layer.outputs, kSide) * ceil_div(layer.inputs, kSide);
      share_at[index + 1] = share_at[index] + layer.outputs * (layer.inputs + 1);
    }
    share_floats = share_at[shape.layers];
    const int blocks = first_block[shape.layers];
    const int most_shares = std::max(1, 2 * gpu().multiprocessors / blocks);
    tiles_per_share = std::max(8, ceil_div(layout.tiles, most_shares));
    grid = dim3(blocks, ceil_div(layout.tiles, tiles_per_share));
  }
};

// Starts copying up to kSide columns of a tile.
INFOFLOW_DEVICE void stage_columns(bf16* to, const bf16* from, int columns) {
#pragma unroll
  for (int column = 0; column < kSide; column += kWidthUnit) {
    static_assert(kWidthUnit * kTileRows == kThreads * kChunk);
    if (column < columns) {
      copy_async(to + column * kTileRows + thread_index() * kChunk,
                 from + column * kTileRows + thread_index() * kChunk);
    }
  }
}

// The block's place in the work. A warp has 32 outputs by 64 inputs of it.
struct Place {
  int index;
  CriticLayout::Layer layer;
  int first_output, first_input, begin, end;
  int output = warp_index() % 4 * 32, input = warp_index() / 4 * 64;

  INFOFLOW_DEVICE explicit Place(const Plan& plan)
      : index(layer_of_block(plan)),
        layer(plan.layout.layers[index]),
        first_output((block_x() - plan.first_block[index]) / ceil_div(layer.inputs, kSide) * kSide),
        first_input((block_x() - plan.first_block[index]) % ceil_div(layer.inputs, kSide) * kSide),
        begin(block_y() * plan.tiles_per_share),
        end(std::min(plan.layout.tiles, begin + plan.tiles_per_share)) {}

  INFOFLOW_DEVICE static int layer_of_block(const Plan& plan) {
    int index = 0;
    while (block_x() >= plan.first_block[index + 1]) ++index;
    return index;
  }
  INFOFLOW_DEVICE bool is_active() const {
    return first_output + output < layer.outputs && first_input + input < layer.inputs;
  }
  INFOFLOW_DEVICE bool has_right_half() const { return first_input + input + 32 < layer.inputs; }

  // The first lane of each four has the biases' sums, of the outputs lane / 4 + 8 i.
  INFOFLOW_DEVICE void store_share(const CriticBackwardWeights& call, const Plan& plan,
                                   const std::array<Tile32, 2>& sums, const Floats<4>& bias_sums) const {
    float* share = call.workspace.as() + block_y() * plan.share_floats + plan.share_at[index];
    float* corner = share + (first_output + output) * layer.inputs + first_input + input;
    sums[0].for_each_pair(
        [&](int row, int column, Floats<2> values) { store(corner + row * layer.inputs + column, values); });
    if (has_right_half()) {
      sums[1].for_each_pair(
          [&](int row, int column, Floats<2> values) { store(corner + row * layer.inputs + 32 + column, values); });
    }
    if (first_input + input != 0 || lane_index() % 4 != 0) return;
    float* bias = share + layer.outputs * layer.inputs + first_output + output + lane_index() / 4;
#pragma unroll
    for (int part = 0; part < 4; ++part) bias[part * 8] = bias_sums[part];
  }
};

// Sums for columns that were not staged are never stored.
__global__ void __launch_bounds__(kThreads, 2)
    critic_weight_shares(const __grid_constant__ CriticBackwardWeights call, const __grid_constant__ Plan plan) {
  const CriticLayout& layout = plan.layout;
  const Place place(plan);
  const bf16* deltas = call.deltas.as<bf16>() + place.layer.deltas_at + place.first_output * kTileRows;
  const bf16* inputs = call.activations.as<bf16>() + place.layer.inputs_at + place.first_input * kTileRows;
  const auto stage_of = [&](int tile) {
    return shared_memory<bf16>() + static_cast<unsigned>(tile) % kStages * 2 * kOperandElements;
  };
  const auto stage_tile = [&](int tile) {
    if (tile < place.end) {
      stage_columns(stage_of(tile), deltas + tile * layout.tile_deltas, place.layer.outputs - place.first_output);
      stage_columns(stage_of(tile) + kOperandElements, inputs + tile * layout.tile_activations,
                    place.layer.inputs - place.first_input);
    }
    commit_copies();
  };

  // Two matrices with ones in column 0 and in column 1 sum the deltas' upper and lower halves into those columns.
  const auto ones_in = [](int column) { return lane_index() / 4 == column ? pack_bf16(1.0F, 1.0F) : 0; };
  std::array<Tile32, 2> sums;
  Floats<4> bias_sums{};
#pragma unroll 1
  for (int tile = place.begin; tile < place.begin + kStages - 1; ++tile) stage_tile(tile);
  for (int tile = place.begin; tile < place.end; ++tile) {
    wait_for_copies<kStages - 2>();
    __syncthreads();
    stage_tile(tile + kStages - 1);
    if (!place.is_active()) continue;
    const bf16* left = stage_of(tile) + place.output * kTileRows + columns_first(kChunk, kChunkStride);
    const bf16* right = stage_of(tile) + kOperandElements + place.input * kTileRows + rows_first(kChunk, kChunkStride);
#pragma unroll 2
    for (int row = 0; row < kTileRows; row += kDepth) {
      const std::array a{load_matrices<true>(left + row * kChunk),
                         load_matrices<true>(left + row * kChunk + 16 * kTileRows)};
#pragma unroll
      for (int part = 0; part < 4; ++part) {
        sums[part / 2].add_product(a, load_matrices<true>(right + row * kChunk + part * 16 * kTileRows), part % 2);
      }
      mma_bf16(bias_sums, a[0], ones_in(0), ones_in(0));
      mma_bf16(bias_sums, a[1], ones_in(1), ones_in(1));
    }
  }
  if (place.is_active()) place.store_share(call, plan, sums, {bias_sums[0], bias_sums[2], bias_sums[1], bias_sums[3]});
}

// In fp32, four rows of a chunk are one operand's register across the warp, and one line of the cache. So they come
// straight from global memory.
__global__ void __launch_bounds__(kThreads, 2)
    fp32_weight_shares(const __grid_constant__ CriticBackwardWeights call, const __grid_constant__ Plan plan) {
  const Place place(plan);
  if (!place.is_active()) return;
  const int own = lane_index() % 4 * kChunk + lane_index() / 4;
  const float* deltas =
      call.deltas.as() + place.layer.deltas_at + (place.first_output + place.output) * kTileRows + own;
  const float* inputs =
      call.activations.as() + place.layer.inputs_at + (place.first_input + place.input) * kTileRows + own;
  const auto two_rows = [](const float* rows, int chunk) {
    return Floats<2>{rows[chunk * kChunkStride], rows[chunk * kChunkStride + 4 * kChunk]};
  };
  std::array<Tile32, 2> sums;
  Floats<4> bias_sums{};
#pragma unroll 1
  for (int row = place.begin * kTileRows; row < place.end * kTileRows; row += 8) {
    const float* left = deltas + row / kTileRows * plan.layout.tile_deltas + row % kTileRows * kChunk;
    const float* right = inputs + row / kTileRows * plan.layout.tile_activations + row % kTileRows * kChunk;
    const std::array d{two_rows(left, 0), two_rows(left, 1), two_rows(left, 2), two_rows(left, 3)};
#pragma unroll
    for (int chunk = 0; chunk < 4; ++chunk) bias_sums[chunk] += d[chunk][0] + d[chunk][1];
    const std::array a{SplitOperand<4>({d[0][0], d[1][0], d[0][1], d[1][1]}),
                       SplitOperand<4>({d[2][0], d[3][0], d[2][1], d[3][1]})};
#pragma unroll
    for (int chunk = 0; chunk < 8; ++chunk) {
      if (chunk == 4 && !place.has_right_half()) break;
      const SplitOperand<2> b(two_rows(right, chunk));
      add_split_product(sums[chunk / 4].tiles[0][chunk / 2 % 2].halves[chunk % 2], a[0], b);
      add_split_product(sums[chunk / 4].tiles[1][chunk / 2 % 2].halves[chunk % 2], a[1], b);
    }
  }
#pragma unroll
  for (float& sum : bias_sums) sum = warp_sum(sum, 1, 4);
  place.store_share(call, plan, sums, bias_sums);
}

__global__ void __launch_bounds__(kThreads)
    critic_weight_sums(const __grid_constant__ CriticBackwardWeights call, const __grid_constant__ Plan plan) {
  const CriticShape& shape = call.shape;
  if (global_index() >= plan.share_floats) return;
  int index = 0;
  while (global_index() >= plan.share_at[index + 1]) ++index;
  const CriticLayout::Layer& layer = plan.layout.layers[index];
  const int place = global_index() - plan.share_at[index];
  float total = 0.0F;
#pragma unroll 8
  for (int share = 0; share < static_cast<int>(plan.grid.y); ++share) {
    total += call.workspace.as()[share * plan.share_floats + global_index()];
  }

  if (const int output = place - layer.outputs * layer.inputs; output >= 0) {
    if (output < shape.widths[index]) call.dbiases[index].put(output, total);
    return;
  }
  const int weight = plan.layout.weight_offset(shape, index, place / layer.inputs, place % layer.inputs);
  if (weight >= 0) call.dweights[index].put(weight, total);
}

}  // namespace

template <>
std::int64_t workspace_floats(const CriticBackwardWeights& call) {
  const Plan plan(call.shape);
  return std::int64_t{plan.grid.y} * plan.share_floats;
}

template <>
void run(const CriticBackwardWeights& call) {
  const Plan plan(call.shape);
  if (call.shape.dtype == DType::bf16) {
    launch(critic_weight_shares, plan.grid, kThreads, kStages * 2 * kOperandElements * 2, call, plan);
  } else {
    launch(fp32_weight_shares, plan.grid, kThreads, 0, call, plan);
  }
  launch(critic_weight_sums, ceil_div(plan.share_floats, kThreads), kThreads, 0, call, plan);
}

}  // namespace infoflow::kernels::cuda
