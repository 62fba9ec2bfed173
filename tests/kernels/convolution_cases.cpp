#include <fmt/ranges.h>

#include "kernels/cpu/conv_norm.h"
#include "kernels/gemm.h"
#include "kernels/pool.h"
#include "tests/kernels/rig.h"

namespace infoflow::kernels {
namespace {

constexpr Window kSame{3, 3, 1, 1};

TEST_P(KernelTest, Convolution) {
  std::vector<ConvShape> shapes{
      {{1, 1, 1, 1}, 1, {}},        // one element
      {{2, 32, 32, 3}, 32, kSame},  // a first layer
      {{3, 5, 7, 2}, 40, kSame},
      {{3, 16, 16, 32}, 64, kSame},        // several runs of pixels
      {{9, 4, 4, 128}, 128, kSame},        // few pixels, long depth
      {{5, 7, 9, 24}, 40, kSame},          // odd map, ragged tiles
      {{3, 5, 3, 11}, 13, kSame},          // odd channels
      {{37, 1, 1, 16}, 16, kSame},         // all taps but one are padding
      {{1, 3, 70, 16}, 8, kSame},          // too wide for a halo
      {{2, 13, 11, 3}, 10, {7, 7, 2, 3}},  // a ResNet's stem
      {{1, 37, 37, 3}, 64, kSame},         // one for small images
      {{2, 8, 9, 16}, 24, {1, 1, 2, 0}},
      {{2, 6, 7, 12}, 9, {2, 3, 3, 2}},
      {{9, 11, 14, 20}, 35, {3, 3, 2, 1}},  // strided, with several passes
  };
  // The CPU's forms for wide layers. The emulator would take too long, and they are cuDNN's on a GPU.
  if (backend() == Backend::cpu) {
    shapes.insert(shapes.end(), {
                                    {{68, 1, 1, 264}, 260, kSame},
                                    {{3, 3, 3, 112}, 104, {3, 3, 2, 1}},
                                    {{2, 14, 11, 72}, 88, kSame},  // large tiles in fp32, whose gradient has one pass
                                    {{5, 21, 23, 17}, 19, kSame},  // and several
                                    {{3, 13, 12, 48}, 82, {}},
                                    {{4, 19, 18, 18}, 34, {3, 3, 2, 1}},
                                    {{2, 6, 7, 16}, 16, {2, 3, 3, 2}},   // phases with no taps
                                    {{1, 2, 1, 20}, 70, {5, 5, 3, 2}},   // phases with no pixels
                                    {{1, 5, 141, 4}, 33, {3, 4, 3, 1}},  // a first layer with long lines
                                });
  }
  for (int extra = 0; extra < 4; ++extra) {
    shapes.push_back(
        {{random_int(1, 6), random_int(1, 12), random_int(1, 12), 4 * random_int(1, 12)}, 8 * random_int(1, 6), kSame});
  }
  for (const ConvShape& shape : shapes) {
    SCOPED_TRACE(fmt::format("{}", fmt::join(shape.key(dtype()), " ")));
    const Values x = random(shape.in.count(), 1, 0.5);
    const Values weight = random(shape.filters * shape.patch());
    const Values dy = random(shape.out().count());
    const reference::Convolution expected = reference::convolve(shape, x, weight, dy);
    // Winograd's transforms round their results too.
    constexpr double kSlack = 4;

    const ConvForward forward{shape,
                              input(x),
                              input(weight),
                              output(shape.out().count()),
                              output(shape.filters, DType::f32),
                              output(shape.filters, DType::f32)};
    run(forward);
    expect("y", forward.y, expected.y, kSlack);
    const reference::Moments moments = reference::moments(read(forward.y), shape.filters);
    expect("mean", forward.mean, moments.mean, kSlack);
    expect("variance", forward.variance, moments.variance, kSlack);

    ConvForward frozen{.shape = shape,
                       .x = input(random(shape.in.count())),
                       .weight = forward.weight,
                       .y = output(shape.out().count()),
                       .has_run = state({0}, DType::i32)};
    frozen.workspace = workspace(frozen);
    run(frozen);
    frozen.x = forward.x;
    run(frozen);
    expect("y of a second run", frozen.y, expected.y, kSlack);

    const ConvBackwardData data{shape, input(dy), forward.weight, sink(shape.in.count())};
    run(data);
    expect("dx", data.dx, expected.dx, kSlack);
    const ConvBackwardWeight weights{shape, forward.x, data.dy, sink(forward.weight.count, DType::f32)};
    run(weights);
    expect("dweight", weights.dweight, expected.dweight, kSlack, dtype());
  }
}

TEST_P(KernelTest, ConvolutionWithNorm) {
  if (backend() != Backend::cpu) return;
  for (const ConvShape& shape : {ConvShape{{2, 13, 11, 3}, 42, {7, 7, 2, 3}},
                                 {{3, 5, 3, 11}, 13, kSame},
                                 {{2, 15, 12, 24}, 40, kSame},
                                 {{2, 8, 9, 16}, 50, {3, 3, 2, 1}},
                                 {{2, 6, 7, 13}, 9, {}}}) {
    SCOPED_TRACE(fmt::format("{}", fmt::join(shape.key(dtype()), " ")));
    const int count = shape.out().count();
    const Values x = random(shape.in.count());
    const Values weight = random(shape.filters * shape.patch());
    const Values residual = random(count, std::sqrt(shape.patch()));
    const auto channels = [&](double scale, double offset) { return random(shape.filters, scale, offset, DType::f32); };
    const reference::Moments given{.mean = channels(1, 0), .variance = channels(0.1, 1)};
    const Values gamma = channels(1, 0);
    const Values beta = channels(1, 0);
    const Values sums = reference::convolve(shape, x, weight, residual).y;
    for (const bool has_residual : {false, true}) {
      ConvNormForward call{.conv = {.shape = shape, .x = input(x), .weight = input(weight), .y = output(count)},
                           .norm = {.in = shape.out(),
                                    .mean = input(given.mean, DType::f32),
                                    .variance = input(given.variance, DType::f32),
                                    .gamma = input(gamma, DType::f32),
                                    .beta = input(beta, DType::f32),
                                    .slope = 0.25F},
                           .residual = has_residual ? input(residual) : In{}};
      call.conv.workspace = workspace(call.conv);
      run(call);
      Values expected = reference::batch_norm(shape.out(), sums, given, false, gamma, beta, 1, false, residual).y;
      for (int index = 0; index < count; ++index) {
        expected[index] += has_residual ? residual[index] : 0;
        expected[index] *= expected[index] > 0 ? 1 : call.norm.slope;
      }
      expect("y", call.conv.y, expected, 4);
    }
  }
}

TEST_P(KernelTest, Gemm) {
  for (const auto& [m, n, k] :
       {std::array{1, 1, 1}, {13, 10, 512}, {40, 65, 10}, {33, 24, 17}, {3, 1, 130}, {32, 35, 300}}) {
    for (int layout = 0; layout < 4; ++layout) {
      SCOPED_TRACE(fmt::format("{}x{}x{}, layout {}", m, n, k, layout));
      const Values a = random(m * k);
      const Values b = random(k * n);
      const Values bias = random(n, 1, 0, DType::f32);
      const bool has_bias = layout != 1;
      const Gemm call{input(a),
                      input(b),
                      has_bias ? input(bias, DType::f32) : In{},
                      sink(m * n, layout == 1 ? DType::f32 : dtype()),
                      m,
                      n,
                      k,
                      layout % 2 == 1,
                      layout / 2 == 1};
      run(call);
      Values expected(call.out.count);
      for (int i = 0; i < m * n; ++i) {
        expected[i] = has_bias ? bias[i % n] : 0;
        for (int d = 0; d < k; ++d) {
          expected[i] += a[call.a_transposed ? d * m + i / n : i / n * k + d] *
                         b[call.b_transposed ? i % n * k + d : d * n + i % n];
        }
      }
      expect("product", call.out, expected, 2);
    }
  }
}

TEST_P(KernelTest, Pooling) {
  for (PoolShape shape : {PoolShape{{1, 1, 1, 1}, {}},
                          {{2, 8, 8, 16}, {2, 2, 2, 0}},
                          {{2, 7, 9, 5}, {3, 3, 2, 1}},
                          {{2, 7, 8, 70}, {3, 3, 2, 1}},
                          {{3, 5, 4, 72}, {5, 4, 1, 0}},
                          {{1, 9, 9, 8}, {2, 2, 3, 0}}}) {
    for (const bool maximum : {true, false}) {
      shape.maximum = maximum;
      const Values x = random(shape.in.count(), 1, -2);
      const Values dy = random(shape.out().count());
      const reference::Differentiated expected = reference::pool(shape.in, shape.window, maximum, x, dy);
      const PoolForward forward{shape, input(x), output(shape.out().count()),
                                maximum ? output(shape.out().count(), DType::i32) : Out{}};
      run(forward);
      expect("y", forward.y, expected.y);
      const PoolForward alone{.shape = shape, .x = forward.x, .y = output(shape.out().count())};
      run(alone);
      expect("y without winners", alone.y, expected.y);
      const PoolBackward backward{shape, input(dy), reading(forward.winners), sink(shape.in.count())};
      run(backward);
      expect("dx", backward.dx, expected.dx);
    }
  }
}

}  // namespace
}  // namespace infoflow::kernels
