// Works on runs that are widened to floats in L1, so that one loop serves every type and stride. A run is a piece of
// a long row, or several short rows.
#include "kernels/elementwise.h"

#include "kernels/cpu/vector/simd.h"

namespace infoflow::kernels::cpu::INFOFLOW_ISA {
namespace {

constexpr int kRun = 1024;
using Run = std::array<float, kRun + kLanes>;

struct Extent {
  int rows, length;

  // Rows that follow each other in memory are one row.
  Extent merged(const Strided& at) const {
    return at.strides[1] == length * at.strides[0] ? Extent{1, rows * length} : *this;
  }
};

template <class T>
void read_run(const T* from, const Strided& at, Extent extent, float* to) {
  const auto [rows, length] = extent.merged(at);
  const int stride = at.strides[0];
  const int row_stride = at.strides[1];
  for (int row = 0; row < rows; ++row, from += row_stride, to += length) {
    if (stride == 0 || stride == 1) {
      // Whole vectors are stored, and the next row overwrites the excess.
      for (int i = 0; i < length; i += kLanes) {
        store(to + i, stride == 0 ? splat(float(*from)) : load(from + i, length - i));
      }
    } else {
      for (int i = 0; i < length; ++i) to[i] = float(from[i * stride]);
    }
  }
}

template <class T>
void write_run(T* to, const Strided& at, Extent extent, const float* from, bool accumulate) {
  const auto [rows, length] = extent.merged(at);
  const int stride = at.strides[0];
  const int row_stride = at.strides[1];
  for (int row = 0; row < rows; ++row, to += row_stride, from += length) {
    if (stride == 1) {
      copy_row(to, from, length, accumulate);
    } else {
      for (int i = 0; i < length; ++i) to[i * stride] = T(accumulate ? from[i] + float(to[i * stride]) : from[i]);
    }
  }
}

Extent extent_from(const Elementwise& call, int index, int end) {
  const int length = call.extents[0];
  const int room = std::min(kRun, end - index);
  if (call.rank == 1 || index % length != 0 || room < length) return {1, std::min(room, length - index % length)};
  return {std::min(room / length, call.extents[1] - index / length % call.extents[1]), length};
}

}  // namespace

template <>
void run(const Elementwise& call) {
  const int count = call.count();
  for_each_part(count, count_parts(count, kElementsPerThread), [&](int /*part*/, int begin, int end) {
    alignas(64) Run a{};
    alignas(64) Run b{};
    alignas(64) Run result;
    for (int index = begin; index < end;) {
      const Extent extent = extent_from(call, index, end);
      const int size = extent.rows * extent.length;
      const Elementwise::Offsets at = call.locate(index);
      if (call.a) {
        with_float_type(call.a.dtype, [&]<class T>() { read_run(call.a.as<T>() + at.a, call.a_at, extent, a.data()); });
      }
      if (call.b) {
        with_float_type(call.b.dtype, [&]<class T>() { read_run(call.b.as<T>() + at.b, call.b_at, extent, b.data()); });
      }
      with_function(call.function, call.alpha, call.beta, [&](auto function) {
        for (int i = 0; i < size; ++i) result[i] = function(a[i], b[i]);
      });
      with_float_type(call.out.dtype, [&]<class T>() {
        write_run(call.out.as<T>() + at.out, call.out_at, extent, result.data(), call.out.accumulate);
      });
      index += size;
    }
  });
}

}  // namespace infoflow::kernels::cpu::INFOFLOW_ISA
