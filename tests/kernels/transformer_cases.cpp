#include <numeric>

#include "kernels/attention.h"
#include "kernels/bicubic.h"
#include "kernels/fused_linear.h"
#include "kernels/gelu.h"
#include "kernels/layer_norm.h"
#include "kernels/layer_scale.h"
#include "tests/kernels/rig.h"
#include "tests/reference/transformer.h"

namespace infoflow::kernels {
namespace {

constexpr DType kF32 = DType::f32;
// Rows and channels: less than a vector, odd, several vectors, and enough rows for several parts.
constexpr std::array kRowShapes{std::pair(1, 3), std::pair(9, 37), std::pair(5, 200), std::pair(1400, 24)};

TEST_P(KernelTest, LayerNorm) {
  for (const auto& [rows, channels] : kRowShapes) {
    SCOPED_TRACE(channels);
    const DType x_type = channels % 2 == 0 ? kF32 : dtype();
    const int count = rows * channels;
    const Values x = random(count, 2, 5, x_type);
    const Values gamma = random(channels, 1, 1, kF32);
    const Values beta = random(channels, 1, 0, kF32);
    const Values dy = random(count);
    const reference::LayerNorm expected = reference::layer_norm(x, gamma, beta, 0.25, dy);
    const LayerNormForward forward{.x = input(x, x_type),
                                   .gamma = input(gamma, kF32),
                                   .beta = input(beta, kF32),
                                   .y = output(count),
                                   .moments = output(2 * rows, kF32),
                                   .epsilon = 0.25F};
    run(forward);
    expect("y", forward.y, expected.y);
    const LayerNormBackward backward{.x = forward.x,
                                     .gamma = forward.gamma,
                                     .moments = reading(forward.moments),
                                     .dy = input(dy),
                                     .dx = sink(count, x_type),
                                     .dgamma = sink(channels, kF32)};
    run(backward);
    expect("dx", backward.dx, expected.dx);
    expect("dgamma", backward.dgamma, expected.dgamma);
  }
}

TEST_P(KernelTest, LayerScale) {
  for (const auto& [rows, channels] : kRowShapes) {
    SCOPED_TRACE(channels);
    const int count = rows * channels;
    const Values x = random(count);
    const Values scale = random(channels, 1, 0, kF32);
    const Values residual = random(count, 1, 0, kF32);
    const Values dy = random(count, 1, 0, kF32);
    Values y(count);
    Values dx(count);
    Values dscale(channels);
    for (int index = 0; index < count; ++index) {
      y[index] = residual[index] + scale[index % channels] * x[index];
      dx[index] = scale[index % channels] * dy[index];
      dscale[index % channels] += dy[index] * x[index];
    }
    const LayerScaleForward forward{
        .x = input(x), .scale = input(scale, kF32), .residual = input(residual, kF32), .y = output(count, kF32)};
    run(forward);
    expect("y", forward.y, y);
    const LayerScaleBackward backward{.x = forward.x,
                                      .scale = forward.scale,
                                      .dy = input(dy, kF32),
                                      .dx = sink(count),
                                      .dscale = sink(channels, kF32)};
    run(backward);
    expect("dx", backward.dx, dx);
    expect("dscale", backward.dscale, dscale);
  }
}

TEST_P(KernelTest, Gelu) {
  // Errors are judged by the largest result, so the negative tail and the far ends come by themselves.
  for (const Values& x : {random(1003), random(256, 0.5, -2.5), random(33000, 3), Values{-0x1p100, -40, -8, 0, 1},
                          Values{8, 40}, Values{0x1p60}}) {
    const auto count = static_cast<int>(x.size());
    SCOPED_TRACE(count);
    const Values dy = random(count);
    const reference::Differentiated expected = reference::gelu(x, dy);
    const GeluForward forward{input(x), output(count)};
    run(forward);
    expect("y", forward.y, expected.y, dtype() == kF32 ? 2 : 1);
    const GeluBackward backward{.x = forward.x, .dy = input(dy), .dx = sink(count)};
    run(backward);
    expect("dx", backward.dx, expected.dx);
  }
}

TEST_P(KernelTest, Bicubic) {
  for (const auto& [in, height, width] : {std::tuple(MapShape{1, 37, 37, 2}, 16, 3),
                                          {{2, 3, 5, 19}, 7, 11},
                                          {{1, 4, 4, 3}, 4, 4},
                                          {{2, 1, 2, 1}, 3, 1}}) {
    SCOPED_TRACE(height);
    const MapShape out{in.images, height, width, in.channels};
    const Values x = random(in.count());
    const Values dy = random(out.count());
    const reference::Differentiated expected = reference::resize_bicubic(in, height, width, x, dy);
    const Bicubic forward{.from_shape = in, .to_shape = out, .from = input(x, kF32), .to = sink(out.count(), kF32)};
    run(forward);
    expect("y", forward.to, expected.y);
    const Bicubic backward{
        .from_shape = out, .to_shape = in, .backward = true, .from = input(dy, kF32), .to = sink(in.count(), kF32)};
    run(backward);
    expect("dx", backward.to, expected.dx);
  }
}

TEST_P(KernelTest, FusedLinear) {
  struct Case {
    int rows, inputs, outputs, layers;
    bool gelu, residual;
  };
  // The deepest takes a CPU's rows in several slices.
  for (const auto& [rows, inputs, outputs, layers, gelu, residual] :
       {Case{1, 2, 1, 1, false, false}, Case{19, 22, 40, 3, false, false}, Case{16, 64, 67, 1, true, false},
        Case{37, 30, 36, 1, false, true}, Case{9, 8, 5, 2, true, true}, Case{75, 8192, 2, 1, false, false}}) {
    SCOPED_TRACE(rows);
    const int columns = layers * outputs;
    const Values x = random(rows * inputs);
    const Values scale = random(columns, 1, 0, kF32);
    const Values stream = random(rows * columns, 1, 0, kF32);
    FusedLinear call{.x = input(x),
                     .layers = layers,
                     .gelu = gelu,
                     .scale = residual ? input(scale, kF32) : In{},
                     .residual = residual ? input(stream, kF32) : In{},
                     .y = output(rows * columns, residual ? kF32 : dtype())};
    Values y(rows * columns);
    for (int layer = 0; layer < layers; ++layer) {
      const Values weight = random(outputs * inputs, 1 / std::sqrt(inputs));
      const Values bias = random(outputs, 1, 0, kF32);
      call.weights[layer] = input(weight);
      call.biases[layer] = input(bias, kF32);
      for (int index = 0; index < rows * outputs; ++index) {
        const double* row = &x[index / outputs * inputs];
        y[index / outputs * columns + layer * outputs + index % outputs] =
            std::inner_product(row, row + inputs, &weight[index % outputs * inputs], bias[index % outputs]);
      }
    }
    if (gelu) y = reference::gelu(y, y).y;
    for (int index = 0; residual && index < rows * columns; ++index) {
      y[index] = stream[index] + scale[index % columns] * y[index];
    }
    run(call);
    expect("y", call.y, y, 2, dtype());
  }
}

TEST_P(KernelTest, Attention) {
  // The last has scores in the hundreds, whose exponentials would overflow.
  for (const auto& [shape, scale] : {std::pair(AttentionShape{1, 1, 1, 8}, 1.0),
                                     {{2, 5, 3, 24}, 1.0},
                                     {{1, 32, 2, 16}, 1.5},
                                     {{1, 83, 1, 64}, 1.0},
                                     {{1, 34, 1, 8}, 8.0}}) {
    SCOPED_TRACE(shape.tokens);
    const int count = shape.images * shape.tokens * shape.channels();
    const Values qkv = random(3 * count, scale);
    const Values dy = random(count);
    const reference::Attention expected =
        reference::attention({shape.images, shape.tokens, shape.heads, shape.head_size}, qkv, dy);
    const double slack = dtype() == kF32 ? scale : 2;
    const AttentionForward forward{.shape = shape,
                                   .qkv = input(qkv),
                                   .y = output(count),
                                   .log_sums = output(shape.sequences() * shape.tokens, kF32)};
    run(forward);
    expect("y", forward.y, expected.y, slack);
    const FirstTokenAttention first{.shape = shape,
                                    .qkv = forward.qkv,
                                    .log_sums = reading(forward.log_sums),
                                    .shares = output(shape.images * shape.tokens, kF32)};
    run(first);
    expect("shares", first.shares, expected.first_token, slack, dtype());
    const AttentionBackward backward{.shape = shape,
                                     .qkv = forward.qkv,
                                     .y = reading(forward.y),
                                     .log_sums = first.log_sums,
                                     .dy = input(dy),
                                     .dqkv = sink(3 * count)};
    run(backward);
    expect("dqkv", backward.dqkv, expected.dqkv, slack * scale);
  }
}

TEST_P(KernelTest, RankMaskPutsTheEarlierOfEqualScoresFirst) {
  const RankMask call{.scores = input({3, 9, -1, 4, 0, 2, 2, 7, 2, 2}, kF32),
                      .mask = output(10, kF32),
                      .columns = 5,
                      .begin = 1,
                      .end = 3};
  run(call);
  EXPECT_EQ(read(call.mask), (Values{1, 0, 0, 1, 0, 1, 1, 0, 0, 0}));
}

}  // namespace
}  // namespace infoflow::kernels
