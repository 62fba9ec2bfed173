// Bicubic resizing of fp32 NHWC maps, as PyTorch's with align_corners=False and no antialiasing.
#pragma once

#include <algorithm>
#include <cmath>

#include "kernels/view.h"

namespace infoflow::kernels {

// Keys' cubic with a = -0.75, at a distance of at most 2.
INFOFLOW_HD float cubic_weight(float distance) {
  constexpr float kA = -0.75F;
  const float d = fabsf(distance);
  return d <= 1.0F ? ((kA + 2.0F) * d - (kA + 3.0F)) * d * d + 1.0F : kA * (((d - 5.0F) * d + 8.0F) * d - 4.0F);
}

struct CubicAxis {
  int inputs, outputs;

  // Calls visit(input, weight) for the output's four taps. One that lies beyond an end reads that end.
  template <class Visit>
  INFOFLOW_HD void for_each_input(int output, Visit&& visit) const {
    // The output's centre is at (halves / (2 * outputs)) - 1, which whole numbers split exactly.
    const int halves = (2 * output + 1) * inputs + outputs;
    const int before = halves / (2 * outputs) - 1;
    const float fraction = static_cast<float>(halves % (2 * outputs)) / static_cast<float>(2 * outputs);
    for (int tap = -1; tap <= 2; ++tap) {
      visit(std::min(std::max(before + tap, 0), inputs - 1), cubic_weight(fraction - static_cast<float>(tap)));
    }
  }
  // Calls visit(output, weight) for each tap that reads the input.
  template <class Visit>
  INFOFLOW_HD void for_each_output(int input, Visit&& visit) const {
    for (int output = 0; output < outputs; ++output) {
      for_each_input(output, [&](int read, float weight) {
        if (read == input) visit(output, weight);
      });
    }
  }
};

// Both directions are gathers: each pixel of `to` is a weighted sum of pixels of `from`.
struct Bicubic {
  static constexpr const char* name = "bicubic";
  MapShape from_shape, to_shape;
  bool backward = false;  // `from` is the gradient of the resized map, and `to` that of the original
  In from;
  Sink to;

  void views(auto&& visit) { visit(from, to); }

  // Calls visit(offset in `from`, weight) for each term of that sum.
  template <class Visit>
  INFOFLOW_HD void for_each_term(int pixel, Visit&& visit) const {
    const int image = pixel / to_shape.area();
    along(from_shape.height, to_shape.height, pixel / to_shape.width % to_shape.height, [&](int y, float down) {
      along(from_shape.width, to_shape.width, pixel % to_shape.width,
            [&](int x, float across) { visit(from_shape.offset(image, y, x), down * across); });
    });
  }

 private:
  template <class Visit>
  INFOFLOW_HD void along(int from_extent, int to_extent, int index, Visit&& visit) const {
    if (backward) {
      CubicAxis{.inputs = to_extent, .outputs = from_extent}.for_each_output(index, visit);
    } else {
      CubicAxis{.inputs = from_extent, .outputs = to_extent}.for_each_input(index, visit);
    }
  }
};

}  // namespace infoflow::kernels
