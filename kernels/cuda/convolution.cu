// Sends each convolution to our kernels or to cuDNN.
#include "kernels/cuda/channel_sums.cuh"
#include "kernels/cuda/libraries.h"
#include "kernels/cuda/own_convolutions.h"
#include "kernels/reduce.h"

namespace infoflow::kernels::cuda {
namespace {

// Null if the call is cuDNN's.
template <class Call>
const OwnKernel<Call>* first_to_take(const Call& call, std::initializer_list<const OwnKernel<Call>*> kernels) {
  const auto found =
      std::find_if(kernels.begin(), kernels.end(), [&](const auto* kernel) { return kernel->parts(call) > 0; });
  return found == kernels.end() ? nullptr : *found;
}
const auto* own_kernel(const ConvForward& call) { return first_to_take(call, {&kThinForward, &kHaloForward}); }
const auto* own_kernel(const ConvBackwardData& call) { return first_to_take(call, {&kHaloBackwardData}); }
const auto* own_kernel(const ConvBackwardWeight& call) {
  return first_to_take(call, {&kThinBackwardWeight, &kHaloBackwardWeight, &kFp32BackwardWeight});
}

CudnnCall for_cudnn(const ConvForward& call) {
  return {ConvPass::forward, call.shape,  call.x.dtype, call.x.data,
          call.weight.data,  call.y.data, false,        call.workspace.data};
}

CudnnCall for_cudnn(const ConvBackwardData& call) {
  return {ConvPass::backward_data, call.shape,   call.dy.dtype,      call.dx.data,
          call.weight.data,        call.dy.data, call.dx.accumulate, call.workspace.data};
}

CudnnCall for_cudnn(const ConvBackwardWeight& call) {
  return {ConvPass::backward_weight, call.shape,         call.x.dtype, call.x.data, call.dweight.data, call.dy.data,
          call.dweight.accumulate,   call.workspace.data};
}

ChannelMoments moments_of(const ConvForward& call) {
  return {reading(call.y), call.mean, call.variance, call.workspace};
}

// cuDNN gives a bf16 gradient for bf16 maps. It goes to the start of the workspace, and is widened from there.
int narrow_gradient_floats(const ConvBackwardWeight& call) {
  return call.x.dtype == DType::bf16 ? round_up(ceil_div(call.dweight.count, 2), 64) : 0;
}

}  // namespace

template <>
std::int64_t workspace_floats(const ConvForward& call) {
  if (const auto* own = own_kernel(call)) return own->parts(call) * 2 * call.mean.count;
  return std::max<std::int64_t>(cudnn_workspace_floats(for_cudnn(call)),
                                call.mean ? workspace_floats(moments_of(call)) : 0);
}

template <>
void run(const ConvForward& call) {
  if (const auto* own = own_kernel(call)) {
    own->launch(call);
    if (call.mean) finish_moments(moments_of(call), own->parts(call), false);
    return;
  }
  cudnn_convolve(for_cudnn(call));
  if (call.mean) run(moments_of(call));
}

template <>
std::int64_t workspace_floats(const ConvBackwardData& call) {
  return own_kernel(call) != nullptr ? 0 : cudnn_workspace_floats(for_cudnn(call));
}

template <>
void run(const ConvBackwardData& call) {
  if (const auto* own = own_kernel(call)) return own->launch(call);
  cudnn_convolve(for_cudnn(call));
}

template <>
std::int64_t workspace_floats(const ConvBackwardWeight& call) {
  if (const auto* own = own_kernel(call)) return std::int64_t{own->parts(call)} * call.dweight.count;
  return narrow_gradient_floats(call) + cudnn_workspace_floats(for_cudnn(call));
}

template <>
void run(const ConvBackwardWeight& call) {
  if (const auto* own = own_kernel(call)) {
    own->launch(call);
    return run(Sum{
        .x = reading(call.workspace), .out = call.dweight, .length = own->parts(call), .inner = call.dweight.count});
  }
  CudnnCall library_call = for_cudnn(call);
  if (call.x.dtype == DType::f32) return cudnn_convolve(library_call);
  library_call.weight = call.workspace.data;
  library_call.accumulate = false;
  library_call.workspace = call.workspace.as() + narrow_gradient_floats(call);
  cudnn_convolve(library_call);
  run(copy_call({{call.workspace.data, call.dweight.count, DType::bf16}}, call.dweight));
}

}  // namespace infoflow::kernels::cuda
