// With pixels numbered through the whole batch, tap t of pixel p reads pixel p + (t / 3 - 1) width + t % 3 - 1. So a
// run of pixels needs one longer run, its halo, loaded once for all nine taps. A tap off the map reads a row of zeros.
#pragma once

#include <cstdlib>

#include "kernels/convolution.h"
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
    const unsigned row = (x > 0 ? 1U : 0U) | 2U | (x + 1 < width.value() ? 4U : 0U);
    return pixel < pixels ? (y > 0 ? row : 0U) | row << 3 | (y + 1 < height.value() ? row << 6 : 0U) : 0U;
  }
};

// Beyond these sizes the halo outweighs its run, or cuDNN's larger tiles win.
inline bool suits_halo(const ConvShape& shape, DType dtype) {
  if (std::getenv("X_CUDNN") && shape.in.channels > 8) return false;
  return dtype == DType::bf16 && shape.is_same_3x3() && shape.in.width <= 64 && shape.in.channels <= 128 && shape.filters <= 128;
}

}  // namespace infoflow::kernels::cuda
