#include "ifm/analysis/fit_sample.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "engine/ops.h"

namespace infoflow {

FitSample::FitSample(const FitRequest& request, int table_rows) : rows(request.rows), weights(request.weights) {
  if (rows.empty()) {
    rows.resize(table_rows);
    std::iota(rows.begin(), rows.end(), 0);
  }
  if (weights.empty()) weights.assign(rows.size(), 1.0F);
  require(request.labels.size() == rows.size() && weights.size() == rows.size(),
          "a fit to {} rows has {} labels and {} weights", rows.size(), request.labels.size(), weights.size());
  std::vector<int> sizes(std::max(request.classes, 0));
  for (int index = 0; index < size(); ++index) {
    const int label = request.labels[index];
    require(rows[index] >= 0 && rows[index] < table_rows, "a table of {} rows has no row {}", table_rows, rows[index]);
    require(label >= 0 && label < request.classes, "a fit to {} classes has the label {}", request.classes, label);
    require(weights[index] >= 0 && std::isfinite(weights[index]), "a row cannot have the weight {}", weights[index]);
    if (weights[index] > 0) ++sizes[label];
  }
  std::vector<int> places(sizes.size());
  for (int label = 0; label < request.classes; ++label) {
    if (sizes[label] == 0) continue;
    places[label] = static_cast<int>(classes.size());
    classes.push_back(label);
    class_sizes.push_back(sizes[label]);
  }
  require(!classes.empty(), "a fit needs a row whose weight is above zero");
  for (int index = 0; index < size(); ++index) labels.push_back(weights[index] > 0 ? places[request.labels[index]] : 0);
  if (request.offsets.values.empty()) return;
  require(request.offsets.rows() == size() && request.offsets.columns == request.classes,
          "a fit to {} rows and {} classes has {} by {} offsets", size(), request.classes, request.offsets.rows(),
          request.offsets.columns);
  for (int index = 0; index < size(); ++index) {
    for (const int label : classes) offsets.push_back(request.offsets.row(index)[label]);
  }
}

int FitSample::weighted_rows() const { return std::accumulate(class_sizes.begin(), class_sizes.end(), 0); }

std::vector<std::vector<int>> FitSample::deal(int folds, int seed) const {
  // A class goes on where the one before has stopped, so that small classes do not all land in the first folds.
  std::vector<int> turns(classes.size());
  std::exclusive_scan(class_sizes.begin(), class_sizes.end(), turns.begin(), 0);
  const RandomStream random = random_stream(seed, "folds");
  std::vector<std::vector<int>> dealt(folds);
  for (int place = 0; place < size(); ++place) {
    const int index = random.permuted(place, size(), 0);
    const bool has_weight = weights[index] > 0;
    dealt[has_weight ? turns[labels[index]] % folds : 0].push_back(index);
    if (has_weight) ++turns[labels[index]];
  }
  return dealt;
}

}  // namespace infoflow
