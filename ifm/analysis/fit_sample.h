// The labelled rows of a request to LinearFit, checked, and with nothing left implicit.
#pragma once

#include "ifm/analysis/linear_fit.h"

namespace infoflow {

struct FitSample {
  FitSample(const FitRequest& request, int table_rows);

  int size() const { return static_cast<int>(rows.size()); }
  int weighted_rows() const;
  // The rows of each fold, as places in `rows`. Each class is dealt evenly over the folds, in a random order. Rows that
  // have no weight go to the first.
  std::vector<std::vector<int>> deal(int folds, int seed) const;

  std::vector<int> rows;
  std::vector<float> weights;
  // Only the classes that have weight are fitted. `labels` are places in `classes`, and 0 for a row with no weight.
  std::vector<int> classes, labels;
  std::vector<int> class_sizes;  // in rows that have weight
  std::vector<float> offsets;    // [rows, fitted classes], or none
};

}  // namespace infoflow
