#include "ifm/analysis/linear_fit.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "engine/ops.h"
#include "ifm/analysis/fit_sample.h"
#include "ifm/analysis/logistic_problem.h"
#include "ifm/analysis/principal_axes.h"
#include "ifm/analysis/softmax.h"

namespace infoflow {
namespace {

using Solution = LogisticProblem::Solution;

// A share of the mean variance, so that a dead channel's rounding errors are not scaled up.
constexpr double kVarianceFloor = 0.05;
// For a head that is returned, and for one that is only scored.
constexpr double kTolerance = 1e-4;
constexpr double kFoldTolerance = 3e-2;
constexpr std::array kPenalties{1e2, 1e1, 1e0, 1e-1, 1e-2, 1e-3, 1e-4, 1e-5};
// From this penalty on, where fits grow slow, the search ends once the gains in score are both small and shrinking.
constexpr double kWeakPenalty = 1e-1;
constexpr double kSmallestGain = 1e-3;
// The search takes only as many folds as it needs to hold out this many rows.
constexpr int kEnoughHeldOut = 150;
// How far a class that was not fitted lies below the others, whose logits sum to zero.
constexpr float kAbsentLogit = -30.0F;

std::vector<float> weighted_means(const FeatureTable& features, const FitSample& sample) {
  std::vector<double> sums(features.columns);
  for (int index = 0; index < sample.size(); ++index) {
    const std::span<const float> row = features.row(sample.rows[index]);
    const double weight = sample.weights[index];
    for (std::size_t column = 0; column < row.size(); ++column) sums[column] += weight * row[column];
  }
  const double total = std::accumulate(sample.weights.begin(), sample.weights.end(), 0.0);
  for (double& sum : sums) sum /= total;
  return {sums.begin(), sums.end()};
}

// One request, as a problem on standardised and rotated features.
class Task {
 public:
  Task(const FeatureTable& features, const std::vector<float>& scales, const FitRequest& request, Device device)
      : sample(request, features.rows()),
        request_(request),
        scales_(scales),
        device_(device),
        means_(weighted_means(features, sample)) {
    std::vector<float> values;
    values.reserve(count_elements({sample.size(), features.columns}));
    for (const int row : sample.rows) {
      const std::span<const float> given = features.row(row);
      values.insert(values.end(), given.begin(), given.end());
      const std::span<float> own = std::span(values).last(given.size());
      for (std::size_t column = 0; column < own.size(); ++column)
        own[column] = (own[column] - means_[column]) * scales[column];
    }
    const Tensor standardised = Tensor::from(values, {sample.size(), features.columns}, device);
    values = std::vector<float>();
    axes_ = std::make_unique<PrincipalAxes>(standardised);
    problem = std::make_unique<LogisticProblem>(axes_->rotated(standardised), sample.labels, fitted_classes(),
                                                sample.offsets);
  }

  // Fits the other rows, and returns the logits of all, for the fitted classes.
  FeatureTable solve_without(const std::vector<int>& held_out, double penalty, Solution& solution) const {
    LogisticProblem::Goal goal{
        .weights = sample.weights, .penalty = penalty, .tolerance = kFoldTolerance, .poll = request_.poll};
    for (const int index : held_out) goal.weights[index] = 0;
    problem->solve(goal, solution);
    return {.columns = fitted_classes(), .values = problem->logits(solution)};
  }

  // Fits all rows.
  LinearHead solve(double penalty, Solution& solution) const {
    problem->solve({.weights = sample.weights, .penalty = penalty, .tolerance = kTolerance, .poll = request_.poll},
                   solution);
    const std::vector<float> rotated(solution.begin(), solution.end() - fitted_classes());
    const Shape shape{fitted_classes(), static_cast<int>(rotated.size()) / fitted_classes()};
    const std::vector<float> weights = axes_->original(Tensor::from(rotated, shape, device_)).to_floats();
    const std::size_t columns = scales_.size();
    LinearHead head{.weight = std::vector<float>(request_.classes * columns),
                    .bias = std::vector(request_.classes, kAbsentLogit),
                    .penalty = penalty};
    for (int fitted = 0; fitted < fitted_classes(); ++fitted) {
      double bias = solution[rotated.size() + fitted];
      for (std::size_t column = 0; column < columns; ++column) {
        const float weight = weights[fitted * columns + column] * scales_[column];
        head.weight[sample.classes[fitted] * columns + column] = weight;
        bias -= static_cast<double>(weight) * means_[column];
      }
      head.bias[sample.classes[fitted]] = static_cast<float>(bias);
    }
    return head;
  }

  int fitted_classes() const { return static_cast<int>(sample.classes.size()); }

  FitSample sample;
  std::unique_ptr<LogisticProblem> problem;

