// How well a cue's values tell the class, on images from which nothing was learned.
#pragma once

#include "ifm/analysis/audit/values.h"
#include "ifm/analysis/proportion.h"

namespace infoflow::audit {

struct Evidence {
  std::vector<int> guesses;  // the class that each value points to, in the fitted half
  // Of those guesses in the held-out half, as the mean over its classes.
  double accuracy = 0, chance = 0;
  Interval interval;
  Information information;
  // The logarithm of an e-value: if class and cue are unrelated, it passes log(k) at most one time in k.
  double surprise = 0;
  // 1 if there are gaps between the values, as with a stamp, and 0 if they are slices of one spread, as in nature.
  double crispness = 0;
};

Evidence weigh(const Values& values, const Halves& halves);

// The share of information, discounted where the values are not crisp. Honest pictures differ by class in colour and
// texture too, but by degrees.
double clarity(const Values& values, const Half& half);

}  // namespace infoflow::audit
