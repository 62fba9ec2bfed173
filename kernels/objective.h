// The bounds F that a critic maximises, from its scores V on joint pairs (P) and marginal pairs (Q).
//
//   jsd          2 log 2 - E_P[softplus(-V)] - E_Q[softplus(V)]
//   sigmoid_log  E_P[sigmoid(V)] + log E_Q[1 - sigmoid(V)]
//   printed      E_P[sigmoid(V)] - log E_Q[1 - sigmoid(V)]
//   dv           E_P[V] - log E_Q[exp V]
//   nwj          E_P[V] - E_Q[exp(V - 1)]
#pragma once

#include <algorithm>
#include <limits>

#include "kernels/elementwise.h"

namespace infoflow::kernels {

enum class Bound : std::uint8_t { jsd, sigmoid_log, printed, dv, nwj };

INFOFLOW_HD bool takes_log_of_mean(Bound bound) { return bound != Bound::jsd && bound != Bound::nwj; }

// Past this exponent, nwj's exp continues along its tangent, so that F and its gradient stay finite.
inline constexpr float kLargestNwjExponent = 20.0F;

// The sums over some pairs. The marginal sum is `marginal * exp(log_scale)`, so it cannot overflow.
struct BoundSums {
  float joint = 0.0F, marginal = 0.0F, log_scale = std::numeric_limits<float>::lowest();

  INFOFLOW_HD void add(const BoundSums& other) {
    joint += other.joint;
    if (other.log_scale == log_scale) {
      marginal += other.marginal;
    } else if (other.log_scale < log_scale) {
      marginal += other.marginal * expf(other.log_scale - log_scale);
    } else {
      marginal = marginal * expf(log_scale - other.log_scale) + other.marginal;
      log_scale = other.log_scale;
    }
  }
};

struct BoundForward {
  static constexpr const char* name = "bound_forward";
  Bound bound = Bound::jsd;
  In scores;  // fp32 [samples, 2]: joint, marginal
  Out value;
  Out normalizer;  // fp32 [2]: the marginal sum and its log_scale
  Out workspace;

  void views(auto&& visit) { visit(scores, value, normalizer, workspace); }

  INFOFLOW_HD int samples() const { return scores.count / 2; }
  INFOFLOW_HD BoundSums terms(int sample) const {
    const float joint = scores.as()[2 * sample];
    const float marginal = scores.as()[2 * sample + 1];
    if (bound == Bound::jsd) return {-softplus(-joint), softplus(marginal), 0.0F};
    if (bound == Bound::dv) return {joint, 1.0F, marginal};
    if (bound != Bound::nwj) return {sigmoid(joint), 1.0F, -softplus(marginal)};
    const float exponent = fminf(marginal - 1.0F, kLargestNwjExponent);
    return {joint, expf(exponent) * (1.0F + (marginal - 1.0F - exponent)), 0.0F};
  }
  INFOFLOW_HD void finish(const BoundSums& sums) const {
    const auto count = static_cast<float>(samples());
    const float marginal =
        takes_log_of_mean(bound) ? sums.log_scale + logf(sums.marginal / count) : sums.marginal / count;
    const float constant = bound == Bound::jsd ? 1.386294361F : 0.0F;
    *value.as() = constant + sums.joint / count + (bound == Bound::sigmoid_log ? marginal : -marginal);
    normalizer.as()[0] = sums.marginal;
    normalizer.as()[1] = sums.log_scale;
  }
};

struct BoundBackward {
  static constexpr const char* name = "bound_backward";
  Bound bound = Bound::jsd;
  In scores;
  In normalizer;  // only where `takes_log_of_mean`, so that the other bounds need not wait for the forward pass
  In dvalue;
  Sink dscores;

  void views(auto&& visit) { visit(scores, normalizer, dvalue, dscores); }

  INFOFLOW_HD int items() const { return scores.count / 2; }
  INFOFLOW_HD void compute(int sample) const {
    dscores.put(2 * sample, *dvalue.as() * joint_slope(scores.as()[2 * sample]) / static_cast<float>(items()));
    dscores.put(2 * sample + 1, *dvalue.as() * marginal_gradient(scores.as()[2 * sample + 1]));
  }
  INFOFLOW_HD float joint_slope(float score) const {
    if (bound == Bound::dv || bound == Bound::nwj) return 1.0F;
    return bound == Bound::jsd ? sigmoid(-score) : sigmoid(score) * sigmoid(-score);
  }
  INFOFLOW_HD float marginal_gradient(float score) const {
    if (bound == Bound::jsd) return -sigmoid(score) / static_cast<float>(items());
    if (bound == Bound::nwj) return -expf(fminf(score - 1.0F, kLargestNwjExponent)) / static_cast<float>(items());
    const float log_term = bound == Bound::dv ? score : -softplus(score);
    const float share = expf(log_term - normalizer.as()[1]) / normalizer.as()[0];
    if (bound == Bound::dv) return -share;
    return (bound == Bound::printed ? share : -share) * sigmoid(score);
  }
};

}  // namespace infoflow::kernels
