// What attention's kernels share. A block owns kOwnRows tokens of one sequence, 16 for each warp, and all of the
// sequence's tokens stream past them in tiles. A tile's rows are padded with zeros to the largest head size.
//
// The products run on tensor cores in bf16. In fp32 they are plain sums that fill the same registers.
#pragma once

#include "kernels/attention.h"
#include "kernels/cuda/tiles.cuh"

namespace infoflow::kernels::cuda {

inline constexpr int kAttentionThreads = 128;
inline constexpr int kOwnRows = kAttentionThreads / kWarp * 16;
inline constexpr int kStreamedRows = 32;

// One more 16-byte chunk than a row needs puts neighbouring rows in different banks.
template <class T>
inline constexpr int kTileStride = kMaxHeadSize + 16 / static_cast<int>(sizeof(T));
template <class T>
inline constexpr int kOwnTile = kOwnRows * kTileStride<T>;
template <class T>
inline constexpr int kStreamedTile = kStreamedRows * kTileStride<T>;

// A warp's 16 rows, by the streamed tokens or by a head's channels.
using Scores = std::array<Tile16, kStreamedRows / 16>;
using HeadRows = std::array<Tile16, kMaxHeadSize / 16>;

// A lane holds elements of two rows, its `half` 0 and 1, and shares them with three other lanes.
INFOFLOW_DEVICE int lane_row(int half) { return lane_index() / 4 + 8 * half; }

template <class Tiles>
INFOFLOW_DEVICE auto& held_element(Tiles& tiles, int index) {
  return tiles[index / 8].halves[index / 4 % 2][index % 4];
}

// Calls visit(half, column, value) for each element that this lane holds.
template <class Tiles, class Visit>
INFOFLOW_DEVICE void for_each_held(Tiles& tiles, Visit&& visit) {
#pragma unroll
  for (int index = 0; index < 8 * static_cast<int>(std::tuple_size_v<Tiles>); ++index) {
    visit(index / 2 % 2, index / 4 * 8 + lane_index() % 4 * 2 + index % 2, held_element(tiles, index));
  }
}

// The block's place in the work.
struct OwnRows {
  int sequence, first;

  static int blocks(const AttentionShape& shape) { return shape.sequences() * ceil_div(shape.tokens, kOwnRows); }
  INFOFLOW_DEVICE explicit OwnRows(const AttentionShape& shape)
      : sequence(block_x() / ceil_div(shape.tokens, kOwnRows)),
        first(block_x() % ceil_div(shape.tokens, kOwnRows) * kOwnRows) {}
  INFOFLOW_DEVICE int first_of_warp() const { return first + 16 * warp_index(); }
  INFOFLOW_DEVICE int token(int half) const { return first_of_warp() + lane_row(half); }
};

// One head's rows in global memory.
template <class T>
struct HeadMatrix {
  T* data;
  int stride;
};

// Starts to copy kRows tokens from `first` on.
template <int kRows, class T>
INFOFLOW_DEVICE void fetch_tile(T* tile, HeadMatrix<const T> matrix, int first, const AttentionShape& shape) {
  constexpr int kPerChunk = 16 / sizeof(T);
  constexpr int kChunks = kMaxHeadSize / kPerChunk;
#pragma unroll
  for (int round = 0; round < kRows * kChunks / kAttentionThreads; ++round) {
    const int row = (round * kAttentionThreads + thread_index()) / kChunks;
    const int column = thread_index() % kChunks * kPerChunk;
    const bool present = first + row < shape.tokens && column < shape.head_size;
    copy_async(tile + row * kTileStride<T> + column,
               matrix.data + (present ? (first + row) * matrix.stride + column : 0), present);
  }
}

// Calls body(first token, tile of a, tile of b) for each pair of tiles. It also waits for the copies that were started
// before. `tiles` has room for kPairs pairs: with two, the next is copied meanwhile. Warps with no rows of their own
// only copy.
template <int kPairs = 2, class T, class Body>
INFOFLOW_DEVICE void stream_tiles(T* tiles, HeadMatrix<const T> a, HeadMatrix<const T> b, const AttentionShape& shape,
                                  const OwnRows& own, Body&& body) {
  const auto pair_at = [&](int first) { return tiles + first / kStreamedRows % kPairs * 2 * kStreamedTile<T>; };
  const auto fetch = [&](int first) {
    if (first >= shape.tokens) return;
    fetch_tile<kStreamedRows>(pair_at(first), a, first, shape);
    fetch_tile<kStreamedRows>(pair_at(first) + kStreamedTile<T>, b, first, shape);
    commit_copies();
  };
  fetch(0);
  for (int first = 0; first < shape.tokens; first += kStreamedRows) {
    wait_for_copies();
    __syncthreads();  // this pair has arrived, and every warp has left the one before
    if constexpr (kPairs == 2) fetch(first + kStreamedRows);
    if (own.first_of_warp() < shape.tokens) body(first, pair_at(first), pair_at(first) + kStreamedTile<T>);
    if constexpr (kPairs == 1) {
      __syncthreads();
      fetch(first + kStreamedRows);
    }
  }
}

// The warp's rows of `own` times the transpose of `streamed`.
template <class T>
INFOFLOW_DEVICE Scores row_products(const T* own, const T* streamed) {
  constexpr int kStride = kTileStride<T>;
  own += 16 * warp_index() * kStride;
  Scores scores;
  if constexpr (std::is_same_v<T, bf16>) {
#pragma unroll
    for (int depth = 0; depth < kMaxHeadSize; depth += kDepth) {
      const Fragment a = load_matrices(own + rows_first(kStride) + depth);
#pragma unroll
      for (int tile = 0; tile < kStreamedRows / 16; ++tile) {
        scores[tile].add_product(a, load_matrices(streamed + 16 * tile * kStride + columns_first(kStride) + depth));
      }
    }
  } else {
#pragma unroll 2
    for (int depth = 0; depth < kMaxHeadSize; depth += 4) {
      for_each_held(scores, [&](int half, int column, float& score) {
        const Floats<4> a = load<4>(own + lane_row(half) * kStride + depth);
        const Floats<4> b = load<4>(streamed + column * kStride + depth);
        score += a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3];
      });
    }
  }
  return scores;
}

