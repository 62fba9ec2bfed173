#include "ifm/flow/critic.h"

#include "engine/ops/support.h"
#include "kernels/critic.h"

namespace infoflow {
namespace {

using namespace ops;

void require_critic(const Tensor& x, const Tensor& z, const CriticWeights& critic) {
  require(x.dtype() == z.dtype(), "a critic's two inputs must have one type");
  require(critic.weights.size() >= 2 && critic.weights.size() == critic.biases.size(),
          "a critic needs two layers or more, each with a bias");
  int inputs = x.extent(-1) + z.extent(-1);
  for (std::size_t layer = 0; layer < critic.weights.size(); ++layer) {
    require_floats("a critic", {x, z, critic.weights[layer], critic.biases[layer]});
    const int outputs = layer + 1 == critic.weights.size() ? 1 : critic.weights[layer].extent(0);
    require_weight("a critic", critic.weights[layer], {outputs, inputs});
    require_weight("a critic", critic.biases[layer], {outputs});
    inputs = outputs;
  }
}

Shape without_channels(const Tensor& features) { return {features.shape().begin(), features.shape().end() - 1}; }

// Its `layers` is zero if there are too many to fuse.
kernels::CriticShape shape_to_fuse(const Tensor& x, const Tensor& z, const CriticWeights& critic) {
  kernels::CriticShape shape{.samples = x.count() / x.extent(-1),
                             .x_channels = x.extent(-1),
                             .z_channels = z.extent(-1),
                             .slope = critic.slope,
                             .dtype = x.dtype()};
  if (critic.weights.size() > kernels::kMaxCriticLayers) return shape;
  for (const Tensor& weight : critic.weights) shape.widths[shape.layers++] = weight.extent(0);
  return shape;
}

}  // namespace

CriticWeights as_critic(const Mlp& network) {
  CriticWeights critic{.slope = network.slope()};
  for (const Linear& layer : network.layers()) {
    critic.weights.push_back(layer.weight);
    critic.biases.push_back(layer.bias);
  }
  return critic;
}

Tensor composed_critic(const Tensor& x, const Tensor& z, const CriticWeights& critic) {
  require_critic(x, z, critic);
  // W[x; z] = Wx x + Wz z, so the pairs are formed only after the first product.
  const Tensor& first = critic.weights[0];
  const Tensor x_term = linear(x, slice(first, 1, 0, x.extent(-1)), critic.biases[0]);
  const Tensor z_term = linear(z, slice(first, 1, x.extent(-1), first.extent(1)));
  Tensor hidden = add_leaky_relu(z_term, x_term, critic.slope);
  for (std::size_t layer = 1; layer + 1 < critic.weights.size(); ++layer) {
    hidden = add_leaky_relu(linear(hidden, critic.weights[layer]), critic.biases[layer], critic.slope);
  }
  return cast(linear(hidden, critic.weights.back(), critic.biases.back()), DType::f32)
      .reshape(without_channels(hidden));
}

Tensor pair_critic(const Tensor& x, const Tensor& z, const CriticWeights& critic) {
  require_critic(x, z, critic);
  Shape pairs = without_channels(x);
  pairs.push_back(2);
  require(without_channels(z) == pairs, "pair_critic needs two z for each x, but has {} and {}", to_string(z.shape()),
          to_string(x.shape()));
  const Device device = x.device();
  const kernels::CriticShape shape = shape_to_fuse(x, z, critic);
  const Tensor packed = shape.layers == 0 ? Tensor() : workspace_for(device, kernels::CriticPacked{shape});
  if (!packed) {
    pairs.back() = 1;
    pairs.push_back(shape.x_channels);
    return composed_critic(x.reshape(pairs), z, critic);
  }

  kernels::CriticPack pack{.shape = shape, .packed = packed.out()};
  std::vector<Tensor> inputs{x, z};
  for (int layer = 0; layer < shape.layers; ++layer) {
    pack.weights[layer] = critic.weights[layer].in();
    pack.biases[layer] = critic.biases[layer].in();
    inputs.insert(inputs.end(), {critic.weights[layer], critic.biases[layer]});
  }
  launch(device, pack);
  Tensor scores = empty_floats(x, pairs);
  const Tensor activations = workspace_for(device, kernels::CriticActivations{shape});
  launch(device, kernels::CriticForward{.shape = shape,
                                        .packed = packed.in(),
                                        .x = x.in(),
                                        .z = z.in(),
                                        .scores = scores.out(),
                                        .activations = activations.out()});

  record_backward(scores, inputs, [=](const Tensor& dscores) {
    const Tensor deltas = workspace_for(device, kernels::CriticDeltas{shape});
    launch(device, kernels::CriticBackward{.shape = shape,
                                           .packed = packed.in(),
                                           .x = x.in(),
                                           .z = z.in(),
                                           .activations = activations.in(),
                                           .dscores = dscores.in(),
                                           .dx = gradient_sink(x),
                                           .dz = gradient_sink(z),
                                           .deltas = deltas.out()});
    kernels::CriticBackwardWeights call{.shape = shape, .activations = activations.in(), .deltas = deltas.in()};
    // The kernel writes every layer's gradient, so a frozen one gets a scratch leaf.
    std::vector<Tensor> leaves;
    const auto sink = [&](const Tensor& weight) {
      return gradient_sink(leaves.emplace_back(weight.requires_gradient() ? weight : with_gradient(weight)));
    };
    for (int layer = 0; layer < shape.layers; ++layer) {
      call.dweights[layer] = sink(critic.weights[layer]);
      call.dbiases[layer] = sink(critic.biases[layer]);
    }
    launch(device, call);
  });
  return scores;
}

}  // namespace infoflow
