// With pixels numbered through the whole batch, tap t of pixel p reads pixel p + (t / 3 - 1) width + t % 3 - 1. So a
// run of pixels needs one longer run, its halo, loaded once for all nine taps. A tap off the map reads zeros.
#pragma once

#include "kernels/cuda/own_convolutions.h"
#include "kernels/cuda/tiles.cuh"

namespace infoflow::kernels::cuda {

inline constexpr int kTaps = 9;

struct Halo {
  Divisor width, height;
  int pixels;

  explicit Halo(const MapShape& shape) : width(shape.width), height(shape.height), pixels(shape.pixels()) {}

  INFOFLOW_HD int margin() const { return width.value() + 1; }
  INFOFLOW_HD int rows(int run) const { return run + 2 * margin(); }
  // The halo row that a tap of the run's first pixel reads.
  INFOFLOW_DEVICE int row_of(int tap) const { return tap / 3 * width.value() + tap % 3; }
  // Bit t is set if tap t of this pixel lies on its map.
  INFOFLOW_DEVICE unsigned taps_inside(int pixel) const {
    const auto [line, x] = width.split(pixel);
    const int y = height.split(line).remainder;
    const unsigned columns = (x > 0 ? 0111U : 0U) | 0222U | (x + 1 < width.value() ? 0444U : 0U);
    const unsigned lines = (y > 0 ? 0007U : 0U) | 0070U | (y + 1 < height.value() ? 0700U : 0U);
    return columns & lines & (pixel < pixels ? ~0U : 0U);
  }
};

// Starts copying `count` rows from `first` on, and kColumns columns from `column` on, of matrix[rows, columns] into
// to[count][padded_stride(kColumns)]. What lies outside the matrix reads as zero.
template <int kColumns, int kBlockThreads>
INFOFLOW_DEVICE void stage_rows(bf16* to, const bf16* matrix, int rows, int columns, int first, int count,
                                int column = 0) {
  constexpr int kChunks = kColumns / kChunk;
  constexpr int kRowsAtOnce = kBlockThreads / kChunks;
  const int own = thread_index() % kChunks * kChunk;
  const unsigned limit = column + own < columns ? rows : 0;
  to += thread_index() / kChunks * padded_stride(kColumns) + own;
  matrix += column + own;
#pragma unroll 1
  for (int row = first + thread_index() / kChunks; row < first + count;
       row += kRowsAtOnce, to += kRowsAtOnce * padded_stride(kColumns)) {
    const bool present = static_cast<unsigned>(row) < limit;
    copy_async(to, matrix + (present ? row * columns : -column - own), present);
  }
}

// Beyond these sizes the halo outweighs its run, or cuDNN's larger tiles win.
inline bool suits_halo(const ConvShape& shape, DType dtype) {
  const auto [narrower, wider] = std::minmax(shape.in.channels, shape.filters);
  return dtype == DType::bf16 && shape.is_same_3x3() && shape.in.width <= 64 && narrower % kChunk == 0 &&
         wider % kChunk == 0 && wider <= 128 && (narrower <= 32 || shape.flops() < 3e9);
}

}  // namespace infoflow::kernels::cuda
