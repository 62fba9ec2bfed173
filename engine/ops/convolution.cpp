// The ops that slide a window over a map.
#include "engine/ops/support.h"
#include "kernels/pool.h"

namespace infoflow {
namespace {

using namespace ops;

void require_fit(const char* op, const Window& window, const MapShape& in) {
  require(window.height > 0 && window.width > 0 && window.stride > 0 && window.padding >= 0 &&
              window.height <= in.height + 2 * window.padding && window.width <= in.width + 2 * window.padding,
          "{}: a {}x{} window with stride {} and padding {} does not fit a {}x{} map", op, window.height, window.width,
          window.stride, window.padding, in.height, in.width);
}

Tensor pool(const Tensor& x, const Window& window, bool maximum) {
  require_floats("pooling", {x});
  const kernels::PoolShape shape{x.map_shape(), window, maximum};
  require_fit("pooling", window, shape.in);
  require(2 * window.padding <= std::min(window.height, window.width),
          "pooling: the padding is more than half the window");
  Tensor y = empty_like(x, shape_of(shape.out()));
  const Tensor winners = maximum && needs_backward({x}) ? Tensor::empty(y.shape(), DType::i32, x.device()) : Tensor();
  launch(x.device(), kernels::PoolForward{.shape = shape, .x = x.in(), .y = y.out(), .winners = winners.out()});
  trace_op({.name = maximum ? "max_pool2d" : "average_pool2d",
            .inputs = {x},
            .outputs = {y},
            .numbers = {{"height", window.height},
                        {"width", window.width},
                        {"stride", window.stride},
                        {"padding", window.padding}}});
  record_backward(y, {x}, [=](const Tensor& dy) {
    launch(x.device(),
           kernels::PoolBackward{.shape = shape, .dy = dy.in(), .winners = winners.in(), .dx = gradient_sink(x)});
  });
  return y;
}

}  // namespace

Tensor conv2d(const Tensor& x, const Tensor& weight, const ConvOptions& options) {
  require_floats("conv2d", {x, weight});
  const Device device = x.device();
  const kernels::ConvShape shape{.in = x.map_shape(),
                                 .filters = weight.extent(0),
                                 .window = {.height = weight.extent(1),
                                            .width = weight.extent(2),
                                            .stride = options.stride,
                                            .padding = options.padding},
                                 .tf32 = device.tf32};
  require_weight("conv2d", weight, {shape.filters, shape.window.height, shape.window.width, shape.in.channels});
  require_fit("conv2d", shape.window, shape.in);
  const Tensor cast_weight = weight_as(weight, x.dtype());
  Tensor y = empty_like(x, shape_of(shape.out()));
  Moments moments;
  if (options.moments != nullptr) {
    moments = {.mean = empty_floats(x, {shape.filters}), .variance = empty_floats(x, {shape.filters})};
    *options.moments = moments;
  }
  kernels::ConvForward call{.shape = shape,
                            .x = x.in(),
                            .weight = cast_weight.in(),
                            .y = y.out(),
                            .mean = moments.mean.out(),
                            .variance = moments.variance.out()};
  if (weight.is_frozen() && !moments.mean && !device.is_cuda() && Recording::current() != nullptr) {
    // The recording keeps these two.
    call.workspace = Tensor::persistent({1 + workspace_size(device, call)}, DType::f32, device).out();
    call.has_run = Tensor::zeros({}, DType::i32, device).out();
  }
  launch(device, call);
  trace_op({.name = "conv2d",
            .inputs = {x, weight},
            .outputs = {y},
            .numbers = {{"stride", options.stride}, {"padding", options.padding}}});

  record_backward(y, {x, weight}, [=](const Tensor& dy) {
    if (x.requires_gradient()) {
      launch(device, kernels::ConvBackwardData{
                         .shape = shape, .dy = dy.in(), .weight = cast_weight.in(), .dx = gradient_sink(x)});
    }
    if (weight.requires_gradient()) {
      launch(device,
             kernels::ConvBackwardWeight{.shape = shape, .x = x.in(), .dy = dy.in(), .dweight = gradient_sink(weight)});
    }
  });
  return y;
}

Tensor max_pool2d(const Tensor& x, const Window& window) { return pool(x, window, true); }
Tensor average_pool2d(const Tensor& x, const Window& window) { return pool(x, window, false); }

}  // namespace infoflow
