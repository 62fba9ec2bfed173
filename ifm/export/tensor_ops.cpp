// The elementwise, rearranging and reducing ops.
#include <algorithm>
#include <climits>

#include "ifm/export/operand.h"

namespace infoflow::onnx {
namespace {

Result elementwise(const Call& call, const char* type) {
  std::vector<Value> inputs{call.broadcast(0)};
  if (call.inputs.size() > 1) inputs.push_back(call.broadcast(1));
  return {.value = node(type, inputs), .layout = call.layout()};
}

Result affine(const Call& call) {
  const Value scaled = call.broadcast(0) * call.real("scale");
  return {.value = call.real("shift") == 0 ? scaled : scaled + call.real("shift"), .layout = call.layout()};
}

Result add_leaky_relu(const Call& call) {
  const Value sum = call.inputs[1] ? call.broadcast(0) + call.broadcast(1) : call.broadcast(0);
  return {.value = leaky_relu(sum, call.real("slope")), .layout = call.layout()};
}

// The one axis that the op works along.
int axis_of(const Call& call) {
  require_images_apart(call.op.axes[0] != 0);
  return axis_in(call.layout(), call.op.axes[0]);
}

Result permute(const Call& call) {
  require_images_apart(call.op.axes[0] == 0);
  Ints axes = call.op.axes;
  for (int& axis : axes) axis = axis_in(call.layout(), axis);
  return {.value = transpose(call.broadcast(0), axes)};
}

Result slice_along(const Call& call) {
  return {.value = slice(call.broadcast(0), axis_of(call), call.integer("begin"), call.integer("end")),
          .layout = call.layout()};
}

Result flip(const Call& call) {
  return {.value = node("Slice", {call.broadcast(0), ints({-1}), ints({INT_MIN}), ints({axis_of(call)}), ints({-1})}),
          .layout = call.layout()};
}

// A constant part, such as a class token, is repeated for each image.
Result concatenate_along(const Call& call) {
  const int axis = axis_of(call);
  const Value varying = std::ranges::find_if(call.inputs, &Operand::varies)->in(call.layout());
  const Value repeats =
      concatenate({node("Shape", {varying}, {{"end", 1}}), ints(Ints(call.shape().size() - 1, 1))}, 0);
  std::vector<Value> parts;
  for (int index = 0; index < std::ssize(call.inputs); ++index) {
    const Value part = call.broadcast(index);
    parts.push_back(call.inputs[index].varies() ? part : node("Expand", {part, repeats}));
  }
  return {.value = concatenate(parts, axis), .layout = call.layout()};
}

// Also the mean.
Result sum(const Call& call) {
  const Shape& from = call.inputs[0].shape();
  require_images_apart(!call.shape().empty() && call.shape()[0] == from[0]);
  Value total = call.broadcast(0);
  for (int axis = 1; axis < std::ssize(from); ++axis) {
    if (call.shape()[axis] != from[axis]) total = node("ReduceSum", {total, ints({axis_in(call.layout(), axis)})});
  }
  return {.value = call.integer("divisor") == 1 ? total : total / call.real("divisor"), .layout = call.layout()};
}

}  // namespace

Value leaky_relu(const Value& x, float slope) {
  if (slope == 1) return x;
  return slope == 0 ? node("Relu", {x}) : node("LeakyRelu", {x}, {{"alpha", slope}});
}

Translations tensor_ops() {
  return {{"operator+", [](const Call& call) { return elementwise(call, "Add"); }},
          {"operator-", [](const Call& call) { return elementwise(call, "Sub"); }},
          {"operator*", [](const Call& call) { return elementwise(call, "Mul"); }},
          {"operator/", [](const Call& call) { return elementwise(call, "Div"); }},
          {"cast", [](const Call& call) { return elementwise(call, "Identity"); }},  // the graph is all fp32
          {"exp", [](const Call& call) { return elementwise(call, "Exp"); }},
          {"log", [](const Call& call) { return elementwise(call, "Log"); }},
          {"sqrt", [](const Call& call) { return elementwise(call, "Sqrt"); }},
          {"sigmoid", [](const Call& call) { return elementwise(call, "Sigmoid"); }},
          {"tanh", [](const Call& call) { return elementwise(call, "Tanh"); }},
          {"softplus", [](const Call& call) { return elementwise(call, "Softplus"); }},
          {"affine", affine},
          {"add_leaky_relu", add_leaky_relu},
          {"permute", permute},
          {"slice", slice_along},
          {"flip", flip},
          {"concatenate", concatenate_along},
          {"sum", sum}};
}

}  // namespace infoflow::onnx
