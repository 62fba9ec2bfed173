#include <fmt/core.h>

#include "kernels/batch_norm.h"
#include "tests/kernels/rig.h"

namespace infoflow::kernels {
namespace {

const std::vector<MapShape> kShapes{{1, 2, 2, 1}, {6, 16, 16, 32}, {3, 7, 5, 24},
                                    {2, 5, 6, 3}, {2, 4, 3, 272},  {2, 3, 4, 37}};

TEST_P(KernelTest, ChannelMoments) {
  for (const MapShape& shape : kShapes) {
    // A mean far above the deviation would cancel in E[x^2] - E[x]^2.
    const Values x = random(shape.count(), 1, dtype() == DType::f32 ? 1e4 : 50);
    const ChannelMoments call{input(x), output(shape.channels, DType::f32), output(shape.channels, DType::f32)};
    run(call);
    const reference::Moments expected = reference::moments(x, shape.channels);
    expect("mean", call.mean, expected.mean);
    expect("variance", call.variance, expected.variance, 4);
  }
}

TEST_P(KernelTest, NormActivationAndPooling) {
  for (const MapShape& shape : kShapes) {
    for (const auto& [pool, slope, training] :
         {std::tuple(true, 0.2F, true), {false, 0.0F, true}, {true, 1.0F, false}}) {
      SCOPED_TRACE(fmt::format("{} channels, pool {}, slope {}", shape.channels, pool, slope));
      const auto floats = [&](const Values& values) { return input(values, DType::f32); };
      // Few distinct values, so that windows have ties. Half of the gammas are negative.
      Values x = random(shape.count(), 2, 0.5);
      for (double& value : x) value = std::round(4 * value) / 4;
      const Values gamma = random(shape.channels, 1, 0, DType::f32);
      const Values beta = random(shape.channels, 1, 0, DType::f32);
      const reference::Moments moments = reference::moments(x, shape.channels);
      const Normalization norm{
          shape, floats(moments.mean), floats(moments.variance), floats(gamma), floats(beta), 1e-5F, slope, pool};
      const Values dy = random(norm.out().count());
      const reference::Norm expected = reference::batch_norm(shape, x, moments, training, gamma, beta, slope, pool, dy);

      const NormForward forward{norm,
                                input(x),
                                output(norm.out().count()),
                                pool ? output(norm.out().count()) : Out{},
                                state(Values(shape.channels, 2)),
                                state(Values(shape.channels, 3)),
                                0.1F};
      run(forward);
      expect("y", forward.y, expected.y);
      reference::Moments running = moments;
      for (double& mean : running.mean) mean = 0.9 * 2 + 0.1 * mean;
      for (double& variance : running.variance) {
        variance = 0.9 * 3 + 0.1 * variance * shape.pixels() / (shape.pixels() - 1);
      }
      expect("running mean", forward.running_mean, running.mean);
      expect("running variance", forward.running_variance, running.variance);

      const NormBackward backward{norm,
                                  training,
                                  forward.x,
                                  pool ? reading(forward.winners) : forward.x,
                                  input(dy),
                                  sink(shape.count()),
                                  sink(shape.channels, DType::f32),
                                  sink(shape.channels, DType::f32)};
      run(backward);
      expect("dx", backward.dx, expected.dx, 2);
      expect("dgamma", backward.dgamma, expected.dgamma, 2);
      expect("dbeta", backward.dbeta, expected.dbeta, 2);
    }
  }
}

TEST_P(KernelTest, NormAddsAResidualBeforeTheActivation) {
  for (const MapShape& shape : kShapes) {
    const Values x = random(shape.count());
    const Values residual = random(shape.count());
    const auto each = [&](double value) { return input(Values(shape.channels, value), DType::f32); };
    const NormForward call{.norm = {shape, each(1), each(4), each(3), each(-1), 0.0F, 0.25F},
                           .x = input(x),
                           .y = output(shape.count()),
                           .residual = input(residual)};
    run(call);
    Values expected;
    for (int i = 0; i < shape.count(); ++i) {
      const double sum = (x[i] - 1) * 1.5 - 1 + residual[i];
      expected.push_back(sum > 0 ? sum : sum / 4);
    }
    expect("y", call.y, expected);
  }
}

TEST_P(KernelTest, ANanWinsItsWindow) {
  for (int place = 0; place < 4; ++place) {
    Values x{1, 2, 3, 4};
    x[place] = NAN;
    const In zero = input({0}, DType::f32);
    const In one = input({1}, DType::f32);
    const NormForward call{
        {.in = {1, 2, 2, 1}, .mean = zero, .variance = one, .gamma = one, .beta = zero, .pool = true},
        input(x),
        state({0}, dtype())};
    run(call);
    EXPECT_TRUE(std::isnan(read(call.y)[0])) << place;
  }
}

}  // namespace
}  // namespace infoflow::kernels
