// Batch norm, LeakyReLU and 2x2 max-pooling in one pass.
//
// Norm and activation are monotonic in each channel, so a window's winner can be chosen before either is applied:
// its largest input where the scale is positive, and its smallest where it is negative. Only winners receive a
// gradient, so the backward sums read a quarter of the map.
#pragma once

#include <cmath>

#include "kernels/elementwise.h"

namespace infoflow::kernels {

// The mean and biased variance of each channel of x[rows, channels].
struct ChannelMoments {
  static constexpr const char* name = "channel_moments";
  In x;
  Out mean, variance;
  Out workspace;

  void views(auto&& visit) { visit(x, mean, variance, workspace); }

  // From the sums of (x - pivot) and of its square. A pivot near the mean keeps the variance from cancelling.
  INFOFLOW_HD void finish(int channel, float pivot, double sum, double squares) const {
    const int rows = x.count / mean.count;
    const double offset = sum / rows;
    const double spread = squares / rows - offset * offset;
    mean.as()[channel] = static_cast<float>(pivot + offset);
    variance.as()[channel] = spread < 0.0 ? 0.0F : static_cast<float>(spread);
  }
};

// What the forward and backward passes share. All views are fp32 [channels].
struct Normalization {
  MapShape in;
  In mean, variance, gamma, beta;
  float epsilon = 1e-5F;
  float slope = 1.0F;  // 1 is no activation, 0 is ReLU
  bool pool = false;   // an odd last row or column is dropped

  void views(auto&& visit) { visit(mean, variance, gamma, beta); }

  INFOFLOW_HD MapShape out() const { return pool ? MapShape{in.images, in.height / 2, in.width / 2, in.channels} : in; }
  INFOFLOW_HD float inverse_deviation(float spread) const {
#ifdef __CUDA_ARCH__
    return rsqrtf(spread + epsilon);
#else
    return 1.0F / sqrtf(spread + epsilon);
#endif
  }
};

// For floats and for the CPU's vectors. A NaN candidate wins, so that it reaches the loss.
template <class T>
INFOFLOW_HD T pool_winner(T best, T candidate, T scale) {
  return candidate * scale <= best * scale ? best : (best == best ? candidate : best);  // NOLINT(misc-redundant-*)
}

// The first input of a window that equals the winner takes the window's gradient.
template <class T>
INFOFLOW_HD T claim(T& unclaimed, T input, T winner) {
  const T taken = input == winner ? unclaimed : T{};
  unclaimed = input == winner ? T{} : unclaimed;
  return taken;
}

struct NormForward {
  static constexpr const char* name = "norm_forward";
  Normalization norm;
  In x;
  Out y;
  Out winners;                         // optional, when pooling: the x that each y came from
  Out running_mean, running_variance;  // optional: moved towards this batch's moments
  float momentum = 0.0F;
  In residual;  // optional, without pooling: added before the activation

  void views(auto&& visit) {
    norm.views(visit);
    visit(x, y, winners, running_mean, running_variance, residual);
  }

  INFOFLOW_HD void update_running_moments(int channel) const {
    const auto rows = static_cast<float>(norm.in.pixels());
    const float unbiased = norm.variance.as()[channel] * (rows > 1.0F ? rows / (rows - 1.0F) : 1.0F);
    running_mean.as()[channel] += momentum * (norm.mean.as()[channel] - running_mean.as()[channel]);
    running_variance.as()[channel] += momentum * (unbiased - running_variance.as()[channel]);
  }
};

struct NormBackward {
  static constexpr const char* name = "norm_backward";
  Normalization norm;
  bool batch_moments = true;  // false when the moments are constants, as in evaluation
  In x;
  In winners;  // x itself without pooling
  In dy;
  Sink dx;  // may be x
  Sink dgamma, dbeta;
  Out workspace;

  void views(auto&& visit) {
    norm.views(visit);
    visit(x, winners, dy, dx, dgamma, dbeta, workspace);
  }

  // With g the gradient behind the activation, takes the sums of g and of g (x - mean). Leaves the two terms of
  // dx = scale g + terms[channel] + terms[channels + channel] (x - mean).
  INFOFLOW_HD void finish(int channel, float sum, float centred_sum, float* terms) const {
    const float inverse = norm.inverse_deviation(norm.variance.as()[channel]);
    if (dgamma) dgamma.put(channel, centred_sum * inverse);
    if (dbeta) dbeta.put(channel, sum);
    const float share = batch_moments ? -norm.gamma.as()[channel] * inverse / static_cast<float>(norm.in.pixels()) : 0;
    terms[channel] = share * sum;
    terms[norm.in.channels + channel] = share * centred_sum * inverse * inverse;
  }
};

}  // namespace infoflow::kernels
