// For kernels that work along the rows of [rows, channels], on views of either floating-point type.
#pragma once

#include "kernels/cuda/common.cuh"
#include "kernels/reduce.h"

namespace infoflow::kernels::cuda {

template <int kWidth>
INFOFLOW_DEVICE Floats<kWidth> load_at(const In& view, int index) {
  return view.dtype == DType::bf16 ? load<kWidth>(view.as<bf16>() + index) : load<kWidth>(view.as() + index);
}

template <std::size_t kWidth>
INFOFLOW_DEVICE void put_at(const Sink& view, int index, const std::array<float, kWidth>& values) {
  with_float_type(view.dtype, [&]<class T>() { store(view.as<T>() + index, values, view.accumulate); });
}

// Calls `body.operator()<kWidth>()` with the channels that a thread moves at once.
template <class Body>
void with_width(int channels, Body&& body) {
  with_constant<1, 4>(channels % 4 == 0 ? 4 : 1, body);
}

// A sum over the rows is cut into parts of at least this many rows.
inline constexpr int kRowsPerPart = 8 * kWarps;

inline int column_sum_parts(int rows, int channels) {
  return std::max(1, std::min(rows / kRowsPerPart, 4 * gpu().multiprocessors / ceil_div(channels, kWarp)));
}
inline std::int64_t column_sum_floats(int rows, const Sink& sums) {
  return sums ? std::int64_t{column_sum_parts(rows, sums.count)} * sums.count : 0;
}

// A block is kWarp neighbouring channels by kWarps rows. Its y index is the part.
template <class Term>
__global__ void __launch_bounds__(kThreads)
    sum_parts_of_columns(const __grid_constant__ Term term, int rows, int channels, Out partials) {
  const int channel = block_x() * kWarp + lane_index();
  float total = 0.0F;
  if (channel < channels) {
#pragma unroll 4
    for (int row = block_y() * kWarps + warp_index(); row < rows; row += kWarps * static_cast<int>(gridDim.y)) {
      total += term(row, row * channels + channel);
    }
  }
  auto* totals = shared_memory<float>();
  totals[thread_index()] = total;
  __syncthreads();
  if (warp_index() > 0 || channel >= channels) return;
  for (int warp = 1; warp < kWarps; ++warp) total += totals[warp * kWarp + lane_index()];
  partials.as()[block_y() * channels + channel] = total;
}

// sums[channel] = the sum over the rows of term(row, index of the element).
template <class Term>
void sum_columns(int rows, const Sink& sums, const Out& workspace, const Term& term) {
  const int channels = sums.count;
  const int parts = column_sum_parts(rows, channels);
  launch(sum_parts_of_columns<Term>, dim3(ceil_div(channels, kWarp), parts), kThreads, kThreads * sizeof(float), term,
         rows, channels, workspace);
  run(Sum{.x = reading(workspace), .out = sums, .length = parts, .inner = channels});
}

}  // namespace infoflow::kernels::cuda
