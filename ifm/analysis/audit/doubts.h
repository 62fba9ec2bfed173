// The labels that are likeliest to be wrong.
#pragma once

#include "ifm/analysis/audit/collection.h"

namespace infoflow::audit {

struct Doubt {
  int item = 0;
  int suggested = 0;
  double probability = 0, of_label = 0;  // of the suggested class, and of the given one
};

struct Doubts {
  double accuracy = 0;        // of the classifier that has them, as the mean over classes
  std::vector<Doubt> labels;  // the strongest first
};

// From a linear classifier on the features, which judges each image without having been fitted to it.
Doubts doubt_labels(const std::vector<Item>& items, const FeatureTable& features, int classes, Device device,
                    const Watch& watch);

}  // namespace infoflow::audit
