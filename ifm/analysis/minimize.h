// L-BFGS, from liblbfgs.
#pragma once

#include <functional>
#include <span>
#include <vector>

namespace infoflow {

struct Evaluation {
  double value = 0;
  bool close_enough = false;  // to the minimum
};

// Fills the gradient at a point. It may throw.
using SmoothFunction = std::function<Evaluation(std::span<const double> point, std::span<double> gradient)>;

// Moves the point until it is close enough, rounding stops all progress, or the iterations are spent.
void minimize(const SmoothFunction& function, std::vector<double>& point, int most_iterations);

}  // namespace infoflow
