// y = residual + scale * x, for x[rows, channels] and an fp32 scale[channels]. The residual stream is fp32.
#pragma once

#include "kernels/view.h"

namespace infoflow::kernels {

struct LayerScaleForward {
  static constexpr const char* name = "layer_scale_forward";
  In x, scale, residual;
  Out y;

  void views(auto&& visit) { visit(x, scale, residual, y); }
};

// The residual's gradient is dy itself.
struct LayerScaleBackward {
  static constexpr const char* name = "layer_scale_backward";
  In x, scale, dy;
  Sink dx, dscale;  // each is optional
  Out workspace;

  void views(auto&& visit) { visit(x, scale, dy, dx, dscale, workspace); }
  INFOFLOW_HD int channels() const { return scale.count; }
  INFOFLOW_HD int rows() const { return x.count / channels(); }
};

}  // namespace infoflow::kernels
