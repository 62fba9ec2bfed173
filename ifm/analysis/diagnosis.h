// What a test's outcomes tell beyond its figures: who is taken for whom, and whether confidence can be trusted.
#pragma once

#include <array>
#include <span>

#include "ifm/analysis/proportion.h"
#include "ifm/analysis/scores.h"

namespace infoflow {

// How many images of a label got a guess.
struct Confusion {
  int label = 0, guess = 0, images = 0;
};

struct Calibration {
  static constexpr int kBins = 10;  // of equal width in confidence, each with its lower edge

  struct Bin {
    Proportion right;
    double confidence = 0;  // the mean, if it has images
  };

  std::array<Bin, kBins> bins;
  double confidence = 0;  // the mean of all
  // The expected calibration error: the distance of a bin's accuracy from its confidence, averaged over the images.
  double error = 0;
  // The mean error of a perfectly calibrated model that had these confidences, by the normal approximation.
  double error_by_chance = 0;
};

struct Diagnosis {
  Proportion right;
  double commonest_share = 0;  // the accuracy of always guessing the commonest class
  std::vector<Proportion> by_class;
  std::map<std::pair<int, int>, Proportion> by_group;  // by label and cue
  std::vector<Confusion> confusions;                   // those with images, right ones too, from the most on
  Calibration calibration;
};

// There must be an outcome.
Diagnosis diagnose(std::span<const Outcome> outcomes, int classes);

// The ids of at most so many, the most confident first.
std::vector<int> confident_errors(std::span<const Outcome> outcomes, int most);

// Whether validation leads testing by five points or more, and by more than chance explains: their intervals part.
bool is_far_better(const Proportion& validation, const Proportion& test);

}  // namespace infoflow
