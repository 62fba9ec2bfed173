// Another library's arrays, used where they lie.
#pragma once

#include "engine/ops.h"
#include "kernels/strided_sample.h"

namespace infoflow {

// A tensor over memory that the caller keeps alive. Ops need it to be aligned to 16 bytes.
Tensor borrow(void* data, const Shape& shape, DType dtype, Device device);

// A map with any strides, such as NCHW or a slice.
struct StridedMap {
  Tensor elements;  // from its first to its last
  MapShape shape;
  kernels::MapStrides strides;
};

// As for a Tensor, but in `dtype` and with no backward pass.
Tensor sample_strided(const StridedMap& map, const Grid& grid, const Tensor& positions, DType dtype);

// The gradient of some features that were sampled from a map. It is far smaller than the map's.
struct SampledGradient {
  Grid grid;
  Tensor positions, dfeatures;
};
// Fills a map, whose images lie one after another without gaps, with the parts' sum times the fp32 scalar `scale`.
void spread_gradient(const std::vector<SampledGradient>& parts, const Tensor& scale, const StridedMap& dmap);

}  // namespace infoflow
