// Row-major matrix products.
#pragma once

#include <algorithm>

#include "kernels/view.h"

namespace infoflow::kernels {

// out[m, n] = a[m, k] b[k, n] + bias[n]. `a` and `b` share a type; `out` has that type or is fp32.
struct Gemm {
  static constexpr const char* name = "gemm";
  In a, b;
  In bias;  // fp32, optional
  Sink out;
  int m = 0, n = 0, k = 0;
  bool a_transposed = false;  // stored as [k, m]
  bool b_transposed = false;  // stored as [n, k]
  bool tf32 = false;
  Out workspace;

  void views(auto&& visit) { visit(a, b, bias, out, workspace); }
  double flops() const { return 2.0 * m * n * k; }

  INFOFLOW_HD int a_offset(int row, int depth) const { return a_transposed ? depth * m + row : row * k + depth; }
  INFOFLOW_HD int b_offset(int depth, int column) const {
    return b_transposed ? column * k + depth : depth * n + column;
  }
};

}  // namespace infoflow::kernels
