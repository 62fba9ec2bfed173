#include "ifm/export/operand.h"

#include <algorithm>

#include "engine/ops.h"

namespace infoflow::onnx {
namespace {

const Ints kToPlanar{0, 3, 1, 2};
const Ints kFromPlanar{0, 2, 3, 1};

}  // namespace

int axis_in(Layout layout, int axis) { return layout == Layout::planar ? kFromPlanar[axis] : axis; }

void require_images_apart(bool are_apart) { require<Untranslatable>(are_apart, "it mixes the images of a batch"); }

Operand::Operand(const Value& value, Layout layout, Shape shape)
    : shape_(std::move(shape)), layout_(layout), values_{{layout, value}} {
  require_images_apart(!shape_.empty() && shape_[0] % kTracedImages == 0);
  if (layout == Layout::planar) {
    values_[Layout::engine] = transpose(value, kFromPlanar);
  } else if (shape_.size() == kToPlanar.size()) {
    values_[Layout::planar] = transpose(value, kToPlanar);
  }
}

Value Operand::in(Layout layout) const {
  if (varies()) return values_.at(layout);
  if (!constant_) return {};
  if (layout == Layout::engine) return onnx::constant(constant_.to_floats(), shape_);
  Shape map = shape_;
  map.insert(map.begin(), kToPlanar.size() - map.size(), 1);
  return Operand(permute(constant_.reshape(map), kToPlanar)).in(Layout::engine);
}

const Tensor& Operand::constant() const {
  require<Untranslatable>(!varies(), "its weights depend on the images");
  return constant_;
}

Operand Operand::reshaped(const Shape& shape) const {
  if (shape == shape_) return *this;
  require<Untranslatable>(count_elements(shape) == count_elements(shape_), "it reads a region of a tensor");
  require_images_apart(!shape.empty());
  Ints free = shape;
  free[0] = shape[0] == shape_[0] ? 0 : -1;
  return {reshape(in(Layout::engine), free), Layout::engine, shape};
}

Layout Call::layout() const {
  return std::ranges::count(inputs, Layout::planar, &Operand::layout) > 0 ? Layout::planar : Layout::engine;
}

Value Call::broadcast(int input, Layout wanted) const {
  const Operand& operand = inputs[input];
  const bool has_batch_axis = operand.shape().size() == shape().size() && operand.shape()[0] > 1;
  require_images_apart(has_batch_axis || !operand.varies());
  if (operand.varies() || !has_batch_axis) return operand.in(wanted);
  const std::vector<float> values = operand.constant().to_floats();
  const auto row = std::ssize(values) / operand.shape()[0];
  require<Untranslatable>(std::equal(values.begin() + row, values.end(), values.begin()),
                          "it treats the images of a batch differently");
  return Operand(infoflow::slice(operand.constant(), 0, 0, 1)).in(wanted);
}

}  // namespace infoflow::onnx
