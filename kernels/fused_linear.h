// A linear layer with what follows it, for passes that need no gradient.
#pragma once

#include <array>

#include "kernels/view.h"

namespace infoflow::kernels {

inline constexpr int kMaxFusedLayers = 3;

// y[rows, layers, outputs] = residual + scale * gelu(x[rows, inputs] weights[layer]^T + biases[layer])
struct FusedLinear {
  static constexpr const char* name = "fused_linear";
  In x;                                     // with an even number of inputs
  std::array<In, kMaxFusedLayers> weights;  // [outputs, inputs], in the type of x
  std::array<In, kMaxFusedLayers> biases;   // fp32
  int layers = 1;
  bool gelu = false;
  In scale, residual;  // fp32: both or neither
  Out y;               // fp32 with a residual, and otherwise in the type of x
  bool tf32 = false;
  Out workspace;
  Out has_run;  // optional, as ConvForward's

  void views(auto&& visit) {
    visit(x, weights[0], weights[1], weights[2], biases[0], biases[1], biases[2], scale, residual, y, workspace,
          has_run);
  }
  INFOFLOW_HD int outputs() const { return biases[0].count; }
  INFOFLOW_HD int inputs() const { return weights[0].count / outputs(); }
  INFOFLOW_HD int rows() const { return x.count / inputs(); }
  INFOFLOW_HD int columns() const { return layers * outputs(); }
  double flops() const { return 2.0 * y.count * inputs(); }
};

}  // namespace infoflow::kernels
