// The convex problem that LinearFit solves: a weighted mean cross-entropy, plus an L2 penalty that spares the biases.
#pragma once

#include "engine/program.h"
#include "engine/tensor.h"

namespace infoflow {

class LogisticProblem {
 public:
  // The weights [classes, columns], and then the biases.
  using Solution = std::vector<double>;

  struct Goal {
    std::vector<float> weights;  // of the rows; one of zero is held out
    double penalty = 0;
    // The objective may end above its minimum by this share of itself, and of how far above it started.
    double tolerance = 0;
    std::function<void()> poll;
  };

  // The features are [rows, columns], and centred. The offsets[rows, classes], if any, join the logits in the loss.
  LogisticProblem(const Tensor& features, const std::vector<int>& labels, int classes,
                  const std::vector<float>& offsets);

  Solution zeros() const { return Solution(weight_.count() + bias_.count()); }
  // Starts from the solution that it is given.
  void solve(const Goal& goal, Solution& solution);
  // Of all rows, whatever their weights.
  std::vector<float> logits(const Solution& solution);

 private:
  void record(const Tensor& features, const Tensor& labels);
  void run_at(const Solution& solution);
  double objective(const Solution& solution, double penalty, std::span<double> gradient);
  // For each unknown, about one over the root of the objective's curvature along it.
  std::vector<double> step_sizes(double loss, double penalty) const;

  std::vector<float> variances_;  // of the columns
  std::vector<double> shares_;    // of the rows, in the loss
  Tensor offsets_, weight_, bias_, shares_on_device_, logits_, losses_;
  Program pass_;
  Solution last_run_;  // whose results the tensors hold
};

}  // namespace infoflow
