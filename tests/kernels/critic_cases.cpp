#include <fmt/core.h>

#include "kernels/critic.h"
#include "kernels/cuda/runtime.h"
#include "tests/kernels/rig.h"
#include "tests/scoped_variable.h"

namespace infoflow::kernels {
namespace {

TEST_P(KernelTest, AGpuFusesAnFp32CriticOnlyWhenAsked) {
  const ScopedVariable untried("INFOFLOW_UNTRIED_KERNELS");
  const CriticPacked shape{{9, 8, 8, 2, {64, 1}, 0.2F, dtype()}};
  const bool is_untried = backend() == Backend::cuda && dtype() == DType::f32;
  EXPECT_EQ(workspace_floats_on(backend(), shape) == 0, is_untried);
  untried.set("1");
  EXPECT_EQ(workspace_floats_on(backend(), shape) == 0, is_untried && !cuda::gpu().has_bf16());
}

TEST_P(KernelTest, FusedCritic) {
  if (backend() == Backend::cuda && !cuda::gpu().has_bf16()) GTEST_SKIP() << "this GPU composes every critic";
  const ScopedVariable untried("INFOFLOW_UNTRIED_KERNELS", "1");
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
    if (!pack.packed) {
      EXPECT_TRUE(backend() == Backend::cuda && shape.inputs(0) * size_of(dtype()) >= 1024)
          << "only a GPU may lack room, and only for a wide tile";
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
