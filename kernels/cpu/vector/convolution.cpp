// Sends each convolution and matrix product to our kernels or to oneDNN.
#include "kernels/batch_norm.h"
#include "kernels/cpu/onednn.h"
#include "kernels/cpu/vector/own_convolutions.h"

namespace infoflow::kernels::cpu::INFOFLOW_ISA {
namespace {

template <class Call>
concept HasThinForm = requires(Call call) { thin::run(call); };

template <class Call>
std::int64_t convolution_floats(const Call& call) {
  if constexpr (HasThinForm<Call>) {
    if (thin::handles(call)) return thin::workspace_floats(call);
  }
  return winograd::handles(call.shape) ? winograd::workspace_floats(call) : onednn::workspace_floats(call);
}

template <class Call>
void convolve(const Call& call) {
  if constexpr (HasThinForm<Call>) {
    if (thin::handles(call)) return thin::run(call);
  }
  return winograd::handles(call.shape) ? winograd::run(call) : onednn::run(call);
}

ChannelMoments moments_of(const ConvForward& call) {
  return {reading(call.y), call.mean, call.variance, call.workspace};
}

}  // namespace

template <>
std::int64_t workspace_floats(const ConvForward& call) {
  return std::max<std::int64_t>(convolution_floats(call), call.mean ? workspace_floats(moments_of(call)) : 0);
}

template <>
void run(const ConvForward& call) {
  convolve(call);
  if (call.has_run) *call.has_run.as<int>() = 1;
  if (call.mean) run(moments_of(call));
}

template <>
std::int64_t workspace_floats(const ConvBackwardData& call) {
  return convolution_floats(call);
}

template <>
void run(const ConvBackwardData& call) {
  convolve(call);
}

template <>
std::int64_t workspace_floats(const ConvBackwardWeight& call) {
  return convolution_floats(call);
}

template <>
void run(const ConvBackwardWeight& call) {
  convolve(call);
}

template <>
std::int64_t workspace_floats(const Gemm& call) {
  return onednn::workspace_floats(call);
}

template <>
void run(const Gemm& call) {
  onednn::run(call);
}

}  // namespace infoflow::kernels::cpu::INFOFLOW_ISA
