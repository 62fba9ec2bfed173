#include "kernels/cuda/common.cuh"
#include "kernels/gelu.h"

namespace infoflow::kernels::cuda {
namespace {

template <class T, int kWidth>
__global__ void __launch_bounds__(kThreads) gelu_forward(const __grid_constant__ GeluForward call) {
  if (global_index() >= call.x.count / kWidth) return;
  const int index = global_index() * kWidth;
  Floats<kWidth> values = load<kWidth>(call.x.as<T>() + index);
#pragma unroll
  for (float& value : values) value = exact_gelu(value);
  store(call.y.as<T>() + index, values);
}

template <class T, int kWidth>
__global__ void __launch_bounds__(kThreads) gelu_backward(const __grid_constant__ GeluBackward call) {
  if (global_index() >= call.x.count / kWidth) return;
  const int index = global_index() * kWidth;
  const Floats<kWidth> x = load<kWidth>(call.x.as<T>() + index);
  Floats<kWidth> gradients = load<kWidth>(call.dy.as<T>() + index);
#pragma unroll
  for (int i = 0; i < kWidth; ++i) gradients[i] *= exact_gelu_slope(x[i]);
  store(call.dx.as<T>() + index, gradients, call.dx.accumulate);
}

}  // namespace

template <>
void run(const GeluForward& call) {
  with_pack(call.x.dtype, call.x.count, [&]<class T, int kWidth>() {
    launch(gelu_forward<T, kWidth>, ceil_div(call.x.count / kWidth, kThreads), kThreads, 0, call);
  });
}

template <>
void run(const GeluBackward& call) {
  with_pack(call.x.dtype, call.x.count, [&]<class T, int kWidth>() {
    launch(gelu_backward<T, kWidth>, ceil_div(call.x.count / kWidth, kThreads), kThreads, 0, call);
  });
}

}  // namespace infoflow::kernels::cuda
