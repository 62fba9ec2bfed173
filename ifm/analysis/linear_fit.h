// Multinomial logistic regression on fixed features, solved to a tolerance.
#pragma once

#include <functional>

#include "engine/device.h"
#include "ifm/analysis/feature_table.h"

namespace infoflow {

// For features as they are. A class that had no weight in the fit is never guessed.
struct LinearHead {
  std::vector<float> weight, bias;  // [classes, columns] and [classes]
  double penalty = 0;               // that it was fitted with

  FeatureTable logits(const FeatureTable& features, Device device) const;
  std::vector<int> guesses(const FeatureTable& features, Device device) const;
};

struct FitRequest {
  std::vector<int> rows;       // of the table; all if empty
  std::vector<int> labels;     // one for each chosen row
  std::vector<float> weights;  // optional, likewise; only their ratios matter
  // Optional, likewise, with a column for each class. They are added to the logits in the loss, so the head need only
  // explain what they do not. No logits that come back include them.
  FeatureTable offsets;
  int classes = 0;
  int groups = 0;  // optional: how many pairs of label and cue the rows are spread evenly over
  // The factor on half the squared weights of the standardised features, against the weighted mean loss. Zero chooses
  // the one with the best Brier score on held-out rows, or 1 / rows with under five rows to a class or group.
  double penalty = 0;
  int seed = 0;                // of the folds
  std::function<void()> poll;  // called often; may throw
};

class LinearFit {
 public:
  static constexpr int kFolds = 5;

  // All rows set each column's scale, which needs no labels. The table must outlive this.
  // `emphasis` is optional, and multiplies each standardised column: the penalty bears harder on a smaller one.
  LinearFit(const FeatureTable& features, Device device, const std::vector<float>& emphasis = {});

  LinearHead operator()(const FitRequest& request) const;

  // These two are for choosing a penalty by a score of one's own, and do not read the request's. Each fit starts from
  // the one before, so list the strongest first.

  // A head for each penalty.
  std::vector<LinearHead> path(const FitRequest& request, const std::vector<double>& penalties) const;
  // For each penalty, the logits of each chosen row from a head that was fitted without that row's fold.
  std::vector<FeatureTable> out_of_fold_logits(const FitRequest& request, const std::vector<double>& penalties,
                                               int folds = kFolds) const;

 private:
  const FeatureTable& features_;
  Device device_;
  std::vector<float> scales_;
};

}  // namespace infoflow
