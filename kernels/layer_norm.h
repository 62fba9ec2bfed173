// Normalises each row of x[rows, channels] by its own mean and variance. Its maps may differ in type.
#pragma once

#include "kernels/view.h"

namespace infoflow::kernels {

struct LayerNormForward {
  static constexpr const char* name = "layer_norm_forward";
  In x;
  In gamma, beta;  // fp32
  Out y;
  Out moments;  // fp32 [rows, 2], optional: each row's mean, and the inverse of its deviation
  float epsilon = 0.0F;

  void views(auto&& visit) { visit(x, gamma, beta, y, moments); }
  INFOFLOW_HD int channels() const { return gamma.count; }
  INFOFLOW_HD int rows() const { return x.count / channels(); }
};

struct LayerNormBackward {
  static constexpr const char* name = "layer_norm_backward";
  In x, gamma, moments, dy;
  Sink dx;      // optional
  Sink dgamma;  // fp32, optional. The gradient of beta is a plain sum of dy.
  Out workspace;

  void views(auto&& visit) { visit(x, gamma, moments, dy, dx, dgamma, workspace); }
  INFOFLOW_HD int channels() const { return gamma.count; }
  INFOFLOW_HD int rows() const { return x.count / channels(); }
};

}  // namespace infoflow::kernels
