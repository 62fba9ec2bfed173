// The small matrix products inside the fused kernels, on operands that are already in cache.
//
// The right operand is packed as panels[column / kPanel][depth in words][kPanel], padded with zeros.
#pragma once

#include "kernels/cpu/vector/simd.h"

namespace infoflow::kernels::cpu::INFOFLOW_ISA {

inline constexpr int kPanel = 2 * kLanes;
inline constexpr int kBlockRows = kLanes == 16 ? 8 : 4;

// kBlockRows by kPanel sums, in registers.
using Block = std::array<std::array<Vec, 2>, kBlockRows>;

template <class T>
constexpr int words_for(int elements) {
  return ceil_div(elements, kPerWord<T>);
}

template <class T>
INFOFLOW_INLINE Vec multiply_add(Vec sum, Words a, Words b) {
  if constexpr (std::is_same_v<T, float>) return sum + reinterpret_cast<Vec>(a) * reinterpret_cast<Vec>(b);
#ifdef __AVX512BF16__
  return _mm512_dpbf16_ps(sum, reinterpret_cast<__m512bh>(a), reinterpret_cast<__m512bh>(b));
#else
  return sum + low_halves(a) * low_halves(b) + high_halves(a) * high_halves(b);
#endif
}

template <class Visit>
INFOFLOW_INLINE void for_each_in_block(Visit&& visit) {
#pragma GCC unroll 8
  for (int row = 0; row < kBlockRows; ++row) {
    visit(row, 0);
    visit(row, 1);
  }
}

// block += a times a panel. Word `step` of row `row` starts at a[row * row_stride + step * step_stride].
template <class T>
INFOFLOW_INLINE void multiply_block(Block& block, const T* a, std::ptrdiff_t row_stride, std::ptrdiff_t step_stride,
                                    const Word* panel, int depth) {
#pragma GCC unroll 2
  for (int step = 0; step < depth; ++step, a += step_stride, panel += kPanel) {
    const std::array b{load_lanes<Words>(panel, kLanes), load_lanes<Words>(panel + kLanes, kLanes)};
    for_each_in_block([&](int row, int half) INFOFLOW_INLINE_LAMBDA {
      Word word = 0;
      memcpy(&word, a + row * row_stride, sizeof(Word));
      block[row][half] = multiply_add<T>(block[row][half], Words{} + word, b[half]);
    });
  }
}

// Calls finish(row, column, sums) for each vector of a[rows, depth] times panels[depth, columns].
// `a` must be readable up to a whole number of blocks.
template <class T, class Finish>
INFOFLOW_INLINE void multiply(const T* a, int stride, int rows, const Word* panels, int depth, int columns,
                              Finish&& finish) {
  for (int column = 0; column < columns; column += kPanel) {
    for (int first = 0; first < rows; first += kBlockRows) {
      Block block{};
      multiply_block(block, a + first * stride, stride, kPerWord<T>, panels + column * depth, depth);
      for_each_in_block([&](int row, int half)
                            INFOFLOW_INLINE_LAMBDA { finish(first + row, column + half * kLanes, block[row][half]); });
    }
  }
}

template <class T>
struct Matrix {
  const T* data;
  int rows, columns, stride;
};

// Packs a matrix whose rows are the depth.
template <class T>
void pack_rows(const Matrix<T>& matrix, Word* panels);
// Packs a matrix whose columns are the depth.
template <class T>
void pack_columns(const Matrix<T>& matrix, Word* panels);

// The words in the panels of `depth` by `columns` elements.
template <class T>
constexpr int panel_words(int depth, int columns) {
  return words_for<T>(depth) * round_up(columns, kPanel);
}

// sums[a.columns, b.columns] (+)= a^T b, with both extents of `sums` padded to whole panels.
// `scratch` holds the panels of both operands.
template <class T>
void add_outer_products(const Matrix<T>& a, const Matrix<T>& b, float* sums, bool accumulate, Word* scratch);

}  // namespace infoflow::kernels::cpu::INFOFLOW_ISA
