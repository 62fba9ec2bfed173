// 2D cross-correlation of NHWC maps with [filters, height, width, channels] weights.
#pragma once

#include <array>

#include "kernels/view.h"

namespace infoflow::kernels {

// A window that slides over a zero-padded map.
struct Window {
  int height = 1, width = 1, stride = 1, padding = 0;

  INFOFLOW_HD int taps() const { return height * width; }
  INFOFLOW_HD MapShape output(const MapShape& in, int channels) const {
    return {in.images, (in.height + 2 * padding - height) / stride + 1, (in.width + 2 * padding - width) / stride + 1,
            channels};
  }
};

struct ConvShape {
  MapShape in;
  int filters = 0;
  Window window;
  bool tf32 = false;

  INFOFLOW_HD MapShape out() const { return window.output(in, filters); }
  INFOFLOW_HD int patch() const { return window.taps() * in.channels; }
  INFOFLOW_HD bool is_same_3x3() const {
    return window.height == 3 && window.width == 3 && window.stride == 1 && window.padding == 1;
  }
  INFOFLOW_HD double flops() const { return 2.0 * out().count() * patch(); }
  // What a library's plan depends on.
  std::array<int, 11> key(DType dtype) const {
    return {in.images,
            in.height,
            in.width,
            in.channels,
            filters,
            window.height,
            window.width,
            window.stride,
            window.padding,
            tf32,
            static_cast<int>(dtype)};
  }
};

struct ConvForward {
  static constexpr const char* name = "conv_forward";
  ConvShape shape;
  In x, weight;
  Out y;
  Out mean, variance;  // optional: the channel moments of y, which cost little while y is still on chip
  Out workspace;
  // Optional, for a weight that never changes: an i32 that starts at zero. The workspace is then this call's own and
  // lasts between its runs, so a CPU rearranges the weight only in the first.
  Out has_run;

  void views(auto&& visit) { visit(x, weight, y, mean, variance, workspace, has_run); }
  INFOFLOW_HD bool weight_is_prepared() const { return has_run && *has_run.as<int>() != 0; }
  double flops() const { return shape.flops(); }
};

struct ConvBackwardData {
  static constexpr const char* name = "conv_backward_data";
  ConvShape shape;
  In dy, weight;
  Sink dx;
  Out workspace;

  void views(auto&& visit) { visit(dy, weight, dx, workspace); }
  double flops() const { return shape.flops(); }
};

struct ConvBackwardWeight {
  static constexpr const char* name = "conv_backward_weight";
  ConvShape shape;
  In x, dy;
  Sink dweight;  // fp32
  Out workspace;

  void views(auto&& visit) { visit(x, dy, dweight, workspace); }
  double flops() const { return shape.flops(); }
};

}  // namespace infoflow::kernels
