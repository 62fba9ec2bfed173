// Sends each convolution to our kernels or to cuDNN.
#include "kernels/batch_norm.h"
#include "kernels/cuda/common.cuh"
#include "kernels/cuda/direct_conv.h"
#include "kernels/cuda/libraries.h"
#include "kernels/elementwise.h"

namespace infoflow::kernels::cuda {
namespace {

CudnnCall for_cudnn(const ConvForward& call) {
  return {ConvPass::forward, call.shape, call.x.dtype, call.x.data, call.weight.data, call.y.data, false, call.workspace.data};
}

CudnnCall for_cudnn(const ConvBackwardData& call) {
  return {ConvPass::backward_data, call.shape, call.dy.dtype, call.dx.data, call.weight.data, call.dy.data, call.dx.accumulate, call.workspace.data};
}

CudnnCall for_cudnn(const ConvBackwardWeight& call) {
  return {ConvPass::backward_weight, call.shape, call.x.dtype, call.x.data, call.dweight.data, call.dy.data, call.dweight.accumulate, call.workspace.data};
}

ChannelMoments moments_of(const ConvForward& call) { return {reading(call.y), call.mean, call.variance, call.workspace}; }

// cuDNN gives a bf16 gradient for bf16 maps. It goes to the start of the workspace, and is widened from there.
int narrow_gradient_floats(const ConvBackwardWeight& call) {
  return call.x.dtype == DType::bf16 ? round_up(ceil_div(call.dweight.count, 2), 64) : 0;
}

}  // namespace

template <>
int workspace_floats(const ConvForward& call) {
  if (direct::handles(call)) return direct::workspace_floats(call);
  return std::max(cudnn_workspace_floats(for_cudnn(call)), call.mean ? workspace_floats(moments_of(call)) : 0);
}

template <>
void run(const ConvForward& call) {
  if (direct::handles(call)) return direct::run(call);
  cudnn_convolve(for_cudnn(call));
  if (call.mean) run(moments_of(call));
}

template <>
int workspace_floats(const ConvBackwardData& call) {
  return direct::handles(call) ? 0 : cudnn_workspace_floats(for_cudnn(call));
}

template <>
void run(const ConvBackwardData& call) {
  if (direct::handles(call)) return direct::run(call);
  cudnn_convolve(for_cudnn(call));
}

template <>
int workspace_floats(const ConvBackwardWeight& call) {
  if (direct::handles(call)) return direct::workspace_floats(call);
  return narrow_gradient_floats(call) + cudnn_workspace_floats(for_cudnn(call));
}

template <>
void run(const ConvBackwardWeight& call) {
  if (direct::handles(call)) return direct::run(call);
  CudnnCall library_call = for_cudnn(call);
  if (call.x.dtype == DType::f32) return cudnn_convolve(library_call);
  library_call.weight = call.workspace.data;
  library_call.accumulate = false;
  library_call.workspace = call.workspace.as() + narrow_gradient_floats(call);
  cudnn_convolve(library_call);
  run(copy_call({{call.workspace.data, call.dweight.count, DType::bf16}}, call.dweight));
}

}  // namespace infoflow::kernels::cuda
