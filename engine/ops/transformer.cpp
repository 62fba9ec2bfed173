// The ops that treat each token by itself.
#include <algorithm>

#include "engine/ops/support.h"
#include "engine/transformer_ops.h"
#include "kernels/fused_linear.h"
#include "kernels/gelu.h"
#include "kernels/layer_norm.h"
#include "kernels/layer_scale.h"

namespace infoflow {
namespace {

using namespace ops;

void require_residual(const char* op, const Tensor& scale, const Tensor& residual, const Shape& shape) {
  require_weight(op, scale, {shape.back()});
  require(residual && residual.dtype() == DType::f32 && residual.shape() == shape,
          "{} needs an fp32 residual of shape {}, not {}", op, to_string(shape), to_string(residual.shape()));
}

Tensor composed_linear(const Tensor& x, const std::vector<LinearWeights>& layers, const AfterLinear& after) {
  const auto joined = [&](Tensor LinearWeights::*member) {
    std::vector<Tensor> parts(layers.size());
    std::ranges::transform(layers, parts.begin(), member);
    return parts.size() == 1 ? parts[0] : concatenate(parts, 0);
  };
  const Tensor weight = joined(&LinearWeights::weight);
  Tensor y = linear(x, weight, joined(&LinearWeights::bias));
  if (after.gelu) y = gelu(y);
  return after.residual ? layer_scale(y, after.scale, after.residual) : y;
}

bool is_frozen(const LinearWeights& layer) { return layer.weight.is_frozen(); }

}  // namespace

Tensor layer_norm(const Tensor& x, const Tensor& gamma, const Tensor& beta, float epsilon, DType dtype) {
  Tensor y = Tensor::empty(x.shape(), dtype, x.device());
  require_floats("layer_norm", {x, gamma, beta, y});
  const int channels = x.extent(-1);
  require_weight("layer_norm", gamma, {channels});
  require_weight("layer_norm", beta, {channels});
  const Tensor moments = needs_backward({x, gamma, beta}) ? empty_floats(x, {x.count() / channels, 2}) : Tensor();
  launch(x.device(), kernels::LayerNormForward{.x = x.in(),
                                               .gamma = gamma.in(),
                                               .beta = beta.in(),
                                               .y = y.out(),
                                               .moments = moments.out(),
                                               .epsilon = epsilon});
  trace_op({.name = "layer_norm", .inputs = {x, gamma, beta}, .outputs = {y}, .numbers = {{"epsilon", epsilon}}});
  record_backward(y, {x, gamma, beta}, [=](const Tensor& dy) {
    launch(x.device(), kernels::LayerNormBackward{.x = x.in(),
                                                  .gamma = gamma.in(),
                                                  .moments = moments.in(),
                                                  .dy = dy.in(),
                                                  .dx = gradient_sink(x),
                                                  .dgamma = gradient_sink(gamma)});
    if (beta.requires_gradient()) sum_into(gradient_sink(beta), {channels}, dy);
  });
  return y;
}

Tensor gelu(const Tensor& x) {
  require_floats("gelu", {x});
  Tensor y = empty_like(x, x.shape());
  launch(x.device(), kernels::GeluForward{x.in(), y.out()});
  trace_op({.name = "gelu", .inputs = {x}, .outputs = {y}});
  record_backward(y, {x}, [x](const Tensor& dy) {
    launch(x.device(), kernels::GeluBackward{.x = x.in(), .dy = dy.in(), .dx = gradient_sink(x)});
  });
  return y;
}

Tensor layer_scale(const Tensor& x, const Tensor& scale, const Tensor& residual) {
  require_floats("layer_scale", {x, scale, residual});
  require(x.rank() > 0, "layer_scale needs an axis of channels");
  require_residual("layer_scale", scale, residual, x.shape());
  Tensor y = empty_floats(x, x.shape());
  launch(x.device(),
         kernels::LayerScaleForward{.x = x.in(), .scale = scale.in(), .residual = residual.in(), .y = y.out()});
  trace_op({.name = "layer_scale", .inputs = {x, scale, residual}, .outputs = {y}});
  record_backward(y, {x, scale, residual}, [=](const Tensor& dy) {
    launch(
        x.device(),
        kernels::LayerScaleBackward{
            .x = x.in(), .scale = scale.in(), .dy = dy.in(), .dx = gradient_sink(x), .dscale = gradient_sink(scale)});
    pass_gradient(residual, dy);
  });
  return y;
}

Tensor fused_linear(const Tensor& x, const std::vector<LinearWeights>& layers, const AfterLinear& after) {
  const auto count = static_cast<int>(layers.size());
  require(count > 0 && count <= kernels::kMaxFusedLayers, "fused_linear takes 1 to {} layers, not {}",
          kernels::kMaxFusedLayers, count);
  const int outputs = layers[0].weight.extent(0);
  std::vector<Tensor> inputs{x, after.scale, after.residual};
  for (const auto& [weight, bias] : layers) {
    require_weight("fused_linear", weight, {outputs, x.extent(-1)});
    require_weight("fused_linear", bias, {outputs});
    inputs.insert(inputs.end(), {weight, bias});
  }
  require_floats("fused_linear", inputs);
  Shape shape = x.shape();
  shape.back() = count * outputs;
  if (after.scale || after.residual) require_residual("fused_linear", after.scale, after.residual, shape);
  if (needs_backward(inputs) || x.extent(-1) % 2 != 0) return composed_linear(x, layers, after);

  const Device device = x.device();
  Tensor y = after.residual ? empty_floats(x, shape) : empty_like(x, shape);
  kernels::FusedLinear call{.x = x.in(),
                            .layers = count,
                            .gelu = after.gelu,
                            .scale = after.scale.in(),
                            .residual = after.residual.in(),
                            .y = y.out(),
                            .tf32 = device.tf32};
  std::array<Tensor, kernels::kMaxFusedLayers> cast_weights;
  for (int layer = 0; layer < count; ++layer) {
    cast_weights[layer] = weight_as(layers[layer].weight, x.dtype());
    call.weights[layer] = cast_weights[layer].in();
    call.biases[layer] = layers[layer].bias.in();
  }
  if (std::ranges::all_of(layers, is_frozen) && !device.is_cuda() && Recording::current() != nullptr) {
    // The recording keeps these two.
    call.workspace = Tensor::persistent({workspace_size(device, call)}, DType::f32, device).out();
    call.has_run = Tensor::zeros({}, DType::i32, device).out();
  }
  launch(device, call);
  trace_op({.name = "fused_linear", .inputs = inputs, .outputs = {y}, .numbers = {{"gelu", after.gelu}}});
  return y;
}

}  // namespace infoflow
