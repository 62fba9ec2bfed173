// The plain views that kernels work on. A view owns nothing, and its data is aligned to 16 bytes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#ifdef __CUDACC__
#define INFOFLOW_HD __host__ __device__ __forceinline__
#else
#define INFOFLOW_HD __attribute__((always_inline)) inline
#endif

namespace infoflow {

enum class DType : std::uint8_t { f32, bf16, i32, u8 };

INFOFLOW_HD constexpr int size_of(DType dtype) { return dtype == DType::u8 ? 1 : dtype == DType::bf16 ? 2 : 4; }
INFOFLOW_HD constexpr int ceil_div(int value, int divisor) { return (value + divisor - 1) / divisor; }
INFOFLOW_HD constexpr int round_up(int value, int multiple) { return ceil_div(value, multiple) * multiple; }

template <class To, class From>
INFOFLOW_HD To same_bits(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(static_cast<void*>(&to), &from, sizeof(To));
  return to;
}

// The upper half of a float, rounded to nearest even.
struct bf16 {
  std::uint16_t bits;

  bf16() = default;
  INFOFLOW_HD explicit bf16(float value) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
#else
    const auto word = same_bits<std::uint32_t>(value);
    const bool is_nan = (word & 0x7fffffffU) > 0x7f800000U;
    bits = static_cast<std::uint16_t>(is_nan ? 0x7fffU : (word + 0x7fffU + ((word >> 16) & 1U)) >> 16);
#endif
  }
  INFOFLOW_HD explicit operator float() const { return same_bits<float>(std::uint32_t{bits} << 16); }
};

// Calls `body.operator()<T>()` with the floating-point type that `dtype` names.
template <class Body>
INFOFLOW_HD void with_float_type(DType dtype, Body&& body) {
  if (dtype == DType::bf16) {
    body.template operator()<bf16>();
  } else {
    body.template operator()<float>();
  }
}

// The extents of an NHWC tensor.
struct MapShape {
  int images = 0, height = 0, width = 0, channels = 0;

  INFOFLOW_HD int area() const { return height * width; }
  INFOFLOW_HD int pixels() const { return images * area(); }
  INFOFLOW_HD int count() const { return pixels() * channels; }
  INFOFLOW_HD int offset(int image, int y, int x) const { return ((image * height + y) * width + x) * channels; }
  INFOFLOW_HD bool contains(int y, int x) const { return y >= 0 && y < height && x >= 0 && x < width; }
};

namespace kernels {

// An absent (optional) view has no elements.
struct View {
  void* data = nullptr;
  int count = 0;
  DType dtype = DType::f32;

  INFOFLOW_HD explicit operator bool() const { return count != 0; }
  INFOFLOW_HD std::size_t bytes() const { return static_cast<std::size_t>(count) * size_of(dtype); }
  INFOFLOW_HD float load(int index) const {
    return dtype == DType::bf16 ? float(static_cast<const bf16*>(data)[index]) : static_cast<const float*>(data)[index];
  }
};

// Only read.
struct In : View {
  template <class T = float>
  INFOFLOW_HD const T* as() const {
    return static_cast<const T*>(data);
  }
};

// Written, and perhaps read.
struct Out : View {
  template <class T = float>
  INFOFLOW_HD T* as() const {
    return static_cast<T*>(data);
  }
  INFOFLOW_HD void store(int index, float value) const {
    if (dtype == DType::bf16) {
      as<bf16>()[index] = bf16(value);
    } else {
      as<float>()[index] = value;
    }
  }
};

// Overwritten or added to, as a gradient is.
struct Sink : Out {
  bool accumulate = false;

  INFOFLOW_HD void put(int index, float value) const { store(index, accumulate ? load(index) + value : value); }
};

INFOFLOW_HD In reading(const View& view) { return {view}; }
INFOFLOW_HD Sink overwriting(const View& view) { return {{view}, false}; }

}  // namespace kernels
}  // namespace infoflow
