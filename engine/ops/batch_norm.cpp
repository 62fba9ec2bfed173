#include <utility>

#include "kernels/batch_norm.h"

#include "engine/ops/support.h"

namespace infoflow {
namespace {

// The gradient behind the activation, which is also the residual's. Its first gradient is written in place.
Tensor gate_into(const Tensor& residual, const Tensor& dy, const Tensor& y, float slope) {
  const bool is_first = residual.requires_gradient() && !gradient_of(residual);
  Tensor gated = is_first ? Tensor() : ops::empty_like(dy, dy.shape());
  ops::apply_into(is_first ? gradient_sink(residual) : overwriting(gated.out()), dy.shape(),
                  {ops::Function::leaky_relu_gradient, slope}, dy, y);
  if (is_first) return gradient_of(residual);
  pass_gradient(residual, gated);
  return gated;
}

}  // namespace

Tensor batch_norm(const Tensor& x, const Tensor& gamma, const Tensor& beta, const Moments& running,
                  const NormOptions& options) {
  ops::require_floats("batch_norm", {x, gamma, beta, running.mean, running.variance, options.residual});
  const MapShape in = x.map_shape();
  for (const Tensor& each : {gamma, beta, running.mean, running.variance}) {
    ops::require_weight("batch_norm", each, {in.channels});
  }
  require(options.slope >= 0.0F, "a LeakyReLU's slope cannot be negative");
  const Tensor& residual = options.residual;
  require(!residual || (!options.pool && residual.shape() == x.shape() && residual.dtype() == x.dtype()),
          "batch_norm needs a residual of its input's shape and type, and no pooling with it");
  Moments moments = options.training ? options.known : running;
  if (!moments.mean) {
    moments = {.mean = ops::empty_floats(x, {in.channels}), .variance = ops::empty_floats(x, {in.channels})};
    launch(x.device(),
           kernels::ChannelMoments{.x = x.in(), .mean = moments.mean.out(), .variance = moments.variance.out()});
  }
  const auto norm = [=] {
    return kernels::Normalization{.in = in,
                                  .mean = moments.mean.in(),
                                  .variance = moments.variance.in(),
                                  .gamma = gamma.in(),
                                  .beta = beta.in(),
                                  .slope = options.slope,
                                  .pool = options.pool};
  };
  Tensor y = ops::empty_like(x, ops::shape_of(norm().out()));
  const Tensor winners = options.pool && needs_backward({x, gamma, beta}) ? ops::empty_like(x, y.shape()) : Tensor();
  const Moments moved = options.training ? running : Moments{};
  launch(x.device(), kernels::NormForward{.norm = norm(),
                                          .x = x.in(),
                                          .y = y.out(),
                                          .winners = winners.out(),
                                          .running_mean = moved.mean.out(),
                                          .running_variance = moved.variance.out(),
                                          .momentum = kNormMomentum,
                                          .residual = residual.in()});
  trace_op({.name = "batch_norm",
            .inputs = {x, gamma, beta, moments.mean, moments.variance, residual},
            .outputs = {y},
            .numbers = {{"epsilon", norm().epsilon}, {"slope", options.slope}, {"pool", options.pool}}});

  record_backward(y, {x, gamma, beta, residual}, [=, output = residual ? y.detach() : Tensor()](const Tensor& dy) {
    kernels::Normalization differentiated = norm();
    const Tensor gradient =
        output ? gate_into(options.residual, dy, output, std::exchange(differentiated.slope, 1.0F)) : dy;
    if (options.reuse_input && x.requires_gradient()) x.node()->gradient = x.detach();
    launch(x.device(), kernels::NormBackward{.norm = differentiated,
                                             .batch_moments = options.training,
                                             .x = x.in(),
                                             .winners = (winners ? winners : x).in(),
                                             .dy = gradient.in(),
                                             .dx = gradient_sink(x),
                                             .dgamma = gradient_sink(gamma),
                                             .dbeta = gradient_sink(beta)});
  });
  return y;
}

}  // namespace infoflow
