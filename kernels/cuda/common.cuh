// Helpers that most kernels share: indexes, 16-byte loads and stores, and warp reductions.
#pragma once

#include <algorithm>
#include <array>
#include <bit>

#include "kernels/cuda/intrinsics.cuh"
#include "kernels/dispatch.h"

#define INFOFLOW_DEVICE __device__ __forceinline__

namespace infoflow::kernels::cuda {

inline constexpr int kWarp = 32;
inline constexpr int kThreads = 256;
inline constexpr int kWarps = kThreads / kWarp;

// The mask tells the compiler that it is not negative, which makes dividing it a shift.
INFOFLOW_DEVICE int thread_index() { return static_cast<int>(threadIdx.x & 1023); }
INFOFLOW_DEVICE int lane_index() { return thread_index() % kWarp; }
INFOFLOW_DEVICE int warp_index() { return thread_index() / kWarp; }
INFOFLOW_DEVICE int block_x() { return static_cast<int>(blockIdx.x); }
INFOFLOW_DEVICE int block_y() { return static_cast<int>(blockIdx.y); }
INFOFLOW_DEVICE int block_z() { return static_cast<int>(blockIdx.z); }
INFOFLOW_DEVICE int blocks_x() { return static_cast<int>(gridDim.x); }
INFOFLOW_DEVICE int global_index() { return block_x() * kThreads + thread_index(); }

inline int next_power_of_two(int value) { return static_cast<int>(std::bit_ceil(static_cast<unsigned>(value))); }

// Division of a non-negative int by a multiplication; a GPU has no integer divider.
class Divisor {
 public:
  struct Result {
    int quotient, remainder;
  };

  Divisor() = default;
  explicit Divisor(int value) : value_(value), shift_(static_cast<int>(std::bit_width(value - 1U))) {
    magic_ = static_cast<std::uint32_t>((((std::uint64_t{1} << shift_) - value) << 32) / value + 1);
  }
  INFOFLOW_HD int value() const { return value_; }
  INFOFLOW_HD Result split(int number) const {
    const auto bits = static_cast<std::uint32_t>(number);
    const auto quotient =
        static_cast<int>((static_cast<std::uint32_t>(std::uint64_t{bits} * magic_ >> 32) + bits) >> shift_);
    return {quotient, number - quotient * value_};
  }

 private:
  int value_ = 1, shift_ = 0;
  std::uint32_t magic_ = 1;
};

template <int kCount>
using Floats = std::array<float, kCount>;

// Elements that move as one access.
template <class T, int kCount>
struct alignas(std::min<std::size_t>(16, sizeof(T) * kCount)) Pack {
  std::array<T, kCount> values;
};

INFOFLOW_DEVICE float low_half(std::uint32_t pair) { return same_bits<float>(pair << 16); }
INFOFLOW_DEVICE float high_half(std::uint32_t pair) { return same_bits<float>(pair & 0xffff0000U); }

template <int kCount, class T>
INFOFLOW_DEVICE Floats<kCount> load(const T* from) {
  Floats<kCount> result;
  if constexpr (std::is_same_v<T, bf16> && kCount > 1) {
    const auto pairs = *reinterpret_cast<const Pack<std::uint32_t, kCount / 2>*>(from);
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      result[i] = i % 2 == 0 ? low_half(pairs.values[i / 2]) : high_half(pairs.values[i / 2]);
    }
  } else {
    const auto pack = *reinterpret_cast<const Pack<T, kCount>*>(from);
#pragma unroll
    for (int i = 0; i < kCount; ++i) result[i] = float(pack.values[i]);
  }
  return result;
}

template <class T, std::size_t kCount>
INFOFLOW_DEVICE void store(T* to, std::array<float, kCount> values, bool accumulate = false) {
  constexpr int count = kCount;
  if (accumulate) {
    const Floats<count> old = load<count>(to);
#pragma unroll
    for (int i = 0; i < count; ++i) values[i] += old[i];
  }
  if constexpr (std::is_same_v<T, bf16> && count > 1) {
    Pack<std::uint32_t, count / 2> pairs;
#pragma unroll
    for (int i = 0; i < count / 2; ++i) pairs.values[i] = pack_bf16(values[2 * i], values[2 * i + 1]);
    *reinterpret_cast<Pack<std::uint32_t, count / 2>*>(to) = pairs;
  } else {
    Pack<T, count> pack;
#pragma unroll
    for (int i = 0; i < count; ++i) pack.values[i] = T(values[i]);
    *reinterpret_cast<Pack<T, count>*>(to) = pack;
  }
}

// The channels that a thread moves at once: 16 bytes where that divides them, or else one.
inline int pack_width(DType dtype, int channels) {
  const int wide = 16 / size_of(dtype);
  return channels % wide == 0 ? wide : 1;
}

// Calls `body.operator()<T, kWidth>()` with the element type and its `pack_width`.
template <class Body>
void with_pack(DType dtype, int channels, Body&& body) {
  with_float_type(dtype, [&]<class T>() {
    if (pack_width(dtype, channels) > 1) {
      body.template operator()<T, 16 / sizeof(T)>();
    } else {
      body.template operator()<T, 1>();
    }
  });
}

// Sums over the lanes whose indexes differ by multiples of `stride` within groups of `span`.
INFOFLOW_DEVICE float warp_sum(float value, int stride = 1, int span = kWarp) {
#pragma unroll
  for (int distance = kWarp / 2; distance > 0; distance /= 2) {
    if (distance >= stride && distance < span) value += shuffle_xor(value, distance);
  }
  return value;
}

// Calls `body.operator()<value>()` for the first of the constants that is at least `least`.
template <int kFirst, int... kRest, class Body>
void with_constant(int least, Body&& body) {
  if constexpr (sizeof...(kRest) > 0) {
    if (least > kFirst) return with_constant<kRest...>(least, body);
  }
  body.template operator()<kFirst>();
}

// For calls whose header has the whole computation, as items() and compute(item).
template <class Call>
__global__ void __launch_bounds__(kThreads) each_item(const __grid_constant__ Call call) {
  if (global_index() < call.items()) call.compute(global_index());
}

template <class Call>
void launch_each_item(const Call& call) {
  launch(each_item<Call>, ceil_div(call.items(), kThreads), kThreads, 0, call);
}

}  // namespace infoflow::kernels::cuda
