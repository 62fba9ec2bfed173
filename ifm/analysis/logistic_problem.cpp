#include "ifm/analysis/logistic_problem.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "engine/ops.h"
#include "ifm/analysis/minimize.h"

namespace infoflow {
namespace {

constexpr int kMostIterations = 500;
// Where the penalty is stronger than this, the biases, which it spares, are the flattest directions.
constexpr double kBiasCurvature = 0.01;
// Below this an fp32 loss has no digits left.
constexpr double kSmallestLoss = 1e-6;

double squared_norm(std::span<const double> values) {
  return std::transform_reduce(values.begin(), values.end(), values.begin(), 0.0);
}

}  // namespace

LogisticProblem::LogisticProblem(const Tensor& features, const std::vector<int>& labels, int classes,
                                 const std::vector<float>& offsets)
    : variances_(mean(features * features, 0).to_floats()),
      offsets_(offsets.empty() ? Tensor() : Tensor::from(offsets, {features.extent(0), classes}, features.device())),
      weight_(with_gradient(Tensor::zeros({classes, features.extent(1)}, DType::f32, features.device()))),
      bias_(with_gradient(Tensor::zeros({classes}, DType::f32, features.device()))),
      shares_on_device_(Tensor::zeros({features.extent(0)}, DType::f32, features.device())),
      pass_(features.device(),
            [&] { record(features, Tensor::from(labels, {features.extent(0)}, features.device())); }) {}

void LogisticProblem::record(const Tensor& features, const Tensor& labels) {
  logits_ = linear(features, weight_, bias_);
  losses_ = row_cross_entropy(offsets_ ? logits_ + offsets_ : logits_, labels);
  backward(sum(losses_ * shares_on_device_));
}

void LogisticProblem::run_at(const Solution& solution) {
  if (solution == last_run_) return;
  last_run_ = solution;
  const auto biases = solution.begin() + weight_.count();
  weight_.assign(std::vector<float>(solution.begin(), biases));
  bias_.assign(std::vector<float>(biases, solution.end()));
  pass_.run();
}

std::vector<float> LogisticProblem::logits(const Solution& solution) {
  run_at(solution);
  return logits_.to_floats();
}

double LogisticProblem::objective(const Solution& solution, double penalty, std::span<double> gradient) {
  run_at(solution);
  const std::vector<float> each = losses_.to_floats();
  const std::vector<float> dweight = gradient_of(weight_).to_floats();
  for (std::size_t index = 0; index < dweight.size(); ++index)
    gradient[index] = dweight[index] + penalty * solution[index];
  std::ranges::copy(gradient_of(bias_).to_floats(), gradient.subspan(dweight.size()).begin());
  return std::inner_product(each.begin(), each.end(), shares_.begin(), 0.0) +
         penalty / 2 * squared_norm(std::span(solution).first(dweight.size()));
}

std::vector<double> LogisticProblem::step_sizes(double loss, double penalty) const {
  // A row's p (1 - p), summed over the classes, is at most 1, and shrinks with the row's loss.
  const double curvature = std::clamp(loss, kSmallestLoss, 1.0) / bias_.count();
  std::vector<double> sizes;
  sizes.reserve(weight_.count() + bias_.count());
  for (int index = 0; index < weight_.count(); ++index) {
    sizes.push_back(1 / std::sqrt(curvature * variances_[index % variances_.size()] + penalty));
  }
  sizes.insert(sizes.end(), bias_.count(), 1 / std::sqrt(curvature));
  return sizes;
}

void LogisticProblem::solve(const Goal& goal, Solution& solution) {
  require(goal.penalty > 0 && std::isfinite(goal.penalty), "a penalty must be above zero, not {}", goal.penalty);
  const double total = std::accumulate(goal.weights.begin(), goal.weights.end(), 0.0);
  shares_.assign(goal.weights.begin(), goal.weights.end());
  for (double& share : shares_) share /= total;
  shares_on_device_.assign(std::vector<float>(shares_.begin(), shares_.end()));
  last_run_.clear();

  // A function whose curvature is at least c is within |gradient|^2 / 2c of its minimum.
  const auto excess = [&](std::span<const double> gradient) {
    return squared_norm(gradient) / (2 * std::min(goal.penalty, kBiasCurvature));
  };
  const Solution start = solution;
  std::vector<double> first_gradient(start.size());
  const double first_value = objective(start, goal.penalty, first_gradient);
  const double first_excess = excess(first_gradient);

  // L-BFGS works on the move from the start, in units in which the curvature is about the same in all directions.
  const std::vector<double> sizes = step_sizes(first_value, goal.penalty);
  std::vector<double> move(start.size());
  const auto go_to = [&](std::span<const double> point) {
    for (std::size_t index = 0; index < start.size(); ++index) {
      solution[index] = start[index] + sizes[index] * point[index];
    }
  };
  const auto evaluate = [&](std::span<const double> point, std::span<double> gradient) {
    if (goal.poll) goal.poll();
    go_to(point);
    const double value = objective(solution, goal.penalty, gradient);
    const bool close_enough =
        excess(gradient) <= goal.tolerance * std::max(std::min(value, first_excess), kSmallestLoss);
    for (std::size_t index = 0; index < sizes.size(); ++index) gradient[index] *= sizes[index];
    return Evaluation{.value = value, .close_enough = close_enough};
  };
  minimize(evaluate, move, kMostIterations);
  go_to(move);
}

}  // namespace infoflow
