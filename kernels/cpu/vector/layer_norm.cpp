#include "kernels/layer_norm.h"

#include "kernels/cpu/vector/functions.h"
#include "kernels/cpu/vector/rows.h"

namespace infoflow::kernels::cpu::INFOFLOW_ISA {
namespace {

// The mean over a row of term(at, lanes), which is zero in the lanes past the row's end.
template <class Term>
INFOFLOW_INLINE float row_mean(int channels, Term&& term) {
  Vec total{};
  for_each_vector(channels, [&](int at, int lanes) INFOFLOW_INLINE_LAMBDA { total += term(at, lanes); });
  return total_of(total) / static_cast<float>(channels);
}

INFOFLOW_INLINE Vec normalized(const LayerNormBackward& call, int row, int at, int lanes) {
  const float* moments = call.moments.as() + 2 * row;
  return (load_at(call.x, row * call.channels() + at, lanes) - moments[0]) * moments[1];
}

void input_gradient(const LayerNormBackward& call) {
  const int channels = call.channels();
  for_each_row(call.rows(), channels, [call, channels](int row) {
    const auto scaled_dy = [&](int at, int lanes) INFOFLOW_INLINE_LAMBDA {
      return load_at(call.dy, row * channels + at, lanes) * load(call.gamma.as() + at, lanes);
    };
    const float mean = row_mean(channels, scaled_dy);
    const float slope = row_mean(channels, [&](int at, int lanes) INFOFLOW_INLINE_LAMBDA {
      return scaled_dy(at, lanes) * normalized(call, row, at, lanes);
    });
    const float inverse_deviation = call.moments.as()[2 * row + 1];
    for_each_vector(channels, [&](int at, int lanes) INFOFLOW_INLINE_LAMBDA {
      const Vec centred = scaled_dy(at, lanes) - mean - slope * normalized(call, row, at, lanes);
      put_at(call.dx, row * channels + at, centred * inverse_deviation, lanes);
    });
  });
}

}  // namespace

template <>
void run(const LayerNormForward& call) {
  const int channels = call.channels();
  for_each_row(call.rows(), channels, [call, channels](int row) {
    const auto x = [&](int at, int lanes)
                       INFOFLOW_INLINE_LAMBDA { return load_at(call.x, row * channels + at, lanes); };
    const float mean = row_mean(channels, x);
    const float variance = row_mean(channels, [&](int at, int lanes) INFOFLOW_INLINE_LAMBDA {
      const Vec centred = first_lanes(x(at, lanes) - mean, lanes);
      return centred * centred;
    });
    const float inverse_deviation = 1.0F / __builtin_sqrtf(variance + call.epsilon);
    for_each_vector(channels, [&](int at, int lanes) INFOFLOW_INLINE_LAMBDA {
      const Vec scale = inverse_deviation * load(call.gamma.as() + at, lanes);
      const Vec y = (x(at, lanes) - mean) * scale + load(call.beta.as() + at, lanes);
      put_at(overwriting(call.y), row * channels + at, y, lanes);
    });
    if (!call.moments) return;
    call.moments.as()[2 * row] = mean;
    call.moments.as()[2 * row + 1] = inverse_deviation;
  });
}

template <>
std::int64_t workspace_floats(const LayerNormBackward& call) {
  return column_sum_floats(call.rows(), call.dgamma);
}

template <>
void run(const LayerNormBackward& call) {
  if (call.dx) input_gradient(call);
  if (!call.dgamma) return;
  sum_columns(call.rows(), call.dgamma, call.workspace, [&](int row, int at, int lanes) INFOFLOW_INLINE_LAMBDA {
    return load_at(call.dy, row * call.channels() + at, lanes) * normalized(call, row, at, lanes);
  });
}

}  // namespace infoflow::kernels::cpu::INFOFLOW_ISA
