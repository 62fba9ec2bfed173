#include "kernels/batch_norm.h"

#include "engine/ops/support.h"

namespace infoflow {

Tensor batch_norm(const Tensor& x, const Tensor& gamma, const Tensor& beta, const Moments& running,
                  const NormOptions& options) {
  ops::require_floats("batch_norm", {x, gamma, beta, running.mean, running.variance});
  const MapShape in = x.map_shape();
  for (const Tensor& each : {gamma, beta, running.mean, running.variance}) {
    ops::require_weight("batch_norm", each, {in.channels});
  }
  require(options.slope >= 0.0F, "a LeakyReLU's slope cannot be negative");
  Moments moments = options.training ? options.known : running;
  if (!moments.mean) {
    moments = {ops::empty_floats(x, {in.channels}), ops::empty_floats(x, {in.channels})};
    launch(x.device(), kernels::ChannelMoments{x.in(), moments.mean.out(), moments.variance.out()});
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
  launch(x.device(),
         kernels::NormForward{norm(), x.in(), y.out(), winners.out(), moved.mean.out(), moved.variance.out()});

  record_backward(y, {x, gamma, beta}, [=](const Tensor& dy) {
    if (options.reuse_input && x.requires_gradient()) x.node()->gradient = x.detach();
    launch(x.device(), kernels::NormBackward{norm(), options.training, x.in(), (winners ? winners : x).in(), dy.in(),
                                             gradient_sink(x), gradient_sink(gamma), gradient_sink(beta)});
  });
  return y;
}

}  // namespace infoflow
