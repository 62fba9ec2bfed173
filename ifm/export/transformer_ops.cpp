// The ops of a transformer, in the patterns that runtimes fuse.
#include <cmath>
#include <numbers>

#include "engine/ops.h"
#include "ifm/export/operand.h"

namespace infoflow::onnx {
namespace {

Value input(const Call& call, int index) { return call.inputs[index].in(Layout::engine); }

// For an op along the last axis.
Value rows_of(const Call& call) {
  require_images_apart(call.shape().size() > 1);
  return call.broadcast(0, Layout::engine);
}

Value gelu(const Value& x) { return x * (node("Erf", {x / std::numbers::sqrt2_v<float>}) + 1.0F) * 0.5F; }

// The second and third inputs are the scale and the residual.
Value layer_scale(const Value& x, const Call& call) { return x * input(call, 1) + call.broadcast(2, Layout::engine); }

Result layer_norm(const Call& call) {
  return {.value = node("LayerNormalization", {rows_of(call), input(call, 1), input(call, 2)},
                        {{"axis", -1}, {"epsilon", call.real("epsilon")}})};
}

Result fused_linear(const Call& call) {
  constexpr std::size_t kFirstLayer = 3;
  std::vector<Tensor> weights;
  std::vector<Tensor> biases;
  for (std::size_t index = kFirstLayer; index < call.inputs.size(); index += 2) {
    weights.push_back(call.inputs[index].constant());
    biases.push_back(call.inputs[index + 1].constant());
  }
  Value y = linear(call.inputs[0], infoflow::concatenate(weights, 0), infoflow::concatenate(biases, 0));
  if (call.integer("gelu") != 0) y = gelu(y);
  return {.value = call.inputs[2] ? layer_scale(y, call) : y};
}

Result attention(const Call& call) {
  const int heads = call.integer("heads");
  const int tokens = call.shape()[1];
  const int head_size = call.shape()[2] / heads;
  const Value by_head = transpose(reshape(input(call, 0), {0, tokens, 3 * heads, head_size}), {0, 2, 1, 3});
  const Value query(Node{.type = "Split", .inputs = {by_head}, .attributes = {{"axis", 1}}, .outputs = 3});
  const Value key = query.sibling(1);
  const Value value = query.sibling(2);
  const Value scores = node("MatMul", {query / std::sqrt(static_cast<float>(head_size)), transpose(key, {0, 1, 3, 2})});
  const Value shares = node("Softmax", {scores});
  return {.value = reshape(transpose(node("MatMul", {shares, value}), {0, 2, 1, 3}), {0, tokens, heads * head_size}),
          .second = node("ReduceMean", {slice(shares, 2, 0, 1)}, {{"axes", Ints{1, 2}}, {"keepdims", 0}})};
}

// TopK too puts the earlier of equal scores first.
Result rank_mask(const Call& call) {
  const Value scores = rows_of(call);
  const int end = call.integer("end");
  const Value highest(Node{.type = "TopK", .inputs = {scores, ints({end})}, .outputs = 2});
  const Value places = slice(highest.sibling(1), -1, call.integer("begin"), end);
  const auto filled = [](float number, const Value& like) { return node("Expand", {number, node("Shape", {like})}); };
  return {.value = node("ScatterElements", {filled(0.0F, scores), places, filled(1.0F, places)}, {{"axis", -1}})};
}

}  // namespace

Translations transformer_ops() {
  return {{"gelu", [](const Call& call) { return Result{.value = gelu(call.broadcast(0)), .layout = call.layout()}; }},
          {"layer_scale", [](const Call& call) { return Result{.value = layer_scale(rows_of(call), call)}; }},
          {"layer_norm", layer_norm},
          {"fused_linear", fused_linear},
          {"attention", attention},
          {"rank_mask", rank_mask}};
}

}  // namespace infoflow::onnx
