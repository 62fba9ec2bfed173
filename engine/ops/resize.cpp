#include "engine/ops/support.h"
#include "kernels/sample.h"

namespace infoflow {
namespace {

kernels::Resize resize_to(const Tensor& map, const Grid& grid) {
  ops::require_floats("resizing", {map});
  count_elements({grid.height, grid.width});
  return {map.map_shape(), grid.height, grid.width, grid.align_corners};
}

}  // namespace

Tensor upsample_bilinear(const Tensor& x, const Grid& grid) {
  const kernels::Resize resize = resize_to(x, grid);
  Tensor y = ops::empty_like(x, ops::shape_of(resize.out));
  launch(x.device(), kernels::UpsampleForward{resize, x.in(), y.out()});
  trace_op(
      {.name = "upsample_bilinear", .inputs = {x}, .outputs = {y}, .numbers = {{"align_corners", grid.align_corners}}});
  record_backward(y, {x}, [=](const Tensor& dy) {
    launch(x.device(), kernels::UpsampleBackward{resize, dy.in(), gradient_sink(x)});
  });
  return y;
}

Tensor sample_features(const Tensor& map, const Grid& grid, const Tensor& positions) {
  const kernels::Resize resize = resize_to(map, grid);
  require(positions.dtype() == DType::i32 && positions.device().backend == map.device().backend &&
              positions.extent(0) == resize.in.images,
          "sample_features needs i32 positions for each of the {} images, on their device", resize.in.images);
  Shape shape = positions.shape();
  shape.push_back(resize.in.channels);
  Tensor features = ops::empty_like(map, shape);
  launch(map.device(), kernels::SampleForward{
                           .resize = resize, .map = map.in(), .positions = positions.in(), .features = features.out()});
  record_backward(features, {map}, [=](const Tensor& dfeatures) {
    launch(map.device(),
           kernels::SampleBackward{
               .resize = resize, .dfeatures = dfeatures.in(), .positions = positions.in(), .dmap = gradient_sink(map)});
  });
  return features;
}

}  // namespace infoflow
