// What the ops' own files share.
#pragma once

#include "engine/launch.h"
#include "engine/ops.h"
#include "engine/trace.h"
#include "kernels/elementwise.h"

namespace infoflow::ops {

using kernels::Function;

// Where the elements of some shape lie in a buffer.
struct Layout {
  std::vector<int> strides;
  int offset = 0;

  static Layout dense(const Shape& shape);
  // The elements of `from`, repeated to fill `to`.
  static Layout broadcast(const Shape& from, const Shape& to);
};

struct Formula {
  Function function = Function::affine;
  float alpha = 1.0F, beta = 0.0F;
};

template <class View>
struct Operand {
  View view;
  Layout layout;
};

void launch_elementwise(Device device, const Formula& formula, const Shape& shape, const Operand<kernels::Sink>& out,
                        const Operand<kernels::In>& a, const Operand<kernels::In>& b = {});
// A dense `out` of `shape`, from operands that broadcast to it. `b` may be undefined.
void apply_into(const kernels::Sink& out, const Shape& shape, const Formula& formula, const Tensor& a,
                const Tensor& b = {});
void fill(Device device, const kernels::Out& out, float value);

// Sums `x` over the axes along which `shape` would be broadcast to it.
void sum_into(const kernels::Sink& out, const Shape& shape, const Tensor& x, float scale = 1.0F);

// The fp32 weight in the activations' type, with no gradient.
Tensor weight_as(const Tensor& weight, DType dtype);

// Checks that the defined tensors hold floats and share a device.
void require_floats(const char* op, const std::vector<Tensor>& tensors);
void require_weight(const char* op, const Tensor& weight, const Shape& shape);

inline Shape shape_of(const MapShape& map) { return {map.images, map.height, map.width, map.channels}; }
inline Tensor empty_like(const Tensor& x, Shape shape) {
  return Tensor::empty(std::move(shape), x.dtype(), x.device());
}
inline Tensor empty_floats(const Tensor& x, Shape shape) {
  return Tensor::empty(std::move(shape), DType::f32, x.device());
}

}  // namespace infoflow::ops