 private:
  const FitRequest& request_;
  const std::vector<float>& scales_;
  Device device_;
  std::vector<float> means_;
  std::unique_ptr<PrincipalAxes> axes_;
};

struct Choice {
  double penalty = 0;
  Solution start;
};

// The squared distance of the probabilities from the truth. The cross-entropy would follow a few confident mistakes,
// and so choose penalties that are too strong to guess well.
double brier_score(std::span<const float> logits, int label) {
  const std::vector<double> probabilities = softmax(logits);
  return std::inner_product(probabilities.begin(), probabilities.end(), probabilities.begin(), 0.0) -
         2 * probabilities[label] + 1;
}

// The rows that each fold holds out. A class's only row could not be told from the rest, so it is always fitted.
std::vector<std::vector<int>> folds_to_score(const FitSample& sample, int seed) {
  std::vector<std::vector<int>> folds;
  int held_out = 0;
  for (std::vector<int>& fold : sample.deal(LinearFit::kFolds, seed)) {
    std::erase_if(
        fold, [&](int index) { return sample.weights[index] == 0 || sample.class_sizes[sample.labels[index]] == 1; });
    if (fold.empty() || held_out >= kEnoughHeldOut) continue;
    held_out += static_cast<int>(fold.size());
    folds.push_back(fold);
  }
  return folds;
}

Choice choose_penalty(const Task& task, const FitRequest& request) {
  const FitSample& sample = task.sample;
  // With fewer rows to a class than there are folds, the scores mislead. The weights then get a unit Gaussian prior.
  // So too for a group: once most of it is held out, its cue speaks against its label.
  Choice best{.penalty = 1.0 / sample.weighted_rows(), .start = task.problem->zeros()};
  if (sample.weighted_rows() < LinearFit::kFolds * std::max(task.fitted_classes(), request.groups)) return best;

  const std::vector<std::vector<int>> folds = folds_to_score(sample, request.seed);
  std::vector<Solution> solutions(folds.size(), best.start);
  double least = std::numeric_limits<double>::infinity();
  double last_gain = 0;
  for (const double penalty : kPenalties) {
    double total = 0;
    double weight = 0;
    for (std::size_t fold = 0; fold < folds.size(); ++fold) {
      FeatureTable logits = task.solve_without(folds[fold], penalty, solutions[fold]);
      for (std::size_t place = 0; place < sample.offsets.size(); ++place) logits.values[place] += sample.offsets[place];
      for (const int index : folds[fold]) {
        total += sample.weights[index] * brier_score(logits.row(index), sample.labels[index]);
        weight += sample.weights[index];
      }
    }
    const double score = total / weight;
    const double gain = least - score;
    if (gain > 0) best = {.penalty = penalty, .start = solutions[0]};
    if (penalty <= kWeakPenalty && gain <= std::clamp(last_gain, 0.0, kSmallestGain)) break;
    last_gain = gain;
    least = std::min(least, score);
  }
  return best;
}

}  // namespace

LinearFit::LinearFit(const FeatureTable& features, Device device, const std::vector<float>& emphasis)
    : features_(features), device_(device) {
  require(emphasis.empty() || std::ssize(emphasis) == features.columns, "{} columns cannot have {} emphases",
          features.columns, emphasis.size());
  require(features.rows() > 0, "a linear head cannot be fitted to an empty table");
  device_.tf32 = false;
  const std::vector<float> means =
      weighted_means(features, FitSample({.labels = std::vector<int>(features.rows()), .classes = 1}, features.rows()));
  std::vector<double> variances(features.columns);
  for (int index = 0; index < features.rows(); ++index) {
    const std::span<const float> row = features.row(index);
    for (std::size_t column = 0; column < row.size(); ++column) {
      const double deviation = row[column] - means[column];
      variances[column] += deviation * deviation;
    }
  }
  for (double& variance : variances) variance /= features.rows();
  const double mean_variance = std::accumulate(variances.begin(), variances.end(), 0.0) / features.columns;
  require(std::isfinite(mean_variance), "a linear head cannot be fitted to features that are not all finite");
  for (const double variance : variances) {
    scales_.push_back(variance == 0 ? 0.0F
                                    : static_cast<float>(1 / std::sqrt(variance + kVarianceFloor * mean_variance)));
  }
  for (std::size_t column = 0; column < emphasis.size(); ++column) scales_[column] *= emphasis[column];
}

LinearHead LinearFit::operator()(const FitRequest& request) const {
  if (request.penalty != 0) return path(request, {request.penalty})[0];
  const Task task(features_, scales_, request, device_);
  Choice choice = choose_penalty(task, request);
  return task.solve(choice.penalty, choice.start);
}

std::vector<LinearHead> LinearFit::path(const FitRequest& request, const std::vector<double>& penalties) const {
  const Task task(features_, scales_, request, device_);
  Solution solution = task.problem->zeros();
  std::vector<LinearHead> heads;
  heads.reserve(penalties.size());
  for (const double penalty : penalties) heads.push_back(task.solve(penalty, solution));
  return heads;
}

std::vector<FeatureTable> LinearFit::out_of_fold_logits(const FitRequest& request, const std::vector<double>& penalties,
                                                        int folds) const {
  const Task task(features_, scales_, request, device_);
  const FitSample& sample = task.sample;
  require(folds >= 2 && sample.weighted_rows() >= 2, "cross-validation needs two folds and two rows, not {} and {}",
          folds, sample.weighted_rows());
  const std::vector absent(count_elements({sample.size(), request.classes}), kAbsentLogit);
  std::vector tables(penalties.size(), FeatureTable{.columns = request.classes, .values = absent});
  for (const std::vector<int>& fold : sample.deal(std::min(folds, sample.weighted_rows()), request.seed)) {
    Solution solution = task.problem->zeros();
    for (std::size_t place = 0; place < penalties.size(); ++place) {
      const FeatureTable logits = task.solve_without(fold, penalties[place], solution);
      for (const int index : fold) {
        for (int fitted = 0; fitted < logits.columns; ++fitted) {
          tables[place].values[index * request.classes + sample.classes[fitted]] = logits.row(index)[fitted];
        }
      }
    }
  }
  return tables;
}

}  // namespace infoflow
