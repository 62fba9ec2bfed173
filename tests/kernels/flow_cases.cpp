// The one-launch flow against its five calls, each of which has its own case against float64.
#include <fmt/core.h>

#include "kernels/cuda/runtime.h"
#include "kernels/flow.h"
#include "tests/kernels/rig.h"
#include "tests/scoped_variable.h"

namespace infoflow::kernels {
namespace {

struct FlowCase {
  MapShape fine, coarse;
  int samples = 0;
  Bound bound = Bound::dv;
};

TEST_P(KernelTest, OneLaunchFlow) {
  if (backend() == Backend::cuda && !cuda::gpu().has_bf16()) GTEST_SKIP() << "this GPU composes every critic";
  const ScopedVariable untried("INFOFLOW_UNTRIED_KERNELS", "1");
  const std::vector<FlowCase> cases{
      {{1, 2, 2, 1}, {1, 1, 1, 1}, 1, Bound::nwj},
      {{5, 8, 8, 3}, {5, 4, 4, 32}, 15, Bound::jsd},           // a tile spans images, and the last is ragged
      {{3, 5, 7, 72}, {3, 5, 7, 21}, 32, Bound::sigmoid_log},  // more packs than threads
      {{11, 6, 6, 8}, {11, 3, 3, 8}, 97, Bound::dv},           // more tiles than lanes
  };
  for (const FlowCase& each : cases) {
    const MapShape& fine = each.fine;
    const int samples = fine.images * each.samples;
    SCOPED_TRACE(fmt::format("{} samples", samples));
    const CriticShape shape{samples, fine.channels, each.coarse.channels, 2, {24, 1}, 0.2F, dtype()};
    CriticPack pack{.shape = shape, .packed = workspace(CriticPacked{shape})};
    for (int layer = 0; layer < shape.layers; ++layer) {
      pack.weights[layer] = input(random(shape.inputs(layer) * shape.widths[layer], 0.3), DType::f32);
      pack.biases[layer] = input(random(shape.widths[layer]), DType::f32);
    }
    run(pack);
    const std::array maps{input(random(fine.count())), input(random(each.coarse.count()))};
    const auto sampling = [&](const MapShape& map, const In& values, const Out& positions) {
      return SampleForward{.resize = {map, fine.height, fine.width, false},
                           .map = values,
                           .positions = reading(positions),
                           .features = output(positions.count * map.channels)};
    };
    const auto make_flow = [&] {
      FlowForward flow{.draw = {.random = {1, 2},
                                .step = ints({7}),
                                .height = fine.height,
                                .width = fine.width,
                                .reach = 2,
                                .joint = output(samples, DType::i32),
                                .pairs = output(2 * samples, DType::i32)},
                       .arrivals = state({0}, DType::i32)};
      flow.x = sampling(fine, maps[0], flow.draw.joint);
      flow.z = sampling(each.coarse, maps[1], flow.draw.pairs);
      flow.critic = {.shape = shape,
                     .packed = reading(pack.packed),
                     .x = reading(flow.x.features),
                     .z = reading(flow.z.features),
                     .scores = output(2 * samples, DType::f32),
                     .activations = workspace(CriticActivations{shape})};
      flow.bound = {each.bound, reading(flow.critic.scores), output(1, DType::f32), output(2, DType::f32)};
      return flow;
    };

    const FlowForward apart = make_flow();
    run(apart.draw);
    run(apart.x);
    run(apart.z);
    run(apart.critic);
    run(apart.bound);
    const FlowForward joined = make_flow();
    run(joined);
    expect("joint positions", joined.draw.joint, read(apart.draw.joint));
    expect("paired positions", joined.draw.pairs, read(apart.draw.pairs));
    expect("x", joined.x.features, read(apart.x.features));
    expect("z", joined.z.features, read(apart.z.features));
    expect("scores", joined.critic.scores, read(apart.critic.scores), 1, dtype());
    BoundForward of_own_scores = apart.bound;
    of_own_scores.scores = joined.bound.scores;
    run(of_own_scores);
    expect("normalizer", joined.bound.normalizer, read(of_own_scores.normalizer));
    const double value = read(of_own_scores.value)[0];
    EXPECT_NEAR(read(joined.bound.value)[0], value, 4e-6 * (1 + std::abs(value)));
    expect("arrivals", joined.arrivals, {0});
  }
}

}  // namespace
}  // namespace infoflow::kernels
