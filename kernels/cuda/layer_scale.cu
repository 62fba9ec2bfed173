#include "kernels/cuda/rows.cuh"
#include "kernels/elementwise.h"
#include "kernels/layer_scale.h"

namespace infoflow::kernels::cuda {
namespace {

template <int kWidth>
__global__ void __launch_bounds__(kThreads)
    layer_scale_forward(const __grid_constant__ LayerScaleForward call, Divisor channels) {
  if (global_index() >= call.x.count / kWidth) return;
  const int index = global_index() * kWidth;
  const Floats<kWidth> x = load_at<kWidth>(call.x, index);
  const Floats<kWidth> scale = load<kWidth>(call.scale.as() + channels.split(index).remainder);
  Floats<kWidth> y = load<kWidth>(call.residual.as() + index);
#pragma unroll
  for (int i = 0; i < kWidth; ++i) y[i] += scale[i] * x[i];
  store(call.y.as() + index, y);
}

struct ScaleGradient {
  In x, dy;

  void views(auto&& visit) { visit(x, dy); }
  INFOFLOW_DEVICE float operator()(int /*row*/, int index) const { return dy.as()[index] * x.load(index); }
};

}  // namespace

template <>
void run(const LayerScaleForward& call) {
  with_width(call.scale.count, [&]<int kWidth>() {
    launch(layer_scale_forward<kWidth>, ceil_div(call.x.count / kWidth, kThreads), kThreads, 0, call,
           Divisor(call.scale.count));
  });
}

template <>
std::int64_t workspace_floats(const LayerScaleBackward& call) {
  return column_sum_floats(call.rows(), call.dscale);
}

template <>
void run(const LayerScaleBackward& call) {
  if (call.dx) {
    const Strided dense{.strides = {1, call.channels()}};
    run(Elementwise{.function = Function::multiply,
                    .a = call.dy,
                    .b = call.scale,
                    .out = call.dx,
                    .rank = 2,
                    .extents = {call.channels(), call.rows()},
                    .a_at = dense,
                    .b_at = {.strides = {1, 0}},
                    .out_at = dense});
  }
  if (call.dscale) sum_columns(call.rows(), call.dscale, call.workspace, ScaleGradient{.x = call.x, .dy = call.dy});
}

}  // namespace infoflow::kernels::cuda
