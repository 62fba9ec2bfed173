// Vectors of floats, as wide as the instruction set that this folder is being compiled for.
// Everything here lives in that set's own namespace, so that the linker cannot mix the builds.
#pragma once

#include <array>

#include "kernels/cpu/parallel.h"
#include "kernels/dispatch.h"

#ifdef __AVX2__
#include <immintrin.h>
#endif

#define INFOFLOW_INLINE __attribute__((always_inline)) inline
#define INFOFLOW_INLINE_LAMBDA __attribute__((always_inline))

namespace infoflow::kernels::cpu::INFOFLOW_ISA {

#if defined(__AVX512BF16__)
inline constexpr int kLanes = 16;
#elif defined(__AVX2__)
inline constexpr int kLanes = 8;
#else
inline constexpr int kLanes = 4;
#endif

using Vec = float __attribute__((vector_size(4 * kLanes)));
// A word is a float, or two bf16 that are neighbours along a product's depth.
using Word = std::uint32_t;
using Words = Word __attribute__((vector_size(4 * kLanes)));
using Halves = std::uint16_t __attribute__((vector_size(2 * kLanes)));

template <class T>
inline constexpr int kPerWord = sizeof(Word) / sizeof(T);

INFOFLOW_INLINE Vec splat(float value) { return value - Vec{}; }

// Reads `count` elements, or a full vector if there are more. The other lanes are zero.
template <class Vector, class T>
INFOFLOW_INLINE Vector load_lanes(const T* from, int count) {
  Vector result{};
  if (count * sizeof(T) >= sizeof(Vector)) {
    memcpy(&result, from, sizeof(Vector));
    return result;
  }
#ifdef __AVX512BF16__
  const std::uint64_t mask = (std::uint64_t{1} << (count * sizeof(T))) - 1;
  if constexpr (sizeof(Vector) == 64) return reinterpret_cast<Vector>(_mm512_maskz_loadu_epi8(mask, from));
  if constexpr (sizeof(Vector) == 32) {
    return reinterpret_cast<Vector>(_mm256_maskz_loadu_epi8(static_cast<__mmask32>(mask), from));
  }
#endif
  memcpy(&result, from, count * sizeof(T));
  return result;
}

template <class Vector, class T>
INFOFLOW_INLINE void store_lanes(T* to, Vector value, int count) {
  if (count * sizeof(T) >= sizeof(Vector)) {
    memcpy(static_cast<void*>(to), &value, sizeof(Vector));
    return;
  }
#ifdef __AVX512BF16__
  const std::uint64_t mask = (std::uint64_t{1} << (count * sizeof(T))) - 1;
  if constexpr (sizeof(Vector) == 64) _mm512_mask_storeu_epi8(to, mask, reinterpret_cast<__m512i>(value));
  if constexpr (sizeof(Vector) == 32) {
    _mm256_mask_storeu_epi8(to, static_cast<__mmask32>(mask), reinterpret_cast<__m256i>(value));
  }
#else
  memcpy(static_cast<void*>(to), &value, count * sizeof(T));
#endif
}

INFOFLOW_INLINE Words widen(Halves halves) {
#if defined(__AVX512BF16__)
  return reinterpret_cast<Words>(_mm512_maskz_cvtepu16_epi32(0xffff, reinterpret_cast<__m256i>(halves)));
#elif defined(__AVX2__)
  return reinterpret_cast<Words>(_mm256_cvtepu16_epi32(reinterpret_cast<__m128i>(halves)));
#else
  return __builtin_convertvector(halves, Words);
#endif
}

INFOFLOW_INLINE Halves to_bf16(Vec value) {
#ifdef __AVX512BF16__
  return reinterpret_cast<Halves>(_mm512_cvtneps_pbh(value));
#else
  const auto bits = reinterpret_cast<Words>(value);
  const Words rounded = (bits + 0x7fffU + ((bits >> 16) & 1U)) >> 16;
  return __builtin_convertvector(value == value ? rounded : Words{} + 0x7fffU, Halves);  // NOLINT(misc-redundant-*)
#endif
}

INFOFLOW_INLINE Vec low_halves(Words pairs) { return reinterpret_cast<Vec>(pairs << 16); }
INFOFLOW_INLINE Vec high_halves(Words pairs) { return reinterpret_cast<Vec>(pairs & 0xffff0000U); }
INFOFLOW_INLINE Words pair_up(Halves low, Halves high) { return widen(low) | widen(high) << 16; }
INFOFLOW_INLINE Words pair_up(Vec low, Vec high) {
#ifdef __AVX512BF16__
  const Words lane{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  const Words sources = lane | (lane + 16) << 16;
  return reinterpret_cast<Words>(_mm512_permutexvar_epi16(reinterpret_cast<__m512i>(sources),
                                                          reinterpret_cast<__m512i>(_mm512_cvtne2ps_pbh(high, low))));
#else
  return pair_up(to_bf16(low), to_bf16(high));
#endif
}

// `count` words: the floats of `low`, or each bf16 of `low` with that of `high`.
template <class T>
INFOFLOW_INLINE Words load_words(const T* low, const T* high, int count = kLanes) {
  if constexpr (kPerWord<T> == 1) {
    return load_lanes<Words>(low, count);
  } else {
    return pair_up(load_lanes<Halves>(low, count), load_lanes<Halves>(high, count));
  }
}

INFOFLOW_INLINE Vec load(const float* from, int count = kLanes) { return load_lanes<Vec>(from, count); }
INFOFLOW_INLINE Vec load(const bf16* from, int count = kLanes) {
  return low_halves(widen(load_lanes<Halves>(from, count)));
}
INFOFLOW_INLINE void store(float* to, Vec value, int count = kLanes) { store_lanes(to, value, count); }
INFOFLOW_INLINE void store(bf16* to, Vec value, int count = kLanes) { store_lanes(to, to_bf16(value), count); }

INFOFLOW_INLINE void prefetch_address(std::uintptr_t address) {
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);  // NOLINT(performance-no-int-to-ptr)
}

// The element may lie past the end of its buffer.
template <class T>
INFOFLOW_INLINE void prefetch(const T* near, std::ptrdiff_t elements_ahead) {
  prefetch_address(reinterpret_cast<std::uintptr_t>(near) + elements_ahead * sizeof(T));
}

// A whole, aligned vector, written without first reading its cache line.
template <class T>
INFOFLOW_INLINE void store_past_caches(T* to, Vec value) {
#if defined(__AVX512BF16__)
  if constexpr (std::is_same_v<T, float>) _mm512_stream_ps(to, value);
  if constexpr (std::is_same_v<T, bf16>) {
    _mm256_stream_si256(reinterpret_cast<__m256i*>(to), reinterpret_cast<__m256i>(to_bf16(value)));
  }
#elif defined(__AVX2__)
  if constexpr (std::is_same_v<T, float>) _mm256_stream_ps(to, value);
  if constexpr (std::is_same_v<T, bf16>) {
    _mm_stream_si128(reinterpret_cast<__m128i*>(to), reinterpret_cast<__m128i>(to_bf16(value)));
  }
#else
  store(to, value);
#endif
}

INFOFLOW_INLINE void finish_stores_past_caches() {
#ifdef __AVX2__
  _mm_sfence();
#endif
}

template <class T>
INFOFLOW_INLINE void put(T* to, Vec value, int count, bool accumulate) {
  store(to, accumulate ? value + load(to, count) : value, count);
}

// Calls body(offset, lanes) for each vector of `count` elements. Full vectors get their own, branch-free, copy.
template <class Body>
INFOFLOW_INLINE void for_each_vector(int count, Body&& body) {
  int offset = 0;
  for (; offset + kLanes <= count; offset += kLanes) body(offset, kLanes);
  if (offset < count) body(offset, count - offset);
}

template <class To, class From>
INFOFLOW_INLINE void copy_row(To* to, const From* from, int count, bool accumulate = false) {
  for_each_vector(count, [=](int at, int lanes)
                             INFOFLOW_INLINE_LAMBDA { put(to + at, load(from + at, lanes), lanes, accumulate); });
}

INFOFLOW_INLINE float sum_lanes(Vec value) {
  float total = 0.0F;
  for (int lane = 0; lane < kLanes; ++lane) total += value[lane];
  return total;
}

// Carves a workspace into buffers that start on cache lines. Without a workspace it only counts.
class Carver {
 public:
  explicit Carver(float* memory = nullptr) : memory_(memory) {}

  template <class T>
  T* take(std::int64_t count) {
    T* buffer = memory_ == nullptr ? nullptr : reinterpret_cast<T*>(memory_ + floats_);
    floats_ += static_cast<std::int64_t>((count * sizeof(T) + 63) / 64 * 16);
    return buffer;
  }
  std::int64_t floats() const { return floats_; }

 private:
  float* memory_;
  std::int64_t floats_ = 0;
};

// `Buffers` is built from a Carver and some arguments.
template <class Buffers, class... Arguments>
std::int64_t floats_for(const Arguments&... arguments) {
  Carver carver;
  [[maybe_unused]] const Buffers buffers(carver, arguments...);
  return carver.floats();
}

// The buffers of one part, from memory that holds those of all parts.
template <class Buffers, class... Arguments>
Buffers carve(float* memory, int part, const Arguments&... arguments) {
  Carver carver(memory + std::int64_t{part} * floats_for<Buffers>(arguments...));
  return Buffers(carver, arguments...);
}

}  // namespace infoflow::kernels::cpu::INFOFLOW_ISA
