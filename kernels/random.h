// Counter-based random numbers: (seed, stream, step, index) gives the same bits on every device and in any order.
#pragma once

#include <Random123/philox.h>

#include <array>
#include <cmath>

#include "kernels/view.h"

namespace infoflow::kernels {

using RandomBits = std::array<std::uint32_t, 4>;

// Uniform in (0, 1).
INFOFLOW_HD float uniform(std::uint32_t bits) { return (static_cast<float>(bits >> 9) + 0.5F) * 0x1p-23F; }
// Uniform in [0, bound).
INFOFLOW_HD int below(std::uint32_t bits, int bound) {
  return static_cast<int>(std::uint64_t{bits} * static_cast<std::uint32_t>(bound) >> 32);
}
INFOFLOW_HD float normal(std::uint32_t radius, std::uint32_t angle) {
  return sqrtf(-2.0F * logf(uniform(radius))) * cosf(6.283185307F * uniform(angle));
}

struct RandomStream {
  std::uint32_t seed = 0, stream = 0;

  INFOFLOW_HD RandomBits bits(std::uint32_t step, std::uint32_t index, std::uint32_t draw = 0) const {
    const philox4x32_ctr_t result = philox4x32_R(10, {{step, index, draw, 0}}, {{seed, stream}});
    return {result.v[0], result.v[1], result.v[2], result.v[3]};
  }

  // Element `index` of a random permutation of [0, count), a new one for each `epoch`: a Feistel network over the
  // next power of four, repeated until it lands inside the range.
  INFOFLOW_HD int permuted(int index, int count, std::uint32_t epoch) const {
    int half_bits = 1;
    while ((std::int64_t{1} << (2 * half_bits)) < count) ++half_bits;
    const std::uint32_t mask = (1U << half_bits) - 1;
    const RandomBits keys = bits(epoch, 0, ~0U);
    auto value = static_cast<std::uint32_t>(index);
    do {
      for (int round = 0; round < 4; ++round) {
        std::uint32_t mixed = ((value & mask) + keys[round]) * 0x9e3779b1U;
        mixed = (mixed ^ (mixed >> 15)) * 0x85ebca6bU;
        value = (value & mask) << half_bits | ((value >> half_bits) ^ (mixed >> (32 - half_bits)));
      }
    } while (value >= static_cast<std::uint32_t>(count));
    return static_cast<int>(value);
  }
};

// An absent step counter reads as zero.
INFOFLOW_HD int current_step(const View& step) { return step ? *static_cast<const int*>(step.data) : 0; }

// out = offset + scale * (a standard normal, or uniform in (0, 1)).
struct RandomFill {
  static constexpr const char* name = "random_fill";
  RandomStream random;
  In step;
  bool gaussian = false;
  float scale = 1.0F, offset = 0.0F;
  Out out;

  void views(auto&& visit) { visit(step, out); }

  INFOFLOW_HD int items() const { return ceil_div(out.count, 2); }
  INFOFLOW_HD void compute(int item) const {
    const RandomBits bits = random.bits(current_step(step), item);
    for (int half = 0; half < 2 && 2 * item + half < out.count; ++half) {
      const float value = gaussian ? normal(bits[2 * half], bits[2 * half + 1]) : uniform(bits[2 * half]);
      out.store(2 * item + half, fmaf(scale, value, offset));
    }
  }
};

}  // namespace infoflow::kernels
