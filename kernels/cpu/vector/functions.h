// Exponentials, GELU and reductions on vectors. Where a function takes a type T, it is only as exact as T needs.
#pragma once

#include "kernels/cpu/vector/simd.h"

namespace infoflow::kernels::cpu::INFOFLOW_ISA {

// A NaN in `b` is kept.
INFOFLOW_INLINE Vec larger(Vec a, Vec b) { return a > b ? a : b; }
INFOFLOW_INLINE Vec magnitude(Vec x) { return reinterpret_cast<Vec>(reinterpret_cast<Words>(x) & 0x7fffffffU); }

// The coefficients start with the constant.
template <class... Rest>
INFOFLOW_INLINE Vec polynomial(Vec x, float first, Rest... rest) {
  if constexpr (sizeof...(Rest) == 0) {
    return splat(first);
  } else {
    return first + x * polynomial(x, rest...);
  }
}

// 2^x for x < 128, within 1.1e-4 of it for bf16 and 3e-7 for float. It is zero from -127 down.
template <class T>
INFOFLOW_INLINE Vec power_of_two(Vec x) {
  // Adding this rounds to a whole number, and leaves that number's biased exponent in the lowest bits.
  constexpr float kRounder = 0x1.8p23F + 127.0F;
  x = larger(splat(-127.0F), x);
  const Vec rounded = x + kRounder;
  const Vec rest = x - (rounded - kRounder);
  const auto whole_power = reinterpret_cast<Vec>(reinterpret_cast<Words>(rounded) << 23);
  if constexpr (std::is_same_v<T, bf16>) {
    return whole_power * polynomial(rest, 1.0F, 0.693282965F, 0.24221F, 0.0550076037F);
  } else {
    return whole_power *
           polynomial(rest, 1.0F, 0.693146977F, 0.24022242F, 0.0555073399F, 0.00967151899F, 0.00132646515F);
  }
}

// The chance that a standard normal value exceeds t >= 0. The polynomial is a minimax fit to its logarithm, which keeps
// GELU within 1e-6, and it falls for ever.
template <class T>
INFOFLOW_INLINE Vec normal_tail(Vec t) {
  return power_of_two<T>(
      polynomial(t, -1.0F, -1.15107016F, -0.45936818F, -0.0523880765F, 0.0073006879F, -0.000502872509F));
}

template <class T>
INFOFLOW_INLINE Vec gelu(Vec x) {
  return larger(Vec{}, x) - magnitude(x) * normal_tail<T>(magnitude(x));
}

// Combines all lanes, in as many steps as it takes to halve them down to one.
template <int kCount = kLanes, class Combine>
INFOFLOW_INLINE float fold_lanes(Vec value, Combine&& combine) {
  if constexpr (kCount == 1) {
    return value[0];
  } else {
    Vec other;
#pragma GCC unroll 16
    for (int lane = 0; lane < kLanes; ++lane) other[lane] = value[lane ^ (kCount / 2)];
    return fold_lanes<kCount / 2>(combine(value, other), combine);
  }
}
INFOFLOW_INLINE float total_of(Vec value) {
  return fold_lanes(value, [](Vec a, Vec b) INFOFLOW_INLINE_LAMBDA { return a + b; });
}
INFOFLOW_INLINE float largest_of(Vec value) {
  return fold_lanes(value, [](Vec a, Vec b) INFOFLOW_INLINE_LAMBDA { return larger(a, b); });
}

// The first `count` lanes of `value`, and `rest` in the others.
INFOFLOW_INLINE Vec first_lanes(Vec value, int count, float rest = 0.0F) {
  if (count >= kLanes) return value;
  Vec index;
  for (int lane = 0; lane < kLanes; ++lane) index[lane] = static_cast<float>(lane);
  return index < static_cast<float>(count) ? value : splat(rest);
}

}  // namespace infoflow::kernels::cpu::INFOFLOW_ISA
