// A share of trials, and how far chance could have moved it.
#pragma once

namespace infoflow {

struct Interval {
  double low = 0, high = 1;
};

// The deviations of a normal variable that cover 95% of it.
inline constexpr double kDeviationsOf95 = 1.959963984540054;

// Wilson's score interval, which also holds with few trials and near 0 and 1. It is [0, 1] with no trials.
Interval wilson_interval(double successes, double trials, double deviations = kDeviationsOf95);

struct Proportion {
  int hits = 0, trials = 0;

  // From a share that was stored without its count of hits.
  static Proportion near(double share, int trials);

  void add(bool is_hit) {
    ++trials;
    hits += is_hit ? 1 : 0;
  }
  // NaN with no trials.
  double value() const { return static_cast<double>(hits) / trials; }
  // Of 95%.
  Interval interval() const { return wilson_interval(hits, trials); }
};

}  // namespace infoflow
