// A block takes 64 pairs through all layers, with their activations in shared memory. A warp takes 16 columns of a
// layer for all 64 rows, so each weight is used once in a block, and goes straight from L2 to registers.
#pragma once

#include "kernels/cuda/critic_layout.cuh"
#include "kernels/cuda/split_tf32.cuh"
#include "kernels/elementwise.h"

namespace infoflow::kernels::cuda {

inline constexpr int kRowTiles = kTileRows / 16;
inline constexpr int kAhead = 4;  // steps of weights that are on their way while others multiply
// On a multiprocessor, which bounds each one's registers.
template <class T>
inline constexpr int kResidentThreads = std::is_same_v<T, bf16> ? 768 : 512;

using Strip = std::array<Tile16, kRowTiles>;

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

// The same in fp32. A lane holds the same elements as in bf16: a sum's terms may come in any order, so its two
// neighbouring columns stand for the product's depths t and t + 4.
INFOFLOW_DEVICE Strip multiply(const float* tile, int depth, const ChunkOf<float>* weights, int column) {
  tile += 2 * lane_index();
  const auto* own = reinterpret_cast<const float*>(weights + column / 16 * (depth / kDepth) * kWarp + lane_index());
  const auto weights_at = [&](int first) {
    const float* pairs = own + first / kDepth * kWarp * kChunk + first % kDepth / kChunk * 2;
    return std::array{load<2>(pairs), load<2>(pairs + 4)};
  };
  std::array next = weights_at(0);
  Strip strip{};
#pragma unroll 1
  for (int first = 0; first < depth; first += kChunk, tile += kChunkStride) {
    const std::array columns{SplitOperand<2>(next[0]), SplitOperand<2>(next[1])};
    next = weights_at(first + kChunk);
#pragma unroll
    for (int part = 0; part < kRowTiles; ++part) {
      const Floats<2> upper = load<2>(tile + part * 16 * kChunk);
      const Floats<2> lower = load<2>(tile + (part * 16 + 8) * kChunk);
      const SplitOperand<4> rows({upper[0], lower[0], upper[1], lower[1]});
      add_split_product(strip[part].halves[0], rows, columns[0]);
      add_split_product(strip[part].halves[1], rows, columns[1]);
    }
  }
  return strip;
}

// Stores finish(pair, values) for each of this lane's 16 pairs of columns, in a shared tile and in its saved copy.
// Pair p lies in chunk p % 4 / 2 of the strip.
template <bool kSave, class T, class Finish>
INFOFLOW_DEVICE void store_strip(const Strip& strip, int column, T* tile, T* saved, Finish&& finish) {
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
template <class T>
INFOFLOW_DEVICE ChunkOf<T> load_chunk(const T* matrix, int rows, int columns, int row, int column) {
  if (row >= rows || column >= columns) return {};
  if (columns % kChunk == 0) return *reinterpret_cast<const ChunkOf<T>*>(matrix + row * columns + column);
  ChunkOf<T> chunk{};
#pragma unroll
  for (int i = 0; i < kChunk; ++i) {
    if (column + i >= columns) continue;
    if constexpr (std::is_same_v<T, bf16>) {
      chunk.values[i / 2] |= std::uint32_t{matrix[row * columns + column + i].bits} << (i % 2 * 16);
    } else {
      chunk.values[i] = same_bits<std::uint32_t>(matrix[row * columns + column + i]);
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

template <class T>
INFOFLOW_DEVICE ChunkOf<T>& chunk_at(T* tile, int row, int column) {
  return *reinterpret_cast<ChunkOf<T>*>(tile + column * kTileRows + row * kChunk);
}

// The forward pass of this block's tile. The first warp writes the scores.
template <class T, int kBlockThreads>
INFOFLOW_DEVICE void score_tile(const CriticForward& call, const CriticLayout& layout) {
  const CriticShape& shape = call.shape;
  const int first = block_x() * kTileRows;
  T* saved = call.activations.as<T>() + block_x() * layout.tile_activations;
  for_each_chunk<kBlockThreads>(layout.layers[0].inputs, [&](int row, int column) {
    chunk_at(layout.buffer<T>(0), row, column) =
        column < layout.z_column
            ? load_chunk(call.x.as<T>(), shape.samples, shape.x_channels, (first + row) / 2, column)
            : load_chunk(call.z.as<T>(), shape.rows(), shape.z_channels, first + row, column - layout.z_column);
  });
  for_each_chunk<kBlockThreads>(layout.layers[0].inputs, [&](int row, int column) {
    chunk_at(saved, row, column) = chunk_at(layout.buffer<T>(0), row, column);
  });
  __syncthreads();

  const int last = shape.layers - 1;
  for (int index = 0; index < last; ++index) {
    const CriticLayout::Layer& layer = layout.layers[index];
    const CriticLayout::Layer& next = layout.layers[index + 1];
    for (int column = warp_index() * 16; column < layer.outputs; column += kBlockThreads / 2) {
      const float* bias = call.packed.as() + kChunkWords<T> * layer.bias_at + column + lane_index() % 4 * 2;
      const std::array biases{load<2>(bias), load<2>(bias + kChunk)};
      std::uint32_t gates = 0;
      const Strip products =
          multiply(layout.buffer<T>(index), layer.inputs, call.packed.as<ChunkOf<T>>() + layer.forward_at, column);
      store_strip<true>(products, column, layout.buffer<T>(index + 1), saved + next.inputs_at,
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
  const float bias = call.packed.as()[kChunkWords<T> * layout.layers[last].bias_at];
  const Strip products = multiply(layout.buffer<T>(last), layout.layers[last].inputs,
                                  call.packed.as<ChunkOf<T>>() + layout.layers[last].forward_at, 0);
#pragma unroll
  for (int part = 0; part < 2 * kRowTiles; ++part) {
    const int row = first + 8 * part + lane_index() / 4;
    if (lane_index() % 4 == 0 && row < shape.rows()) {
      call.scores.as()[row] = products[part / 2].halves[0][part % 2 * 2] + bias;
    }
  }
}

// With few tiles, latency rules and a block gets twice the warps. With many, smaller blocks overlap better.
template <class Kernel, class Call, class... More>
void launch_tiles(Kernel small, Kernel large, const CriticShape& shape, const Call& call, const More&... more) {
  const CriticLayout layout(shape);
  const bool few = layout.tiles <= gpu().multiprocessors;
  launch(few ? large : small, layout.tiles, few ? 2 * kThreads : kThreads, layout.shared_bytes(shape.dtype), call,
         layout, more...);
}

}  // namespace infoflow::kernels::cuda
