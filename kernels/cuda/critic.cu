// A block takes 64 pairs through all layers, with their activations in shared memory. A warp takes 16 columns of a
// layer for all 64 rows, so each weight is used once in a block, and goes straight from L2 to registers.
#include <limits>

#include "kernels/cuda/critic_layout.cuh"
#include "kernels/elementwise.h"

namespace infoflow::kernels::cuda {
namespace {

constexpr int kRowTiles = kTileRows / 16;
constexpr int kAhead = 4;  // steps of weights that are on their way while others multiply

using Layer = CriticLayout::Layer;
using Strip = std::array<Tile16, kRowTiles>;

__global__ void __launch_bounds__(kThreads)
    critic_pack(const __grid_constant__ CriticPack call, const __grid_constant__ CriticLayout layout) {
  const int fragment = global_index();
  if (fragment >= call.packed.count / 4) return;
  int index = 0;
  while (index + 1 < call.shape.layers && fragment >= layout.layers[index + 1].forward_at) ++index;
  const Layer& layer = layout.layers[index];
  if (fragment >= layer.bias_at) {
    for (int i = 0; i < 4; ++i) {
      const int output = (fragment - layer.bias_at) * 4 + i;
      call.packed.as()[4 * fragment + i] = output < call.shape.widths[index] ? call.biases[index].as()[output] : 0.0F;
    }
    return;
  }
  const bool backward = fragment >= layer.backward_at;
  const int place = fragment - (backward ? layer.backward_at : layer.forward_at);
  const int steps = (backward ? layer.outputs : layer.inputs) / kDepth;
  Floats<kChunk> values;
#pragma unroll
  for (int i = 0; i < kChunk; ++i) {
    const int column = place / kWarp / steps * 16 + place % kWarp / 4 + i / 4 * 8;
    const int depth = place / kWarp % steps * kDepth + place % 4 * 2 + i / 2 % 2 * 8 + i % 2;
    const int weight = layout.weight_offset(call.shape, index, backward ? depth : column, backward ? column : depth);
    values[i] = weight >= 0 ? call.weights[index].as()[weight] : 0.0F;
  }
  store(call.packed.as<bf16>() + fragment * kChunk, values);
}

// tile[64, depth] times the 16 columns of packed weights that start at `column`. It reads up to kAhead steps past them.
INFOFLOW_DEVICE Strip multiply(const bf16* tile, int depth, const Chunk* weights, int column) {
  tile += rows_first(kChunk, kChunkStride);
  weights += column / 16 * (depth / kDepth) * kWarp + lane_index();
  std::array<Chunk, kAhead> ring;
#pragma unroll
  for (int step = 0; step < kAhead; ++step) ring[step] = weights[step * kWarp];
  Strip strip{};
#pragma unroll 1
  for (int left = depth; left > 0;
       left -= kAhead * kDepth, tile += kAhead * kDepth * kTileRows, weights += kAhead * kWarp) {
#pragma unroll
    for (int step = 0; step < kAhead; ++step) {
      if (step * kDepth == kWidthUnit && left == kWidthUnit) break;
      std::array<Fragment, kRowTiles> rows;
#pragma unroll
      for (int part = 0; part < kRowTiles; ++part) {
        rows[part] = load_matrices(tile + step * kDepth * kTileRows + part * 16 * kChunk);
      }
#pragma unroll
      for (int part = 0; part < kRowTiles; ++part) strip[part].add_product(rows[part], ring[step].values);
      if (left > kAhead * kDepth) ring[step] = weights[(kAhead + step) * kWarp];
    }
  }
  return strip;
}

// Stores finish(pair, values) for each of this lane's 16 pairs of columns, in a shared tile and in its saved copy.
// Pair p lies in chunk p % 4 / 2 of the strip.
template <bool kSave, class Finish>
INFOFLOW_DEVICE void store_strip(const Strip& strip, int column, bf16* tile, bf16* saved, Finish&& finish) {
  const int own = column * kTileRows + 2 * lane_index();
#pragma unroll
  for (int pair = 0; pair < 4 * kRowTiles; ++pair) {
    const Floats<4>& sums = strip[pair / 4].halves[pair % 4 / 2];
    const Floats<2> values = finish(pair, Floats<2>{sums[pair % 2 * 2], sums[pair % 2 * 2 + 1]});
    const int offset = pair % 4 / 2 * kChunkStride + (pair / 4 * 16 + pair % 2 * 8) * kChunk;
    store(tile + own + offset, values);
    if constexpr (kSave) store(saved + own + offset, values);
  }
}

// A chunk of a row of matrix[rows, columns], with zeros for what lies outside it.
INFOFLOW_DEVICE Chunk load_chunk(const bf16* matrix, int rows, int columns, int row, int column) {
  if (row >= rows || column >= columns) return {};
  if (columns % kChunk == 0) return *reinterpret_cast<const Chunk*>(matrix + row * columns + column);
  Chunk chunk{};
#pragma unroll
  for (int i = 0; i < kChunk; ++i) {
    if (column + i < columns) {
      chunk.values[i / 2] |= std::uint32_t{matrix[row * columns + column + i].bits} << (i % 2 * 16);
    }
  }
  return chunk;
}

// Calls visit(row, column) for each chunk of a tile, with a warp on eight rows by four chunks.
template <int kBlockThreads, class Visit>
INFOFLOW_DEVICE void for_each_chunk(int columns, Visit&& visit) {
  const int row = warp_index() % 8 * 8 + lane_index() % 8;
#pragma unroll 4
  for (int column = warp_index() / 8 * 32 + lane_index() / 8 * kChunk; column < columns;
       column += kBlockThreads / kChunk) {
    visit(row, column);
  }
}

INFOFLOW_DEVICE Chunk& chunk_at(bf16* tile, int row, int column) {
  return *reinterpret_cast<Chunk*>(tile + column * kTileRows + row * kChunk);
}

template <int kBlockThreads>
__global__ void __launch_bounds__(kBlockThreads, 768 / kBlockThreads)
    critic_forward(const __grid_constant__ CriticForward call, const __grid_constant__ CriticLayout layout) {
  const CriticShape& shape = call.shape;
  const int first = block_x() * kTileRows;
  bf16* saved = call.activations.as<bf16>() + block_x() * layout.tile_activations;
  for_each_chunk<kBlockThreads>(layout.layers[0].inputs, [&](int row, int column) {
    chunk_at(layout.buffer(0), row, column) =
        column < layout.z_column
            ? load_chunk(call.x.as<bf16>(), shape.samples, shape.x_channels, (first + row) / 2, column)
            : load_chunk(call.z.as<bf16>(), shape.rows(), shape.z_channels, first + row, column - layout.z_column);
  });
  for_each_chunk<kBlockThreads>(layout.layers[0].inputs, [&](int row, int column) {
    chunk_at(saved, row, column) = chunk_at(layout.buffer(0), row, column);
  });
  __syncthreads();

  const int last = shape.layers - 1;
  for (int index = 0; index < last; ++index) {
    const Layer& layer = layout.layers[index];
    const Layer& next = layout.layers[index + 1];
    for (int column = warp_index() * 16; column < layer.outputs; column += kBlockThreads / 2) {
      const float* bias = call.packed.as() + 4 * layer.bias_at + column + lane_index() % 4 * 2;
      const std::array biases{load<2>(bias), load<2>(bias + kChunk)};
      std::uint32_t gates = 0;
      const Strip products =
          multiply(layout.buffer(index), layer.inputs, call.packed.as<Chunk>() + layer.forward_at, column);
      store_strip<true>(products, column, layout.buffer(index + 1), saved + next.inputs_at,
                        [&](int pair, Floats<2> values) {
#pragma unroll
                          for (int i = 0; i < 2; ++i) {
                            values[i] += biases[pair % 4 / 2][i];
                            if (values[i] > 0.0F) gates |= 1U << (2 * pair + i);
                            values[i] = leaky_relu(values[i], shape.slope);
                          }
                          return values;
                        });
      reinterpret_cast<std::uint32_t*>(saved + next.gates_at)[2 * column + lane_index()] = gates;
    }
    __syncthreads();
  }
  if (warp_index() != 0) return;
  const float bias = call.packed.as()[4 * layout.layers[last].bias_at];
  const Strip products = multiply(layout.buffer(last), layout.layers[last].inputs,
                                  call.packed.as<Chunk>() + layout.layers[last].forward_at, 0);
#pragma unroll
  for (int part = 0; part < 2 * kRowTiles; ++part) {
    const int row = first + 8 * part + lane_index() / 4;
    if (lane_index() % 4 == 0 && row < shape.rows()) {
      call.scores.as()[row] = products[part / 2].halves[0][part % 2 * 2] + bias;
    }
  }
}

// Writes the sum of each kCopies neighbouring rows of a tile as a row of a feature's gradient.
template <int kBlockThreads, int kCopies>
INFOFLOW_DEVICE void write_gradient(bf16* tile, int rows, int channels, const Sink& out) {
  if (!out) return;
  for_each_chunk<kBlockThreads>(channels, [&](int row, int column) {
    if (row % kCopies != 0 || row >= rows) return;
    const auto* own = reinterpret_cast<const bf16*>(&chunk_at(tile, row, column));
    Floats<kChunk> values = load<kChunk>(own);
    const Floats<kChunk> twin = kCopies == 2 ? load<kChunk>(own + kChunk) : Floats<kChunk>{};
#pragma unroll
    for (int i = 0; i < kChunk; ++i) values[i] += twin[i];
    bf16* to = out.as<bf16>() + (block_x() * kTileRows + row) / kCopies * channels + column;
    if (channels % kChunk == 0) return store(to, values, out.accumulate);
#pragma unroll
    for (int i = 0; i < kChunk; ++i) {
      if (column + i < channels) store(to + i, Floats<1>{values[i]}, out.accumulate);
    }
  });
}

template <int kBlockThreads>
__global__ void __launch_bounds__(kBlockThreads, 768 / kBlockThreads)
    critic_backward(const __grid_constant__ CriticBackward call, const __grid_constant__ CriticLayout layout) {
  const CriticShape& shape = call.shape;
  const int first = block_x() * kTileRows;
  const int rows = std::min(int{kTileRows}, shape.rows() - first);
  const bf16* saved = call.activations.as<bf16>() + block_x() * layout.tile_activations;
  bf16* deltas = call.deltas.as<bf16>() + block_x() * layout.tile_deltas;
  for_each_chunk<kBlockThreads>(kWidthUnit, [&](int row, int column) {
    const Chunk chunk{{column == 0 && row < rows ? pack_bf16(call.dscores.as()[first + row], 0.0F) : 0}};
    chunk_at(layout.buffer(shape.layers), row, column) =
        chunk_at(deltas + layout.layers[shape.layers - 1].deltas_at, row, column) = chunk;
  });
  __syncthreads();

  for (int index = shape.layers - 1; index > 0; --index) {
    const Layer& layer = layout.layers[index];
    for (int column = warp_index() * 16; column < layer.inputs; column += kBlockThreads / 2) {
      const std::uint32_t gates =
          reinterpret_cast<const std::uint32_t*>(saved + layer.gates_at)[2 * column + lane_index()];
      const Strip products =
          multiply(layout.buffer(index + 1), layer.outputs, call.packed.as<Chunk>() + layer.backward_at, column);
      store_strip<true>(products, column, layout.buffer(index), deltas + layout.layers[index - 1].deltas_at,
                        [&](int pair, Floats<2> values) {
#pragma unroll
                          for (int i = 0; i < 2; ++i) {
                            values[i] = (gates & 1U << (2 * pair + i)) != 0 ? values[i] : values[i] * shape.slope;
                          }
                          return values;
                        });
    }
    __syncthreads();
  }
  const Layer& layer = layout.layers[0];
  for (int column = warp_index() * 16; column < layout.z_column + shape.z_channels; column += kBlockThreads / 2) {
    const Strip products =
        multiply(layout.buffer(1), layer.outputs, call.packed.as<Chunk>() + layer.backward_at, column);
    store_strip<false>(products, column, layout.buffer(0), nullptr,
                       [](int /*pair*/, Floats<2> values) { return values; });
  }
  __syncthreads();
  write_gradient<kBlockThreads, 2>(layout.buffer(0), rows, shape.x_channels, call.dx);
  write_gradient<kBlockThreads, 1>(layout.buffer(0) + layout.z_column * kTileRows, rows, shape.z_channels, call.dz);
}

// With few tiles, latency rules and a block gets twice the warps. With many, smaller blocks overlap better.
template <class Call>
void launch_tiles(void (*small)(Call, CriticLayout), void (*large)(Call, CriticLayout), const Call& call) {
  const CriticLayout layout(call.shape);
  const bool few = layout.tiles <= gpu().multiprocessors;
  launch(few ? large : small, layout.tiles, few ? 2 * kThreads : kThreads, layout.shared_bytes(), call, layout);
}

}  // namespace

template <>
std::int64_t workspace_floats(const CriticPacked& shape) {
  const CriticLayout layout(shape);
  const auto saved = std::int64_t{layout.tiles} * std::max(layout.tile_activations, layout.tile_deltas);
  const bool fits = layout.shared_bytes() <= gpu().shared_bytes && saved < std::numeric_limits<int>::max();
  return shape.dtype == DType::bf16 && fits ? 4 * (layout.chunks + kAhead * kWarp) : 0;
}

template <>
std::int64_t workspace_floats(const CriticActivations& shape) {
  const CriticLayout layout(shape);
  return layout.tiles * layout.tile_activations / 2;
}

template <>
std::int64_t workspace_floats(const CriticDeltas& shape) {
  const CriticLayout layout(shape);
  return layout.tiles * layout.tile_deltas / 2;
}

template <>
void run(const CriticPack& call) {
  const CriticLayout layout(call.shape);
  launch(critic_pack, ceil_div(call.packed.count / 4, kThreads), kThreads, 0, call, layout);
}

template <>
std::int64_t workspace_floats(const CriticForward& /*call*/) {
  return 0;
}

template <>
void run(const CriticForward& call) {
  launch_tiles(critic_forward<kThreads>, critic_forward<2 * kThreads>, call);
}

template <>
std::int64_t workspace_floats(const CriticBackward& /*call*/) {
  return 0;
}

template <>
void run(const CriticBackward& call) {
  launch_tiles(critic_backward<kThreads>, critic_backward<2 * kThreads>, call);
}

}  // namespace infoflow::kernels::cuda
