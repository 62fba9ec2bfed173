// Reductions along one axis.
#pragma once

#include "kernels/view.h"

namespace infoflow::kernels {

// out[outer, inner] = scale * the sum over `length` of x[outer, length, inner], or of its squares.
struct Sum {
  static constexpr const char* name = "sum";
  In x;
  Sink out;
  int outer = 1, length = 1, inner = 1;
  float scale = 1.0F;
  bool squares = false;
  Out workspace;

  void views(auto&& visit) { visit(x, out, workspace); }
};

// out[row] = the first column that holds the row's largest value.
struct Argmax {
  static constexpr const char* name = "argmax";
  In x;
  Out out;  // i32

  void views(auto&& visit) { visit(x, out); }

  INFOFLOW_HD int items() const { return out.count; }
  INFOFLOW_HD void compute(int row) const {
    const int columns = x.count / out.count;
    int best = 0;
    for (int column = 1; column < columns; ++column) {
      if (x.load(row * columns + column) > x.load(row * columns + best)) best = column;
    }
    out.as<int>()[row] = best;
  }
};

}  // namespace infoflow::kernels
