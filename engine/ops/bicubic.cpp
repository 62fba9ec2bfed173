#include "kernels/bicubic.h"

#include "engine/ops/support.h"
#include "engine/transformer_ops.h"

namespace infoflow {

Tensor resize_bicubic(const Tensor& x, int height, int width) {
  using kernels::Bicubic;
  require(x && x.dtype() == DType::f32, "resize_bicubic needs an fp32 map");
  const MapShape original = x.map_shape();
  const MapShape resized{.images = original.images, .height = height, .width = width, .channels = original.channels};
  Tensor y = ops::empty_like(x, ops::shape_of(resized));
  launch(x.device(), Bicubic{.from_shape = original, .to_shape = resized, .from = x.in(), .to = overwriting(y.out())});
  trace_op({.name = "resize_bicubic", .inputs = {x}, .outputs = {y}});
  record_backward(y, {x}, [=](const Tensor& dy) {
    launch(x.device(),
           Bicubic{
               .from_shape = resized, .to_shape = original, .backward = true, .from = dy.in(), .to = gradient_sink(x)});
  });
  return y;
}

}  // namespace infoflow
