// Three ways to sort images into a few values of a cue. Each learns its rule from the fitted half, and takes as many
// values as tell the class most clearly in the held-out half. The rule reads no label, so any image gets its own value.
#pragma once

#include <functional>
#include <string>

#include "ifm/analysis/audit/halves.h"
#include "ifm/analysis/feature_table.h"

namespace infoflow::audit {

inline constexpr int kMostValues = 32;

struct Values {
  std::vector<std::string> names;  // empty ones for values that only examples can describe
  std::vector<int> of_item;
  // How firmly each item has its value: 0 on the boundary to another, and 1 at the value's centre.
  std::vector<float> margins;
  int tried = 1;  // how many rules the held-out half chose from

  int count() const { return static_cast<int>(names.size()); }
};

// The commonest texts, and one value for the rest.
Values sort_by_text(const std::vector<std::string>& texts, const Halves& halves);

// Ranges of a number. `text_of` writes one for the values' names.
Values sort_by_number(const std::vector<float>& numbers, const Halves& halves,
                      const std::function<std::string(float)>& text_of);

// Clusters of points, which have a row for each item.
Values sort_by_cluster(const FeatureTable& points, const Halves& halves);

}  // namespace infoflow::audit
