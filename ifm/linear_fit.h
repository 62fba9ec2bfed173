// Logistic regression on fixed features.
#pragma once

#include "engine/layers.h"

namespace infoflow {

// Rows of `columns` floats, on the host.
struct FeatureTable {
  int columns = 0;
  std::vector<float> values;

  int rows() const { return static_cast<int>(values.size() / columns); }
};

// For features as they are.
struct LinearHead {
  std::vector<float> weight, bias;
};

class LinearFit {
 public:
  // All rows set each column's scale, which needs no labels.
  LinearFit(const FeatureTable& features, Device device);

  // From the chosen `rows` and their labels, with the L2 penalty of a unit Gaussian prior.
  LinearHead operator()(const std::vector<int>& rows, const std::vector<int>& labels, int classes) const;

 private:
  const FeatureTable& features_;
  Device device_;
  std::vector<float> means_, scales_;
};

}  // namespace infoflow
