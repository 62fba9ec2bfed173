// From one example's logits to its probabilities, on the host.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

namespace infoflow {

// A class's log-probability is its logit less this.
inline double log_normaliser(std::span<const float> logits) {
  const double peak = std::ranges::max(logits);
  double total = 0;
  for (const float logit : logits) total += std::exp(logit - peak);
  return peak + std::log(total);
}

inline std::vector<double> softmax(std::span<const float> logits) {
  const double normaliser = log_normaliser(logits);
  std::vector<double> probabilities;
  probabilities.reserve(logits.size());
  for (const float logit : logits) probabilities.push_back(std::exp(logit - normaliser));
  return probabilities;
}

}  // namespace infoflow
