// Sends each convolution and matrix product to our kernels or to oneDNN.
#include "kernels/cpu/conv_norm.h"
#include "kernels/cpu/onednn.h"
#include "kernels/cpu/vector/own_convolutions.h"

namespace infoflow::kernels::cpu::INFOFLOW_ISA {
namespace {

bool is_direct(const ConvShape& shape, DType dtype) { return direct::handles(shape) && !onednn::is_wider(dtype); }

DType type_of(const ConvBackwardData& call) { return call.dy.dtype; }
DType type_of(const auto& call) { return call.x.dtype; }

template <class Call>
concept HasThinForm = requires(Call call) { thin::workspace_floats(call); };

template <class Call>
std::int64_t convolution_floats(const Call& call) {
  if constexpr (HasThinForm<Call>) {
    if (thin::handles(call.shape)) return thin::workspace_floats(call);
  }
  if (winograd::handles(call.shape, type_of(call))) return winograd::workspace_floats(call);
  return is_direct(call.shape, type_of(call)) ? direct::workspace_floats(call) : onednn::workspace_floats(call);
}

// False if the call is oneDNN's. Only a forward call has an ending.
template <class Call, class... Endings>
bool run_own(const Call& call, const Endings&... ending) {
  if constexpr (HasThinForm<Call>) {
    if (thin::handles(call.shape)) {
      thin::run(call, ending...);
      return true;
    }
  }
  if (winograd::handles(call.shape, type_of(call))) {
    winograd::run(call, ending...);
    return true;
  }
  if (!is_direct(call.shape, type_of(call))) return false;
  direct::run(call, ending...);
  return true;
}

void note_run(const ConvForward& call) {
  if (call.has_run) *call.has_run.as<int>() = 1;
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
  if (!run_own(call, Ending{.y = call.y})) onednn::run(call);
  note_run(call);
  if (call.mean) run(moments_of(call));
}

template <>
void run(const ConvNormForward& call) {
  const ConvForward& conv = call.conv;
  if (!run_own(conv, Ending{.y = conv.y, .addend = call.residual, .norm = &call.norm})) {
    onednn::run(conv);
    run(NormForward{.norm = call.norm, .x = reading(conv.y), .y = conv.y, .residual = call.residual});
  }
  note_run(conv);
}

template <>
std::int64_t workspace_floats(const ConvBackwardData& call) {
  return convolution_floats(call);
}

template <>
void run(const ConvBackwardData& call) {
  if (!run_own(call)) onednn::run(call);
}

template <>
std::int64_t workspace_floats(const ConvBackwardWeight& call) {
  return convolution_floats(call);
}

template <>
void run(const ConvBackwardWeight& call) {
  if (!run_own(call)) onednn::run(call);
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
