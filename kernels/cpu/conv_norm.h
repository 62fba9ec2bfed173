// A convolution and the batch norm after it in one pass, where the norm's moments are already known. Only a CPU has it.
#pragma once

#include "kernels/batch_norm.h"
#include "kernels/convolution.h"
#include "kernels/dispatch.h"

namespace infoflow::kernels {

// conv.y = activation(norm(convolution) + residual)
struct ConvNormForward {
  static constexpr const char* name = "conv_norm_forward";
  ConvForward conv;    // with its workspace, and without moments
  Normalization norm;  // without pooling
  In residual;         // optional

  void views(auto&& visit) {
    conv.views(visit);
    norm.views(visit);
    visit(residual);
  }
  // As a launch does for a call with a workspace and a `has_run` of its own.
  void own_buffers(auto&& replace) {
    conv.has_run = conv.workspace = {};
    replace(conv.workspace, conv);
  }
  double flops() const { return conv.flops(); }
  std::size_t bytes() const { return conv.x.bytes() + conv.weight.bytes() + conv.y.bytes() + residual.bytes(); }
};

template <>
void run_on(Backend backend, const ConvNormForward& call);

}  // namespace infoflow::kernels
