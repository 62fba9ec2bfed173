#include "ifm/methods/refit.h"

#include <algorithm>
#include <cmath>

#include "ifm/settings/descent.h"

namespace infoflow {
namespace {

constexpr int kFolds = 3;
// A row counts as partly right within about this share of the margins' spread, which steadies the threshold.
constexpr double kBlur = 0.15;
constexpr int kHalvings = 30;

double weighted_accuracy(const FeatureTable& logits, const std::vector<int>& labels,
                         const std::vector<float>& weights) {
  double right = 0;
  double total = 0;
  for (int row = 0; row < logits.rows(); ++row) {
    if (likeliest(logits.row(row)) == labels[row]) right += weights[row];
    total += weights[row];
  }
  return right / total;
}

// The margin of the second class over the first at which both have the same weight of right rows.
double level_threshold(const FeatureTable& logits, const FitRequest& request) {
  std::vector<double> margins;
  double squares = 0;
  for (int row = 0; row < logits.rows(); ++row) {
    margins.push_back(logits.row(row)[1] - logits.row(row)[0]);
    squares += margins.back() * margins.back();
  }
  const double blur = kBlur * std::sqrt(squares / logits.rows());
  if (blur == 0) return 0;
  double low = std::ranges::min(margins);
  double high = std::ranges::max(margins);
  for (int halving = 0; halving < kHalvings; ++halving) {
    const double threshold = (low + high) / 2;
    double lead = 0;  // of the second class
    for (int row = 0; row < logits.rows(); ++row) {
      const double above = 1 / (1 + std::exp((threshold - margins[row]) / blur));
      lead += request.weights[row] * (request.labels[row] == 1 ? above : above - 1);
    }
    (lead > 0 ? low : high) = threshold;
  }
  return low;
}

}  // namespace

Trial cross_validate(const LinearFit& fit, const FitRequest& request, const Search& search) {
  std::vector<double> penalties = search.penalties;
  for (double& penalty : penalties) penalty /= request.classes;
  if (request.penalty > 0) penalties = {request.penalty};
  const std::vector<FeatureTable> logits = fit.out_of_fold_logits(request, penalties, kFolds);
  std::vector<double> accuracies(logits.size());
  std::ranges::transform(logits, accuracies.begin(), [&](const FeatureTable& table) {
    return weighted_accuracy(table, request.labels, search.weights);
  });
  const double best = std::ranges::max(accuracies);
  const auto winner =
      std::ranges::find_if(accuracies, [&](double each) { return each >= best - search.slack; }) - accuracies.begin();
  return {.penalty = penalties[winner], .best_accuracy = best, .logits = logits[winner]};
}

LinearHead fit_levelled(const LinearFit& fit, const FitRequest& request, const Trial& trial) {
  LinearHead head = fit.path(request, {trial.penalty})[0];
  const auto fills_folds = [&](int label) { return std::ranges::count(request.labels, label) >= kFolds; };
  if (request.classes == 2 && fills_folds(0) && fills_folds(1)) {
    head.bias[1] -= static_cast<float>(level_threshold(trial.logits, request));
  }
  return head;
}

HeadInfo Refitting::plain_head() {
  return {.name = "plain", .help = "was fitted to the training images as they are, for comparison"};
}

std::vector<Phase> Refitting::phases() {
  const auto solve = [this](const PhaseContext& context) {
    const Embedded& training = context.inference.embed({.part = Part::train});
    const LinearHead robust = robust_head(training, context);
    FitRequest request = fit_request(settings_, context);
    request.labels = training.labels();
    request.penalty = 0;  // a fair baseline has its own
    network_.set_head(LinearFit(training.features, network_.target().device)(request), plain_head().name);
    network_.set_head(robust);
  };
  const Phase heads{.name = "heads", .kind = Phase::Kind::fit, .run = solve};
  return descends(settings_) ? std::vector{descent(), heads} : std::vector{heads};
}

}  // namespace infoflow
