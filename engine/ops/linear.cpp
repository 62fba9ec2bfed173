#include "engine/ops/support.h"
#include "kernels/gemm.h"

namespace infoflow {

Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  using kernels::Gemm;
  ops::require_floats("linear", {x, weight, bias});
  const int inputs = x.extent(-1);
  const int outputs = weight.extent(0);
  const int rows = x.count() / inputs;
  ops::require_weight("linear", weight, {outputs, inputs});
  if (bias) ops::require_weight("linear", bias, {outputs});
  const Device device = x.device();
  const Tensor cast_weight = ops::weight_as(weight, x.dtype());
  Shape shape = x.shape();
  shape.back() = outputs;
  Tensor y = ops::empty_like(x, shape);
  launch(device, Gemm{.a = x.in(),
                      .b = cast_weight.in(),
                      .bias = bias.in(),
                      .out = overwriting(y.out()),
                      .m = rows,
                      .n = outputs,
                      .k = inputs,
                      .b_transposed = true,
                      .tf32 = device.tf32});
  trace_op({.name = "linear", .inputs = {x, weight, bias}, .outputs = {y}});

  record_backward(y, {x, weight, bias}, [=](const Tensor& dy) {
    if (x.requires_gradient()) {
      launch(device, Gemm{.a = dy.in(),
                          .b = cast_weight.in(),
                          .out = gradient_sink(x),
                          .m = rows,
                          .n = inputs,
                          .k = outputs,
                          .tf32 = device.tf32});
    }
    if (weight.requires_gradient()) {
      launch(device, Gemm{.a = dy.in(),
                          .b = x.in(),
                          .out = gradient_sink(weight),
                          .m = outputs,
                          .n = inputs,
                          .k = rows,
                          .a_transposed = true,
                          .tf32 = device.tf32});
    }
    if (bias.requires_gradient()) ops::sum_into(gradient_sink(bias), {outputs}, dy);
  });
  return y;
}

}  // namespace infoflow
