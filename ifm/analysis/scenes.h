// What an image's scene, the patches that a transformer attends to least, says of its label.
#pragma once

#include "ifm/analysis/linear_fit.h"

namespace infoflow {

// Each row's coordinates along at most so many of the strongest directions of the standardised table.
FeatureTable principal_components(const FeatureTable& table, int count, Device device);

// A few of those. Attention leaks the subject into every patch, but faintly, so the weaker directions would give its
// class away.
FeatureTable scene_components(const FeatureTable& scenes, int classes, Device device);

struct SceneGuess {
  // [rows, classes], each from a classifier that was fitted without that row. A class with too few rows for that gets
  // the probability of chance, and so does every class in its rows.
  FeatureTable log_probabilities;
  std::vector<int> classes;  // each row's likeliest, or -1 in the rows of such a class
};

// The request gives every row's label and weight. Its penalty is not read.
SceneGuess guess_from_scenes(const FeatureTable& scenes, const FitRequest& request, Device device);

}  // namespace infoflow
