// Bilinear resizing between any two sizes, with PyTorch's conventions.
#pragma once

#include <algorithm>
#include <cmath>

#include "kernels/view.h"

namespace infoflow::kernels {

// The two inputs that an output lies between, and the share of the second.
struct Taps {
  int low, high;
  float share;
};

struct IndexRange {
  int begin, end;
};

// Linear interpolation along one axis.
class Axis {
 public:
  Axis() = default;
  INFOFLOW_HD Axis(int inputs, int outputs, bool align_corners)
      : inputs_(inputs), outputs_(outputs), centre_(align_corners ? 0.0F : 0.5F) {
    const int lost = align_corners ? 1 : 0;
    scale_ = outputs > lost ? static_cast<float>(inputs - lost) / static_cast<float>(outputs - lost) : 0.0F;
  }

  // Where an output lies among the inputs.
  INFOFLOW_HD float source(int output) const {
    const float position = scale_ * (static_cast<float>(output) + centre_) - centre_;
    return std::min(std::max(position, 0.0F), static_cast<float>(inputs_ - 1));
  }
  INFOFLOW_HD Taps taps(int output) const {
    const float position = source(output);
    const int low = static_cast<int>(position);
    return {low, std::min(low + 1, inputs_ - 1), position - static_cast<float>(low)};
  }
  // The share of an input in the output that lies at `position`.
  INFOFLOW_HD static float weight(float position, int input) {
    return std::max(0.0F, 1.0F - fabsf(position - static_cast<float>(input)));
  }
  // The outputs that read any input from `first` to `last`. With it a scatter becomes a gather.
  INFOFLOW_HD IndexRange readers(int first, int last) const {
    const auto below = static_cast<float>(first - 1);
    const auto above = static_cast<float>(last + 1);
    IndexRange range{0, outputs_};
    if (scale_ > 0.0F) {
      range = {std::max(0, static_cast<int>((below + centre_) / scale_ - centre_)),
               std::min(outputs_, static_cast<int>((above + centre_) / scale_ - centre_) + 2)};
    }
    while (range.begin < range.end && source(range.begin) <= below) ++range.begin;
    while (range.begin < range.end && source(range.end - 1) >= above) --range.end;
    return range;
  }

 private:
  int inputs_ = 1, outputs_ = 1;
  float centre_ = 0.0F, scale_ = 0.0F;
};

template <class T>
INFOFLOW_HD T blend(T low, T high, float share) {
  return low * (1.0F - share) + high * share;
}

struct Resize {
  MapShape in, out;
  Axis rows, columns;

  Resize() = default;
  Resize(const MapShape& input, int height, int width, bool align_corners)
      : in(input),
        out{input.images, height, width, input.channels},
        rows(input.height, height, align_corners),
        columns(input.width, width, align_corners) {}

  INFOFLOW_HD bool is_identity() const { return in.height == out.height && in.width == out.width; }
};

struct UpsampleForward {
  static constexpr const char* name = "upsample_forward";
  Resize resize;
  In x;
  Out y;
  Out workspace;

  void views(auto&& visit) { visit(x, y, workspace); }
};

struct UpsampleBackward {
  static constexpr const char* name = "upsample_backward";
  Resize resize;
  In dy;
  Sink dx;
  Out workspace;

  void views(auto&& visit) { visit(dy, dx, workspace); }
};

}  // namespace infoflow::kernels
