#include "kernels/reduce.h"

#include "engine/ops/support.h"

namespace infoflow {
namespace {

using namespace ops;

Tensor scaled_sum(const Tensor& x, const Shape& shape, int divisor) {
  require_floats("sum", {x});
  const float scale = 1.0F / static_cast<float>(divisor);
  Tensor y = empty_floats(x, shape);
  sum_into(overwriting(y.out()), shape, x, scale);
  trace_op({.name = "sum", .inputs = {x}, .outputs = {y}, .numbers = {{"divisor", divisor}}});
  record_backward(y, {x}, [x, scale](const Tensor& dy) {
    apply_into(gradient_sink(x), x.shape(), {Function::affine, scale}, dy);
  });
  return y;
}

Shape collapsed(const Tensor& x, int axis) {
  Shape shape = x.shape();
  shape[x.resolve_axis(axis)] = 1;
  return shape;
}

}  // namespace

Tensor sum(const Tensor& x) { return scaled_sum(x, {}, 1); }
Tensor sum(const Tensor& x, int axis) { return scaled_sum(x, collapsed(x, axis), 1); }
Tensor mean(const Tensor& x) { return scaled_sum(x, {}, x.count()); }
Tensor mean(const Tensor& x, int axis) { return scaled_sum(x, collapsed(x, axis), x.extent(axis)); }

Tensor global_average_pool(const Tensor& x) {
  const MapShape map = x.map_shape();
  const Tensor means = mean(x.reshape({map.images, map.area(), map.channels}), 1);
  Tensor y = cast(means, x.dtype()).reshape({map.images, map.channels});
  trace_op({.name = "global_average_pool", .inputs = {x}, .outputs = {y}});
  return y;
}

Tensor argmax(const Tensor& x) {
  require_floats("argmax", {x});
  Tensor y = Tensor::empty({x.shape().begin(), x.shape().begin() + x.resolve_axis(-1)}, DType::i32, x.device());
  launch(x.device(), kernels::Argmax{x.in(), y.out()});
  return y;
}

}  // namespace infoflow
