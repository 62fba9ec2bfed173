// Estimates a mutual information that is known, with nothing but the libraries' public API.
// x is a standard normal in 20 dimensions, and z = rho x + sqrt(1 - rho^2) noise, so I(x; z) = -10 ln(1 - rho^2).
#pragma once

#include <cmath>
#include <optional>

#include "engine/optimizer.h"
#include "engine/program.h"
#include "ifm/flow/bounds.h"
#include "ifm/flow/critic.h"

namespace example {

using namespace infoflow;

inline constexpr int kDimensions = 20;
inline constexpr int kChoices = 16;  // InfoNCE's K

// In nats, on fresh samples. Without a `bound` it uses InfoNCE.
inline double estimate_information(Device device, std::optional<Bound> bound, double true_nats, int steps) {
  const auto rho = static_cast<float>(std::sqrt(-std::expm1(-2 * true_nats / kDimensions)));
  Initializer initializer(device, random_stream(0, "critic"));
  const Mlp critic(initializer, 2 * kDimensions, {128, 64}, 1, 0.2F);
  const Optimizer optimizer(
      critic.parameters(),
      {.rule = Rule::adamw, .learning_rate = {.peak = 2e-3F, .decay = Decay::cosine, .steps = steps}});
  const StepCounter counter(device);

  const auto measure = [&](int samples) {
    const auto normal = [&](const char* name) {
      return random_normal({random_stream(0, name), counter.tensor(), device}, {samples, 1, kDimensions});
    };
    const Tensor x = normal("x");
    const Tensor z = affine(x, rho) + affine(normal("noise"), std::sqrt(1 - rho * rho));
    if (!bound) {
      return info_nce(composed_critic(x.reshape({-1, kChoices, 1, kDimensions}),
                                      z.reshape({-1, 1, kChoices, kDimensions}), as_critic(critic)));
    }
    const Tensor joint_and_marginal = concatenate({z, normal("independent z")}, 1);
    return information_bound(pair_critic(x.reshape({samples, kDimensions}), joint_and_marginal, as_critic(critic)),
                             *bound);
  };

  Program step(device, [&] {
    backward(affine(measure(bound ? 4096 : 8 * kChoices), -1));
    optimizer.step(counter);
    counter.advance();
  });
  for (int done = 0; done < steps; ++done) step.run();
  const NoGradient no_gradient;
  return measure(bound ? 1 << 17 : 1 << 13).item();
}

}  // namespace example
