// Linear layers, and the ops on maps.
#include "engine/ops.h"
#include "ifm/export/operand.h"

namespace infoflow::onnx {
namespace {

Result planar(const Value& value) { return {.value = value, .layout = Layout::planar}; }

Attributes attributes_of(const Window& window) {
  return {{"kernel_shape", Ints{window.height, window.width}},
          {"strides", Ints(2, window.stride)},
          {"pads", Ints(4, window.padding)}};
}

Window window_of(const Call& call) {
  return {.height = call.integer("height"),
          .width = call.integer("width"),
          .stride = call.integer("stride"),
          .padding = call.integer("padding")};
}

// Where it reads a flattened map, its weights are put into the planes' order, and the map stays as it is.
Result linear_layer(const Call& call) {
  const Operand& x = call.inputs[0];
  const Tensor& weight = call.inputs[1].constant();
  const Tensor& bias = call.inputs[2].constant();
  Shape map = call.unshaped.shape();
  if (call.unshaped.layout() != Layout::planar || x.shape() != Shape{map[0], count_elements(map) / map[0]}) {
    return {.value = linear(x, weight, bias)};
  }
  map[0] = weight.extent(0);
  const Operand planes(node("Flatten", {call.unshaped.in(Layout::planar)}), Layout::engine, x.shape());
  return {.value = linear(planes, permute(weight.reshape(map), {0, 3, 1, 2}).reshape(weight.shape()), bias)};
}

Result conv2d(const Call& call) {
  const Tensor& weight = call.inputs[1].constant();
  return planar(node("Conv", {call.inputs[0].in(Layout::planar), Operand(weight).in(Layout::planar)},
                     attributes_of({.height = weight.extent(1),
                                    .width = weight.extent(2),
                                    .stride = call.integer("stride"),
                                    .padding = call.integer("padding")})));
}

// In the order that runtimes fold into the convolution before it.
Result batch_norm(const Call& call) {
  std::vector<Value> inputs{call.broadcast(0, Layout::planar)};
  for (const Operand& each : std::span(call.inputs).subspan(1, 4))
    inputs.push_back(Operand(each.constant()).in(Layout::engine));
  Value y = node("BatchNormalization", inputs, {{"epsilon", call.real("epsilon")}});
  if (call.inputs[5]) y = y + call.broadcast(5, Layout::planar);  // the residual
  y = leaky_relu(y, call.real("slope"));
  return planar(
      call.integer("pool") == 0 ? y : node("MaxPool", {y}, attributes_of({.height = 2, .width = 2, .stride = 2})));
}

Result max_pool2d(const Call& call) {
  return planar(node("MaxPool", {call.inputs[0].in(Layout::planar)}, attributes_of(window_of(call))));
}

Result average_pool2d(const Call& call) {
  Attributes attributes = attributes_of(window_of(call));
  attributes.emplace_back("count_include_pad", 1);
  return planar(node("AveragePool", {call.inputs[0].in(Layout::planar)}, attributes));
}

Result global_average_pool(const Call& call) {
  const Value x = call.inputs[0].in(call.layout());
  return {.value = call.layout() == Layout::planar ? node("Flatten", {node("GlobalAveragePool", {x})})
                                                   : node("ReduceMean", {x}, {{"axes", Ints{1, 2}}, {"keepdims", 0}})};
}

}  // namespace

Value linear(const Operand& x, const Tensor& weight, const Tensor& bias) {
  require_images_apart(x.shape().size() > 1);
  const Value product = node("MatMul", {x.in(Layout::engine), Operand(permute(weight, {1, 0})).in(Layout::engine)});
  return bias ? product + Operand(bias).in(Layout::engine) : product;
}

Translations layer_ops() {
  return {{"linear", linear_layer},           {"conv2d", conv2d},
          {"batch_norm", batch_norm},         {"max_pool2d", max_pool2d},
          {"average_pool2d", average_pool2d}, {"global_average_pool", global_average_pool}};
}

}  // namespace infoflow::onnx
