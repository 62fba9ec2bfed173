// Rows of floats on the host, one for each example.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

namespace infoflow {

struct FeatureTable {
  int columns = 0;
  std::vector<float> values;

  int rows() const { return columns == 0 ? 0 : static_cast<int>(values.size() / columns); }
  std::span<const float> row(int index) const {
    return std::span(values).subspan(static_cast<std::size_t>(index) * columns, columns);
  }
};

// The first class that has the largest logit.
inline int likeliest(std::span<const float> logits) {
  return static_cast<int>(std::ranges::max_element(logits) - logits.begin());
}

}  // namespace infoflow
