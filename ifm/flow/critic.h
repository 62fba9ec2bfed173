// The network that scores pairs of features.
#pragma once

#include "engine/layers.h"

namespace infoflow {

// An MLP with LeakyReLU on [x; z], whose last layer has one output.
struct CriticWeights {
  std::vector<Tensor> weights, biases;
  float slope = 0.2F;
};
CriticWeights as_critic(const Mlp& network);

// The fp32 scores of x[..., channels] and z[..., channels], whose other axes broadcast.
Tensor composed_critic(const Tensor& x, const Tensor& z, const CriticWeights& critic);
// The scores [..., 2] of x[..., channels] with each of its two z[..., 2, channels]. Fused where the back end can.
Tensor pair_critic(const Tensor& x, const Tensor& z, const CriticWeights& critic);

}  // namespace infoflow
