// For kernels that work along the rows of [rows, channels], on views of either floating-point type.
#pragma once

#include "kernels/cpu/vector/simd.h"

namespace infoflow::kernels::cpu::INFOFLOW_ISA {

INFOFLOW_INLINE Vec load_at(const In& view, int index, int lanes) {
  return view.dtype == DType::bf16 ? load(view.as<bf16>() + index, lanes) : load(view.as() + index, lanes);
}

INFOFLOW_INLINE void put_at(const Sink& view, int index, Vec value, int lanes) {
  if (view.dtype == DType::bf16) {
    put(view.as<bf16>() + index, value, lanes, view.accumulate);
  } else {
    put(view.as() + index, value, lanes, view.accumulate);
  }
}

INFOFLOW_INLINE int row_parts(int rows, int channels) { return count_parts(rows, kElementsPerThread / channels); }

// Calls body(row). Each thread has its own copy of `body`, so the compiler knows that no store changes what it holds.
template <class Body>
void for_each_row(int rows, int channels, const Body& body) {
  for_each_part(rows, row_parts(rows, channels), [&](int /*part*/, int begin, int end) {
    const Body local = body;
    for (int row = begin; row < end; ++row) local(row);
  });
}

INFOFLOW_INLINE std::int64_t column_sum_floats(int rows, const Sink& sums) {
  return sums ? std::int64_t{row_parts(rows, sums.count)} * sums.count : 0;
}

// sums[channel] = the sum over the rows of term(row, channel, lanes).
template <class Term>
void sum_columns(int rows, const Sink& sums, const Out& workspace, const Term& term) {
  const int channels = sums.count;
  const int parts = row_parts(rows, channels);
  for_each_part(rows, parts, [&](int part, int begin, int end) {
    float* own = workspace.as() + part * channels;
    for (int row = begin; row < end; ++row) {
      for_each_vector(channels, [&](int at, int lanes) INFOFLOW_INLINE_LAMBDA {
        put(own + at, term(row, at, lanes), lanes, row > begin);
      });
    }
  });
  for (int part = 0; part < parts; ++part) {
    copy_row(sums.as(), workspace.as() + part * channels, channels, sums.accumulate || part > 0);
  }
}

}  // namespace infoflow::kernels::cpu::INFOFLOW_ISA
