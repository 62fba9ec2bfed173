// A batch norm on one vector of channels.
#pragma once

#include "kernels/batch_norm.h"
#include "kernels/cpu/vector/simd.h"

namespace infoflow::kernels::cpu::INFOFLOW_ISA {

// norm(x) = (x - mean) * scale + beta
struct NormConstants {
  Vec mean{}, scale{}, beta{};
  float slope = 1.0F;

  NormConstants() = default;
  INFOFLOW_INLINE NormConstants(const Normalization& norm, int channel, int lanes)
      : mean(load(norm.mean.as() + channel, lanes)),
        scale(load(norm.variance.as() + channel, lanes)),
        beta(load(norm.beta.as() + channel, lanes)),
        slope(norm.slope) {
    for (int lane = 0; lane < kLanes; ++lane) scale[lane] = norm.inverse_deviation(scale[lane]);
    scale *= load(norm.gamma.as() + channel, lanes);
  }
  INFOFLOW_INLINE Vec apply(Vec x) const { return (x - mean) * scale + beta; }
  INFOFLOW_INLINE Vec gradient(Vec dy, Vec x) const { return leaky_relu_gradient(dy, apply(x), slope); }
};

}  // namespace infoflow::kernels::cpu::INFOFLOW_ISA
