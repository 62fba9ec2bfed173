// The pairwise critic: an MLP with LeakyReLU that scores [x; z] for each x and its two z, the joint and the marginal.
// A tile of pairs stays on chip, or in cache, through all layers.
//
// Four calls, so that only the middle two lie between the features and their gradients:
// pack the weights, forward, backward to the features, and backward to the weights.
#pragma once

#include <array>

#include "kernels/view.h"

namespace infoflow::kernels {

inline constexpr int kMaxCriticLayers = 5;

template <class T>
using PerLayer = std::array<T, kMaxCriticLayers>;

struct CriticShape {
  int samples = 0;  // rows of x; z and the scores have twice as many
  int x_channels = 0, z_channels = 0;
  int layers = 0;
  PerLayer<int> widths{};  // each layer's outputs; the last is 1
  float slope = 0.2F;
  DType dtype = DType::f32;

  INFOFLOW_HD int rows() const { return 2 * samples; }
  INFOFLOW_HD int inputs(int layer) const { return layer == 0 ? x_channels + z_channels : widths[layer - 1]; }
  double flops() const {
    double products = 0;
    for (int layer = 0; layer < layers; ++layer) products += 1.0 * inputs(layer) * widths[layer];
    return 2.0 * rows() * products;
  }
};

// Queries for `workspace_floats_on`: the sizes of the buffers that pass between the calls, whose layout is the back
// end's own. `CriticPacked` is zero for a critic that the back end does not fuse. A call's `own_buffers` lists those
// that it has, each with its query.
struct CriticPacked : CriticShape {};
struct CriticActivations : CriticShape {};
struct CriticDeltas : CriticShape {};

struct CriticPack {
  static constexpr const char* name = "critic_pack";
  CriticShape shape;
  PerLayer<In> weights, biases;  // fp32 [outputs, inputs] and [outputs]
  Out packed;

  void views(auto&& visit) {
    for (int layer = 0; layer < shape.layers; ++layer) visit(weights[layer], biases[layer]);
    visit(packed);
  }
  void own_buffers(auto&& visit) { visit(packed, CriticPacked{shape}); }
};

struct CriticForward {
  static constexpr const char* name = "critic_forward";
  CriticShape shape;
  In packed;
  In x;        // [samples, x_channels]
  In z;        // [samples, 2, z_channels]
  Out scores;  // fp32 [samples, 2]
  Out activations;
  Out workspace;

  void views(auto&& visit) { visit(packed, x, z, scores, activations, workspace); }
  void own_buffers(auto&& visit) {
    visit(packed, CriticPacked{shape});
    visit(activations, CriticActivations{shape});
  }
  double flops() const { return shape.flops(); }
};

struct CriticBackward {
  static constexpr const char* name = "critic_backward";
  CriticShape shape;
  In packed, x, z, activations, dscores;
  Sink dx, dz;  // each optional
  Out deltas;
  Out workspace;

  void views(auto&& visit) { visit(packed, x, z, activations, dscores, dx, dz, deltas, workspace); }
  void own_buffers(auto&& visit) {
    visit(packed, CriticPacked{shape});
    visit(activations, CriticActivations{shape});
    visit(deltas, CriticDeltas{shape});
  }
  double flops() const { return shape.flops(); }
};

struct CriticBackwardWeights {
  static constexpr const char* name = "critic_backward_weights";
  CriticShape shape;
  In activations, deltas;
  PerLayer<Sink> dweights, dbiases;
  Out workspace;

  void views(auto&& visit) {
    for (int layer = 0; layer < shape.layers; ++layer) visit(dweights[layer], dbiases[layer]);
    visit(activations, deltas, workspace);
  }
  void own_buffers(auto&& visit) {
    visit(activations, CriticActivations{shape});
    visit(deltas, CriticDeltas{shape});
  }
};

}  // namespace infoflow::kernels
