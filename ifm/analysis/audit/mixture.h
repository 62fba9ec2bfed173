// A model of a shortcut: the class picks a component, and the component alone places the point. The components are
// Gaussians with one covariance. Since a class may pick any of them, they follow the cue and not the class.
#pragma once

#include "ifm/analysis/audit/halves.h"
#include "ifm/analysis/feature_table.h"

namespace infoflow::audit {

class Mixture {
 public:
  struct Options {
    int most_components = 0;
    int iterations = 0;  // with none, this is linear discriminant analysis
  };

  // By expectation and maximisation, from a component for each class or, if there are too many, each group of classes.
  Mixture(const FeatureTable& points, const Half& half, const Options& options);

  int components() const { return static_cast<int>(components_.size()); }
  // Each component's log-probability for a point whose class is unknown, but for a constant.
  std::vector<double> scores(std::span<const float> point) const;
  // The square of Mahalanobis's distance between two components.
  double distance(int one, int other) const;

 private:
  using Vector = std::vector<double>;
  struct Component {
    double weight = 0;
    Vector mean, direction;  // the second is the inverse covariance times the first
    double offset = 0;
  };

  Vector standardised(std::span<const float> point) const;
  Vector log_densities(const Vector& point) const;
  std::vector<Vector> first_shares(const Half& half, int most) const;
  void maximise(const Half& half, const std::vector<Vector>& shares);
  std::vector<Vector> expect(const Half& half, const std::vector<Vector>& shares, double doubt) const;

  Vector centre_, scales_;
  std::vector<Vector> rows_, covariance_;  // of the half's standardised points
  std::vector<Component> components_;
};

}  // namespace infoflow::audit
