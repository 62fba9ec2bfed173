#include <fmt/core.h>

#include "kernels/critic.h"
#include "tests/kernels/rig.h"

namespace infoflow::kernels {
namespace {

TEST_P(KernelTest, FusedCritic) {
  const std::vector<CriticShape> shapes{
      {1, 1, 1, 2, {1, 1}},
      {37, 3, 32, 4, {256, 128, 64, 1}},     // the first flow, with a ragged tile
      {32, 128, 128, 4, {256, 128, 64, 1}},  // the last flow
      {277, 11, 21, 3, {50, 17, 1}},         // odd widths, and several shares of rows
      {9, 256, 512, 2, {64, 1}},             // a ResNet's last flow
      {70, 8, 16, 5, {16, 144, 24, 40, 1}},
  };
  for (CriticShape shape : shapes) {
    shape.dtype = dtype();
    SCOPED_TRACE(fmt::format("{} samples", shape.samples));
    CriticPack pack{.shape = shape, .packed = workspace(CriticPacked{shape})};
    if (backend() == Backend::cuda && dtype() == DType::f32) {
      EXPECT_FALSE(pack.packed) << "in fp32, a GPU composes the critic from other ops";
      continue;
    }
    if (!pack.packed) {
      EXPECT_TRUE(backend() == Backend::cuda && shape.inputs(0) > 512) << "only a small GPU may lack room for a tile";
      continue;
    }
    reference::Mlp mlp;
    for (int layer = 0; layer < shape.layers; ++layer) {
      pack.weights[layer] = input(mlp.weights.emplace_back(random(shape.inputs(layer) * shape.widths[layer],
                                                                  std::sqrt(2.0 / shape.inputs(layer)))),
                                  DType::f32);
      pack.biases[layer] = input(mlp.biases.emplace_back(random(shape.widths[layer], 0.3)), DType::f32);
    }
    const Values x = random(shape.samples * shape.x_channels);
    const Values z = random(shape.rows() * shape.z_channels);
    const Values dscores = random(shape.rows(), 1, 0.5);
    const reference::Critic expected = reference::critic(
        mlp, x, z, shape.samples, shape.slope,
        dtype() == DType::bf16 ? round_to_bf16 : +[](double value) { return value; }, dscores);
    constexpr double kSlack = 3;

    run(pack);
    const CriticForward forward{shape,
                                reading(pack.packed),
                                input(x),
                                input(z),
                                output(shape.rows(), DType::f32),
                                workspace(CriticActivations{shape})};
    run(forward);
    expect("scores", forward.scores, expected.scores, kSlack, dtype());

    // The first flow's x is the image, which needs no gradient.
    const CriticBackward backward{shape,
                                  forward.packed,
                                  forward.x,
                                  forward.z,
                                  reading(forward.activations),
                                  input(dscores, DType::f32),
                                  shape.x_channels == 3 ? Sink{} : sink(forward.x.count),
                                  sink(forward.z.count),
                                  workspace(CriticDeltas{shape})};
    run(backward);
    if (backward.dx) expect("dx", backward.dx, expected.dx, kSlack);
    expect("dz", backward.dz, expected.dz, kSlack);

    CriticBackwardWeights weights{shape, backward.activations, reading(backward.deltas)};
    for (int layer = 0; layer < shape.layers; ++layer) {
      weights.dweights[layer] = sink(pack.weights[layer].count, DType::f32);
      weights.dbiases[layer] = sink(shape.widths[layer], DType::f32);
    }
    run(weights);
    for (int layer = 0; layer < shape.layers; ++layer) {
      SCOPED_TRACE(layer);
      expect("dweight", weights.dweights[layer], expected.gradients.weights[layer], kSlack, dtype());
      expect("dbias", weights.dbiases[layer], expected.gradients.biases[layer], kSlack, dtype());
    }
  }
}

}  // namespace
}  // namespace infoflow::kernels
