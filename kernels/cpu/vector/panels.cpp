#include "kernels/cpu/vector/panels.h"

namespace infoflow::kernels::cpu::INFOFLOW_ISA {

template <class T>
void pack_rows(const Matrix<T>& matrix, Word* panels) {
  const auto [data, rows, columns, stride] = matrix;
  const int depth = words_for<T>(rows);
  for (int column = 0; column < round_up(columns, kPanel); column += kLanes) {
    const int lanes = std::max(0, columns - column);
    const T* from = data + (lanes > 0 ? column : 0);
    Word* to = panels + column / kPanel * kPanel * depth + column % kPanel;
    for (int row = 0; row < rows; row += kPerWord<T>, from += kPerWord<T> * stride, to += kPanel) {
      if constexpr (kPerWord<T> == 1) {
        store_lanes(to, load_lanes<Words>(from, lanes), kLanes);
      } else {
        const Halves next = row + 1 < rows ? load_lanes<Halves>(from + stride, lanes) : Halves{};
        store_lanes(to, pair_up(load_lanes<Halves>(from, lanes), next), kLanes);
      }
    }
  }
}

template <class T>
void pack_columns(const Matrix<T>& matrix, Word* panels) {
  const auto [data, rows, columns, stride] = matrix;
  const int depth = words_for<T>(columns);
  const int whole = columns / kPerWord<T>;
  for (int row = 0; row < round_up(rows, kPanel); ++row) {
    Word* to = panels + row / kPanel * kPanel * depth + row % kPanel;
    if (row >= rows) {
      for (int step = 0; step < depth; ++step) to[step * kPanel] = 0;
      continue;
    }
    const T* from = data + row * stride;
    for (int step = 0; step < whole; ++step) memcpy(to + step * kPanel, from + step * kPerWord<T>, sizeof(Word));
    if constexpr (kPerWord<T> == 2) {
      if (whole < depth) to[whole * kPanel] = from[columns - 1].bits;
    }
  }
}

template <class T>
void add_outer_products(const Matrix<T>& a, const Matrix<T>& b, float* sums, bool accumulate, Word* scratch) {
  const int depth = words_for<T>(a.rows);
  const int stride = round_up(b.columns, kPanel);
  Word* b_panels = scratch + panel_words<T>(a.rows, a.columns);
  pack_rows(a, scratch);
  pack_rows(b, b_panels);
  for (int first = 0; first < a.columns; first += kPanel) {
    for (int column = 0; column < stride; column += kPanel) {
      multiply_panels<T>(scratch + first * depth, b_panels + column * depth, depth, std::min(kPanel, a.columns - first),
                         {.data = sums + first * stride + column, .stride = stride, .accumulate = accumulate});
    }
  }
}

template void pack_rows(const Matrix<float>&, Word*);
template void pack_rows(const Matrix<bf16>&, Word*);
template void pack_columns(const Matrix<float>&, Word*);
template void pack_columns(const Matrix<bf16>&, Word*);
template void add_outer_products(const Matrix<float>&, const Matrix<float>&, float*, bool, Word*);
template void add_outer_products(const Matrix<bf16>&, const Matrix<bf16>&, float*, bool, Word*);

}  // namespace infoflow::kernels::cpu::INFOFLOW_ISA
