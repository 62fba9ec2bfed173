#include "engine/borrowed.h"

#include "engine/allocator.h"
#include "engine/ops/support.h"

namespace infoflow {
namespace {

kernels::Resize resize_for(const StridedMap& map, const Grid& grid, const Tensor& positions) {
  ops::require_floats("sampling", {map.elements});
  count_elements(ops::shape_of(map.shape));
  count_elements({grid.height, grid.width});
  require(positions.dtype() == DType::i32 && positions.device().backend == map.elements.device().backend &&
              positions.extent(0) == map.shape.images,
          "sampling needs i32 positions for each of the {} images, on their device", map.shape.images);
  return {map.shape, grid.height, grid.width, grid.align_corners};
}

Shape features_shape(const StridedMap& map, const Tensor& positions) {
  Shape shape = positions.shape();
  shape.push_back(map.shape.channels);
  return shape;
}

}  // namespace

Tensor borrow(void* data, const Shape& shape, DType dtype, Device device) {
  const WithAllocator lender([data](std::size_t /*bytes*/) { return Storage{.data = static_cast<std::byte*>(data)}; });
  return Tensor::persistent(shape, dtype, device);
}

Tensor sample_strided(const StridedMap& map, const Grid& grid, const Tensor& positions, DType dtype) {
  const kernels::Resize resize = resize_for(map, grid, positions);
  Tensor features = Tensor::empty(features_shape(map, positions), dtype, positions.device());
  launch(positions.device(), kernels::StridedSampleForward{.resize = resize,
                                                           .strides = map.strides,
                                                           .map = map.elements.in(),
                                                           .positions = positions.in(),
                                                           .features = features.out()});
  return features;
}

void spread_gradient(const std::vector<SampledGradient>& parts, const Tensor& scale, const StridedMap& dmap) {
  require(!parts.empty(), "there is no gradient to spread");
  require(dmap.elements.count() == count_elements(ops::shape_of(dmap.shape)), "a map's gradient cannot have gaps");
  require(scale.dtype() == DType::f32 && scale.count() == 1, "a gradient's scale must be one fp32 number");
  for (const SampledGradient& part : parts) {
    const kernels::Resize resize = resize_for(dmap, part.grid, part.positions);
    ops::require_floats("sampling", {dmap.elements, part.dfeatures, scale});
    require(part.dfeatures.shape() == features_shape(dmap, part.positions),
            "features of {} were not sampled from this map", to_string(part.dfeatures.shape()));
    const bool follows_another = &part != &parts.front();
    launch(scale.device(), kernels::StridedSampleBackward{.resize = resize,
                                                          .strides = dmap.strides,
                                                          .dfeatures = part.dfeatures.in(),
                                                          .positions = part.positions.in(),
                                                          .scale = scale.in(),
                                                          .dmap = {dmap.elements.out(), follows_another}});
  }
}

}  // namespace infoflow
