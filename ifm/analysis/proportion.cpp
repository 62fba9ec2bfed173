#include "ifm/analysis/proportion.h"

#include <algorithm>
#include <cmath>

namespace infoflow {

Interval wilson_interval(double successes, double trials, double deviations) {
  if (trials <= 0) return {};
  const double squared = deviations * deviations;
  const double centre = (successes + squared / 2) / (trials + squared);
  const double reach =
      deviations * std::sqrt(successes * (trials - successes) / trials + squared / 4) / (trials + squared);
  // Rounding must not leave the share itself outside.
  const double share = successes / trials;
  return {.low = std::clamp(centre - reach, 0.0, share), .high = std::clamp(centre + reach, share, 1.0)};
}

Proportion Proportion::near(double share, int trials) {
  return {.hits = static_cast<int>(std::lround(share * trials)), .trials = trials};
}

}  // namespace infoflow
