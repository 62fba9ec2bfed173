#include "engine/ops/support.h"

#include <algorithm>
#include <utility>

#include "kernels/reduce.h"

namespace infoflow::ops {

Layout Layout::dense(const Shape& shape) { return broadcast(shape, shape); }

Layout Layout::broadcast(const Shape& from, const Shape& to) {
  Layout layout{std::vector<int>(to.size())};
  int stride = 1;
  for (std::size_t back = 1; back <= from.size(); ++back) {
    const int extent = from[from.size() - back];
    if (extent > 1) layout.strides[to.size() - back] = stride;
    stride *= extent;
  }
  return layout;
}

void launch_elementwise(Device device, const Formula& formula, const Shape& shape, const Operand<kernels::Sink>& out,
                        const Operand<kernels::In>& a, const Operand<kernels::In>& b) {
  kernels::Elementwise call{.function = formula.function,
                            .alpha = formula.alpha,
                            .beta = formula.beta,
                            .a = a.view,
                            .b = b.view,
                            .out = out.view,
                            .rank = 0};
  const std::array operands{std::pair(&a.layout, &call.a_at), std::pair(&b.layout, &call.b_at),
                            std::pair(&out.layout, &call.out_at)};
  const auto stride = [](const Layout* layout, int axis) {
    return layout->strides.empty() ? 0 : layout->strides[axis];
  };
  // Neighbouring axes merge where every operand allows, which gives the kernels long rows.
  for (int axis = static_cast<int>(shape.size()) - 1; axis >= 0; --axis) {
    if (shape[axis] == 1) continue;
    const int last = call.rank - 1;
    if (last >= 0 && std::ranges::all_of(operands, [&](const auto& operand) {
          return stride(operand.first, axis) == std::int64_t{operand.second->strides[last]} * call.extents[last];
        })) {
      call.extents[last] *= shape[axis];
      continue;
    }
    require(call.rank < kernels::kMaxRank, "an elementwise op on {} has more than {} independent axes",
            to_string(shape), kernels::kMaxRank);
    for (const auto& [layout, at] : operands) at->strides[call.rank] = stride(layout, axis);
    call.extents[call.rank++] = shape[axis];
  }
  if (call.rank == 0) call.extents[call.rank++] = 1;
  for (const auto& [layout, at] : operands) at->offset = layout->offset;
  launch(device, call);
}

void apply_into(const kernels::Sink& out, const Shape& shape, const Formula& formula, const Tensor& a,
                const Tensor& b) {
  launch_elementwise(a.device(), formula, shape, {out, Layout::dense(shape)},
                     {a.in(), Layout::broadcast(a.shape(), shape)}, {b.in(), Layout::broadcast(b.shape(), shape)});
}

void fill(Device device, const kernels::Out& out, float value) {
  launch_elementwise(device, {.function = Function::affine, .alpha = 0.0F, .beta = value}, {out.count},
                     {overwriting(out), Layout::dense({out.count})}, {});
}

void sum_into(const kernels::Sink& out, const Shape& shape, const Tensor& x, float scale) {
  if (x.count() == out.count) return apply_into(out, x.shape(), {Function::affine, scale}, x);
  Shape target(x.rank() - shape.size(), 1);
  target.insert(target.end(), shape.begin(), shape.end());
  // One launch sums one run of neighbouring axes.
  Shape remaining = x.shape();
  kernels::Sum call{.x = x.in()};
  int axis = 0;
  for (; remaining[axis] == target[axis]; ++axis) call.outer *= remaining[axis];
  for (; axis < x.rank() && target[axis] == 1; ++axis) call.length *= std::exchange(remaining[axis], 1);
  call.inner = x.count() / (call.outer * call.length);
  const Tensor partial = remaining == target ? Tensor() : empty_floats(x, remaining);
  call.out = partial ? overwriting(partial.out()) : out;
  call.scale = scale;
  launch(x.device(), call);
  if (partial) sum_into(out, shape, partial);
}

Tensor weight_as(const Tensor& weight, DType dtype) {
  if (dtype == DType::bf16 && weight.node() && weight.node()->bf16_copy) {
    return weight.node()->bf16_copy.reshape(weight.shape());
  }
  return cast(weight.detach(), dtype);
}

void require_floats(const char* op, const std::vector<Tensor>& tensors) {
  require(static_cast<bool>(tensors.front()), "{} was given an undefined tensor", op);
  for (const Tensor& tensor : tensors) {
    if (!tensor) continue;
    require(tensor.dtype() == DType::f32 || tensor.dtype() == DType::bf16, "{} needs fp32 or bf16 tensors", op);
    require(tensor.device().backend == tensors.front().device().backend, "{} was given tensors on different devices",
            op);
  }
}

void require_weight(const char* op, const Tensor& weight, const Shape& shape) {
  require(weight && weight.dtype() == DType::f32 && weight.shape() == shape,
          "{} needs an fp32 parameter of shape {}, not {}", op, to_string(shape), to_string(weight.shape()));
}

}  // namespace infoflow::ops
