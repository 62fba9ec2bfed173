// bf16 tiles in shared memory, and their tensor-core products.
#pragma once

#include "kernels/cuda/common.cuh"

namespace infoflow::kernels::cuda {

// The elements of a 16-byte chunk: one asynchronous copy, and one row of an 8x8 matrix.
inline constexpr int kChunk = 8;
// The depth of one tensor-core product.
inline constexpr int kDepth = 16;

using Chunk = Pack<std::uint32_t, kChunk / 2>;
using Fragment = std::array<std::uint32_t, 4>;

// An odd number of chunks for each row puts the eight rows of a matrix in different banks.
INFOFLOW_HD constexpr int padded_stride(int columns) { return (ceil_div(columns, kChunk) | 1) * kChunk; }

// A lane's address in a 16x16 tile, for load_matrices, from the distances between its rows and between its two chunks.
// Rows first serves an A operand stored [m][k] and, transposed, a B operand stored [k][n].
// Columns first serves a B operand stored [n][k] and, transposed, an A operand stored [k][m].
INFOFLOW_DEVICE int rows_first(int row_stride, int chunk_stride = kChunk) {
  return lane_index() % 16 * row_stride + lane_index() / 16 * chunk_stride;
}
INFOFLOW_DEVICE int columns_first(int row_stride, int chunk_stride = kChunk) {
  return (lane_index() % 8 + lane_index() / 16 * 8) * row_stride + lane_index() / 8 % 2 * chunk_stride;
}

// A warp's 16x16 fp32 accumulator.
struct Tile16 {
  std::array<Floats<4>, 2> halves{};

  INFOFLOW_DEVICE void add_product(const Fragment& a, const Fragment& b) {
    mma_bf16(halves[0], a, b[0], b[1]);
    mma_bf16(halves[1], a, b[2], b[3]);
  }
  // Calls visit(row, column, values) for this lane's four pairs of neighbouring columns.
  template <class Visit>
  INFOFLOW_DEVICE void for_each_pair(Visit&& visit) const {
#pragma unroll
    for (int pair = 0; pair < 4; ++pair) {
      const Floats<4>& half = halves[pair / 2];
      visit(lane_index() / 4 + pair % 2 * 8, pair / 2 * 8 + lane_index() % 4 * 2,
            Floats<2>{half[pair % 2 * 2], half[pair % 2 * 2 + 1]});
    }
  }
};

// A warp's 32x32 accumulator.
struct Tile32 {
  std::array<std::array<Tile16, 2>, 2> tiles{};

  // Adds a [32, 16] times b [16, 16], as the left or the right half.
  INFOFLOW_DEVICE void add_product(const std::array<Fragment, 2>& a, const Fragment& b, int half) {
    tiles[0][half].add_product(a[0], b);
    tiles[1][half].add_product(a[1], b);
  }
  template <class Visit>
  INFOFLOW_DEVICE void for_each_pair(Visit&& visit) const {
#pragma unroll
    for (int tile = 0; tile < 4; ++tile) {
      tiles[tile / 2][tile % 2].for_each_pair(
          [&](int row, int column, Floats<2> values) { visit(tile / 2 * 16 + row, tile % 2 * 16 + column, values); });
    }
  }
};

}  // namespace infoflow::kernels::cuda