// sums += weights times `streamed`.
template <class T>
INFOFLOW_DEVICE void add_weighted_rows(HeadRows& sums, const Scores& weights, const T* streamed) {
  constexpr int kStride = kTileStride<T>;
  if constexpr (std::is_same_v<T, bf16>) {
#pragma unroll
    for (int step = 0; step < kStreamedRows / kDepth; ++step) {
      // An accumulator's layout is that of a left operand.
      const auto& [left, right] = weights[step].halves;
      const Fragment a{pack_bf16(left[0], left[1]), pack_bf16(left[2], left[3]), pack_bf16(right[0], right[1]),
                       pack_bf16(right[2], right[3])};
#pragma unroll
      for (int tile = 0; tile < kMaxHeadSize / 16; ++tile) {
        sums[tile].add_product(
            a, load_matrices<true>(streamed + kDepth * step * kStride + rows_first(kStride) + 16 * tile));
      }
    }
  } else {
#pragma unroll 1
    for (int partner = 0; partner < 4; ++partner) {
#pragma unroll
      for (int index = 0; index < kStreamedRows / 4; ++index) {
        const Floats<4>& held = weights[index / 4].halves[index / 2 % 2];
        const Floats<2> weight{shuffle_xor(held[index % 2], partner), shuffle_xor(held[2 + index % 2], partner)};
        const float* row = streamed + (index / 2 * 8 + (lane_index() % 4 ^ partner) * 2 + index % 2) * kStride;
        for_each_held(sums, [&](int half, int column, float& sum) { sum += weight[half] * row[column]; });
      }
    }
  }
}

// Writes the warp's rows.
template <class T>
INFOFLOW_DEVICE void store_rows(const HeadRows& rows, HeadMatrix<T> to, bool accumulate, const AttentionShape& shape,
                                const OwnRows& own) {
#pragma unroll
  for (int tile = 0; tile < kMaxHeadSize / 16; ++tile) {
    rows[tile].for_each_pair([&](int row, int column, Floats<2> values) {
      const int token = own.first_of_warp() + row;
      if (token >= shape.tokens || 16 * tile + column >= shape.head_size) return;
      store(to.data + token * to.stride + 16 * tile + column, values, accumulate);
    });
  }
}

template <class T>
struct QkvMatrices {
  HeadMatrix<T> queries, keys, values;

  INFOFLOW_DEVICE QkvMatrices(T* qkv, const AttentionShape& shape, int sequence)
      : queries{qkv + shape.qkv_offset(sequence), shape.qkv_stride()},
        keys{queries.data + shape.channels(), queries.stride},
        values{keys.data + shape.channels(), queries.stride} {}
};

}  // namespace infoflow::kernels::cuda
