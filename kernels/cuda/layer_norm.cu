// A warp takes a row. It reads the row more than once, but all reads after the first find it in L1.
#include <cmath>

#include "kernels/cuda/rows.cuh"
#include "kernels/layer_norm.h"

namespace infoflow::kernels::cuda {
namespace {

INFOFLOW_DEVICE int warp_row() { return block_x() * kWarps + warp_index(); }

// Calls visit(channel) for the first channel of each of this lane's packs.
template <int kWidth, class Visit>
INFOFLOW_DEVICE void for_each_pack(int channels, Visit&& visit) {
  for (int channel = lane_index() * kWidth; channel < channels; channel += kWarp * kWidth) visit(channel);
}

INFOFLOW_DEVICE float row_mean(float lane_total, int channels) {
  return warp_sum(lane_total) / static_cast<float>(channels);
}

template <int kWidth>
__global__ void __launch_bounds__(kThreads)
    layer_norm_forward(const __grid_constant__ LayerNormForward call, int rows) {
  const int row = warp_row();
  if (row >= rows) return;
  const int channels = call.channels();
  float total = 0.0F;
  for_each_pack<kWidth>(channels, [&](int channel) {
    for (const float x : load_at<kWidth>(call.x, row * channels + channel)) total += x;
  });
  const float mean = row_mean(total, channels);
  float squares = 0.0F;
  for_each_pack<kWidth>(channels, [&](int channel) {
    for (const float x : load_at<kWidth>(call.x, row * channels + channel)) squares += (x - mean) * (x - mean);
  });
  const float inverse_deviation = 1.0F / sqrtf(row_mean(squares, channels) + call.epsilon);
  for_each_pack<kWidth>(channels, [&](int channel) {
    Floats<kWidth> values = load_at<kWidth>(call.x, row * channels + channel);
    const Floats<kWidth> gamma = load<kWidth>(call.gamma.as() + channel);
    const Floats<kWidth> beta = load<kWidth>(call.beta.as() + channel);
#pragma unroll
    for (int i = 0; i < kWidth; ++i) values[i] = (values[i] - mean) * inverse_deviation * gamma[i] + beta[i];
    put_at(overwriting(call.y), row * channels + channel, values);
  });
  if (call.moments && lane_index() == 0) store(call.moments.as() + 2 * row, Floats<2>{mean, inverse_deviation});
}

template <int kWidth>
struct BackwardPack {
  Floats<kWidth> normalized, scaled_dy;

  INFOFLOW_DEVICE BackwardPack(const LayerNormBackward& call, int row, int channel)
      : normalized(load_at<kWidth>(call.x, row * call.channels() + channel)),
        scaled_dy(load_at<kWidth>(call.dy, row * call.channels() + channel)) {
    const Floats<2> moments = load<2>(call.moments.as() + 2 * row);
    const Floats<kWidth> gamma = load<kWidth>(call.gamma.as() + channel);
#pragma unroll
    for (int i = 0; i < kWidth; ++i) {
      normalized[i] = (normalized[i] - moments[0]) * moments[1];
      scaled_dy[i] *= gamma[i];
    }
  }
};

template <int kWidth>
__global__ void __launch_bounds__(kThreads)
    layer_norm_backward(const __grid_constant__ LayerNormBackward call, int rows) {
  const int row = warp_row();
  if (row >= rows) return;
  const int channels = call.channels();
  float total = 0.0F;
  float products = 0.0F;
  for_each_pack<kWidth>(channels, [&](int channel) {
    const BackwardPack<kWidth> pack(call, row, channel);
#pragma unroll
    for (int i = 0; i < kWidth; ++i) {
      total += pack.scaled_dy[i];
      products += pack.scaled_dy[i] * pack.normalized[i];
    }
  });
  const float mean = row_mean(total, channels);
  const float slope = row_mean(products, channels);
  const float inverse_deviation = call.moments.as()[2 * row + 1];
  for_each_pack<kWidth>(channels, [&](int channel) {
    const BackwardPack<kWidth> pack(call, row, channel);
    Floats<kWidth> dx;
#pragma unroll
    for (int i = 0; i < kWidth; ++i)
      dx[i] = (pack.scaled_dy[i] - mean - slope * pack.normalized[i]) * inverse_deviation;
    put_at(call.dx, row * channels + channel, dx);
  });
}

struct GammaGradient {
  In x, moments, dy;

  void views(auto&& visit) { visit(x, moments, dy); }
  INFOFLOW_DEVICE float operator()(int row, int index) const {
    return dy.load(index) * (x.load(index) - moments.as()[2 * row]) * moments.as()[2 * row + 1];
  }
};

}  // namespace

template <>
void run(const LayerNormForward& call) {
  with_width(call.channels(), [&]<int kWidth>() {
    launch(layer_norm_forward<kWidth>, ceil_div(call.rows(), kWarps), kThreads, 0, call, call.rows());
  });
}

template <>
std::int64_t workspace_floats(const LayerNormBackward& call) {
  return column_sum_floats(call.rows(), call.dgamma);
}

template <>
void run(const LayerNormBackward& call) {
  if (call.dx) {
    with_width(call.channels(), [&]<int kWidth>() {
      launch(layer_norm_backward<kWidth>, ceil_div(call.rows(), kWarps), kThreads, 0, call, call.rows());
    });
  }
  if (call.dgamma) {
    sum_columns(call.rows(), call.dgamma, call.workspace,
                GammaGradient{.x = call.x, .moments = call.moments, .dy = call.dy});
  }
}

}  // namespace infoflow::kernels::cuda
