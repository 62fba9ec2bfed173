// GELU: x times the standard normal distribution function of x.
#pragma once

#include <cmath>

#include "kernels/view.h"

namespace infoflow::kernels {

inline constexpr float kNormalDensityAtZero = 0.39894228F;

// The CPU's kernels have their own forms of these, for vectors.
INFOFLOW_HD float normal_distribution(float x) { return 0.5F + 0.5F * erff(x * 0.70710678F); }
INFOFLOW_HD float exact_gelu(float x) { return x * normal_distribution(x); }
INFOFLOW_HD float exact_gelu_slope(float x) {
  return normal_distribution(x) + x * kNormalDensityAtZero * expf(-0.5F * x * x);
}

struct GeluForward {
  static constexpr const char* name = "gelu_forward";
  In x;
  Out y;

  void views(auto&& visit) { visit(x, y); }
};

struct GeluBackward {
  static constexpr const char* name = "gelu_backward";
  In x, dy;
  Sink dx;

  void views(auto&& visit) { visit(x, dy, dx); }
};

}  // namespace infoflow::kernels
