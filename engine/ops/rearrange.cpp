#include <algorithm>
#include <numeric>

#include "engine/ops/support.h"

namespace infoflow {
namespace {

using namespace ops;

// The elements of `x` that `layout` picks, each at most once.
Tensor pick(const Tensor& x, const Shape& shape, const Layout& layout) {
  require_floats("a rearranging op", {x});
  Tensor y = empty_like(x, shape);
  launch_elementwise(x.device(), {}, shape, {overwriting(y.out()), Layout::dense(shape)}, {x.in(), layout});
  record_backward(y, {x}, [x, layout](const Tensor& dy) {
    const kernels::Sink dx = gradient_sink(x);
    if (!dx.accumulate && dy.count() < x.count()) fill(x.device(), dx, 0.0F);
    launch_elementwise(x.device(), {}, dy.shape(), {dx, layout}, {dy.in(), Layout::dense(dy.shape())});
  });
  return y;
}

Layout starting_at(const Shape& shape, int axis, int index) {
  Layout layout = Layout::dense(shape);
  layout.offset = index * layout.strides[axis];
  return layout;
}

}  // namespace

Tensor permute(const Tensor& x, const std::vector<int>& axes) {
  std::vector<int> in_order(x.rank());
  std::iota(in_order.begin(), in_order.end(), 0);
  require(std::ranges::is_permutation(axes, in_order), "{} does not permute the axes of {}", to_string(axes),
          to_string(x.shape()));
  const Layout dense = Layout::dense(x.shape());
  Shape shape;
  Layout layout;
  for (const int axis : axes) {
    shape.push_back(x.extent(axis));
    layout.strides.push_back(dense.strides[axis]);
  }
  Tensor y = pick(x, shape, layout);
  trace_op({.name = "permute", .inputs = {x}, .outputs = {y}, .axes = axes});
  return y;
}

Tensor slice(const Tensor& x, int axis, int begin, int end) {
  axis = x.resolve_axis(axis);
  require(begin >= 0 && begin < end && end <= x.extent(axis), "axis {} of {} has no slice from {} to {}", axis,
          to_string(x.shape()), begin, end);
  Shape shape = x.shape();
  shape[axis] = end - begin;
  Tensor y = pick(x, shape, starting_at(x.shape(), axis, begin));
  trace_op(
      {.name = "slice", .inputs = {x}, .outputs = {y}, .numbers = {{"begin", begin}, {"end", end}}, .axes = {axis}});
  return y;
}

Tensor rotate(const Tensor& x, int axis, int count) {
  const int extent = x.extent(axis);
  const int first = (count % extent + extent) % extent;
  return first == 0 ? x : concatenate({slice(x, axis, first, extent), slice(x, axis, 0, first)}, axis);
}

Tensor flip(const Tensor& x, int axis) {
  axis = x.resolve_axis(axis);
  Layout layout = starting_at(x.shape(), axis, x.extent(axis) - 1);
  layout.strides[axis] *= -1;
  Tensor y = pick(x, x.shape(), layout);
  trace_op({.name = "flip", .inputs = {x}, .outputs = {y}, .axes = {axis}});
  return y;
}

Tensor concatenate(const std::vector<Tensor>& parts, int axis) {
  require(!parts.empty(), "there is nothing to concatenate");
  require_floats("concatenate", parts);
  axis = parts[0].resolve_axis(axis);
  Shape shape = parts[0].shape();
  std::vector<int> starts{0};
  for (const Tensor& part : parts) {
    shape[axis] = part.extent(axis);
    require(part.shape() == shape, "cannot concatenate {} and {} along axis {}", to_string(parts[0].shape()),
            to_string(part.shape()), axis);
    starts.push_back(starts.back() + part.extent(axis));
  }
  shape[axis] = starts.back();
  Tensor y = empty_like(parts[0], shape);
  for (std::size_t index = 0; index < parts.size(); ++index) {
    const Tensor& part = parts[index];
    launch_elementwise(y.device(), {}, part.shape(), {overwriting(y.out()), starting_at(shape, axis, starts[index])},
                       {part.in(), Layout::dense(part.shape())});
  }
  trace_op({.name = "concatenate", .inputs = parts, .outputs = {y}, .axes = {axis}});
  record_backward(y, parts, [parts, starts, axis](const Tensor& dy) {
    for (std::size_t index = 0; index < parts.size(); ++index) {
      const Tensor& part = parts[index];
      if (!part.requires_gradient()) continue;
      launch_elementwise(dy.device(), {}, part.shape(), {gradient_sink(part), Layout::dense(part.shape())},
                         {dy.in(), starting_at(dy.shape(), axis, starts[index])});
    }
  });
  return y;
}

}  // namespace infoflow
