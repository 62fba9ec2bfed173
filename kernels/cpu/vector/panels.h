// The small matrix products inside the fused kernels, on operands that are already in cache.
//
// The right operand is packed as panels[column / kPanel][depth in words][kPanel], padded with zeros.
#pragma once

#include "kernels/cpu/vector/simd.h"

namespace infoflow::kernels::cpu::INFOFLOW_ISA {

inline constexpr int kPanel = 2 * kLanes;
// Enough sums to hide the multiplier's latency, with three registers left for the operands.
inline constexpr int kBlockRows = kLanes == 16 ? 8 : kLanes == 8 ? 6 : 4;

// kRows by kPanel sums, in registers.
template <std::size_t kRows>
using BlockOf = std::array<std::array<Vec, 2>, kRows>;
using Block = BlockOf<kBlockRows>;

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

template <int kRows = kBlockRows, class Visit>
INFOFLOW_INLINE void for_each_in_block(Visit&& visit) {
#pragma GCC unroll 8
  for (int row = 0; row < kRows; ++row) {
    visit(row, 0);
    visit(row, 1);
  }
}

// A block stays in registers only if no loop indexes it, so such a loop reads a copy.
INFOFLOW_INLINE void spill(const Block& block, Block& to) {
  for_each_in_block([&](int row, int half) INFOFLOW_INLINE_LAMBDA { to[row][half] = block[row][half]; });
}

// Brings what a later product will read into L2, a little at each of this one's steps.
class Fetcher {
 public:
  INFOFLOW_INLINE Fetcher(const void* first, std::size_t bytes, int steps)
      : next_(reinterpret_cast<std::uintptr_t>(first)),
        stride_(std::min<std::size_t>(64, (bytes + steps - 1) / steps)) {}

  // One with the same pace, that starts `bytes` after `near`.
  INFOFLOW_INLINE Fetcher from(const void* near, std::size_t bytes) const {
    Fetcher moved = *this;
    moved.next_ = reinterpret_cast<std::uintptr_t>(near) + bytes;
    return moved;
  }
  INFOFLOW_INLINE void operator()() {
    prefetch_address(next_);
    next_ += stride_;
  }

 private:
  std::uintptr_t next_;
  std::size_t stride_;
};

struct NoFetcher {
  INFOFLOW_INLINE void operator()() const {}
};

// block += some rows times a panel. Word `step` of row `row` starts at row_at(row)[step * step_stride].
template <class T, std::size_t kRows, class RowAt, class Fetch = NoFetcher>
INFOFLOW_INLINE void multiply_rows(BlockOf<kRows>& block, RowAt&& row_at, std::ptrdiff_t step_stride, const Word* panel,
                                   int depth, Fetch&& fetch = {}) {
  std::ptrdiff_t offset = 0;
#pragma GCC unroll 2
  for (int step = 0; step < depth; ++step, offset += step_stride, panel += kPanel) {
    fetch();
    const std::array b{load_lanes<Words>(panel, kLanes), load_lanes<Words>(panel + kLanes, kLanes)};
    for_each_in_block<kRows>([&](int row, int half) INFOFLOW_INLINE_LAMBDA {
      Word word = 0;
      memcpy(&word, row_at(row) + offset, sizeof(Word));
      block[row][half] = multiply_add<T>(block[row][half], Words{} + word, b[half]);
    });
  }
}

// The same for rows that are evenly spaced.
template <class T, std::size_t kRows, class Fetch = NoFetcher>
INFOFLOW_INLINE void multiply_block(BlockOf<kRows>& block, const T* a, std::ptrdiff_t row_stride,
                                    std::ptrdiff_t step_stride, const Word* panel, int depth, Fetch&& fetch = {}) {
  multiply_rows<T>(
      block, [=](int row) INFOFLOW_INLINE_LAMBDA { return a + row * row_stride; }, step_stride, panel, depth, fetch);
}

// Out of line, for where the caller's constants would push some of the sums out of the registers.
template <class T>
[[gnu::noinline]] void multiply_apart(Block& result, const T* a, std::ptrdiff_t stride, const Word* panel, int depth) {
  Block block{};
  multiply_block(block, a, stride, kPerWord<T>, panel, depth);
  spill(block, result);
}

// Calls finish(row, column, sums) for each vector of a[rows, depth] times panels[depth, columns].
// `a` must be readable up to a whole number of blocks.
template <class T, class Finish>
INFOFLOW_INLINE void multiply(const T* a, int stride, int rows, const Word* panels, int depth, int columns,
                              Finish&& finish) {
  for (int column = 0; column < columns; column += kPanel) {
    for (int first = 0; first < rows; first += kBlockRows) {
      Block block;
      if constexpr (kLanes == 8) {
        multiply_apart(block, a + first * stride, stride, panels + column * depth, depth);
      } else {
        block = {};
        multiply_block(block, a + first * stride, stride, kPerWord<T>, panels + column * depth, depth);
      }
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

// Sums that are overwritten or added to.
struct Sums {
  float* data;
  int stride;
  bool accumulate;
};

// sums[rows, kPanel] (+)= a^T b, for one panel of each. It may write up to kPanel rows.
template <class T, class Fetch = NoFetcher>
INFOFLOW_INLINE void multiply_panels(const Word* a, const Word* b, int depth, int rows, Sums sums, Fetch&& fetch = {}) {
  const auto multiply_from = [&]<int kRows>(int first) INFOFLOW_INLINE_LAMBDA {
    for_each_in_block<kRows>([&](int row, int half) INFOFLOW_INLINE_LAMBDA {
      if (half * sizeof(Vec) % 64 == 0) prefetch(sums.data, (first + row) * sums.stride + half * kLanes);
    });
    BlockOf<kRows> block{};
    multiply_block(block, reinterpret_cast<const T*>(a + first), kPerWord<T>, kPanel * kPerWord<T>, b, depth, fetch);
    for_each_in_block<kRows>([&](int row, int half) INFOFLOW_INLINE_LAMBDA {
      put(sums.data + (first + row) * sums.stride + half * kLanes, block[row][half], kLanes, sums.accumulate);
    });
  };
  // Six rows do not divide a panel, and two blocks of five are quicker than a six and a four.
  constexpr int kLaterRows = kPanel % kBlockRows == 0 ? kBlockRows : kBlockRows - 1;
  static_assert((kPanel - kBlockRows) % kLaterRows == 0);
  multiply_from.template operator()<kBlockRows>(0);
  for (int first = kBlockRows; first < rows; first += kLaterRows) multiply_from.template operator()<kLaterRows>(first);
}

// sums[a.columns, b.columns] (+)= a^T b, with both extents of `sums` padded to whole panels.
// `scratch` holds the panels of both operands.
template <class T>
void add_outer_products(const Matrix<T>& a, const Matrix<T>& b, float* sums, bool accumulate, Word* scratch);

}  // namespace infoflow::kernels::cpu::INFOFLOW_ISA
