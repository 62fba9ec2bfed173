// The values of a cue that has several numbers: a mixture's components, of which those that are alike are joined.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "ifm/analysis/audit/evidence.h"
#include "ifm/analysis/audit/mixture.h"
#include "ifm/analysis/audit/values.h"

namespace infoflow::audit {
namespace {

constexpr int kIterations = 20;
// Iterating frees the components from the classes, and may let them drift to clusters that tell nothing. The classes'
// own components are taken if they are this many times as clear.
constexpr double kGainOfClasses = 1.5;

// Each component's value, with -1 for one that no fitted image has.
struct Joining {
  std::vector<int> of_component;

  int count() const { return std::ranges::max(of_component) + 1; }

  Joining joined(int kept, int dropped) const {
    Joining result = *this;
    for (int& value : result.of_component) value = value == dropped ? kept : value > dropped ? value - 1 : value;
    return result;
  }
};

class Clustering {
 public:
  Clustering(const FeatureTable& points, const Half& fitted, int iterations)
      : points_(points),
        fitted_(fitted),
        mixture_(points, fitted, {.most_components = kMostValues, .iterations = iterations}),
        apart_{.of_component = std::vector(mixture_.components(), -1)} {
    std::vector<bool> is_used(mixture_.components());
    for (const int item : fitted.items) {
      const std::vector<double> scores = mixture_.scores(points.row(item));
      is_used[std::ranges::max_element(scores) - scores.begin()] = true;
    }
    for (int component = 0; component < mixture_.components(); ++component) {
      if (is_used[component]) apart_.of_component[component] = apart_.count();
    }
    for (int item = 0; item < points.rows(); ++item) {
      components_.push_back(best_outside(mixture_.scores(points.row(item)), apart_, -1));
    }
  }

  const Joining& apart() const { return apart_; }

  std::vector<int> values(const Joining& joining) const {
    std::vector<int> result(components_.size());
    std::ranges::transform(components_, result.begin(), [&](int component) { return joining.of_component[component]; });
    return result;
  }

  // Joins the two values that lie closest, and that differ least in their classes.
  Joining coarser(const Joining& joining) const {
    const Crosstab table(fitted_, fitted_.balanced, values(joining), joining.count());
    Joining best;
    double least = INFINITY;
    for (int one = 0; one < joining.count(); ++one) {
      for (int other = one + 1; other < joining.count(); ++other) {
        const double cost = lost_information(table, one, other) * gap(joining, one, other);
        if (cost >= least) continue;
        least = cost;
        best = joining.joined(one, other);
      }
    }
    return best;
  }

  float margin(int item, const Joining& joining) const {
    const std::vector<double> scores = mixture_.scores(points_.row(item));
    const int own = components_[item];
    const int rival = best_outside(scores, joining, joining.of_component[own]);
    if (rival < 0) return 1;
    return static_cast<float>(2 * (scores[own] - scores[rival]) / std::max(mixture_.distance(own, rival), 1e-9));
  }

 private:
  // The likeliest component that has a value, but not this one.
  static int best_outside(const std::vector<double>& scores, const Joining& joining, int value) {
    int best = -1;
    for (int component = 0; component < std::ssize(scores); ++component) {
      const int own = joining.of_component[component];
      if (own >= 0 && own != value && (best < 0 || scores[component] > scores[best])) best = component;
    }
    return best;
  }

  static double lost_information(const Crosstab& table, int one, int other) {
    Crosstab pair(table.classes(), 2);
    double weight = 0;
    for (int label = 0; label < table.classes(); ++label) {
      pair.at(label, 0) = table.at(label, one);
      pair.at(label, 1) = table.at(label, other);
      weight += pair.at(label, 0) + pair.at(label, 1);
    }
    return weight * pair.information();
  }

  double gap(const Joining& joining, int one, int other) const {
    double least = INFINITY;
    for (int a = 0; a < mixture_.components(); ++a) {
      if (joining.of_component[a] != one) continue;
      for (int b = 0; b < mixture_.components(); ++b) {
        if (joining.of_component[b] == other) least = std::min(least, mixture_.distance(a, b));
      }
    }
    return least;
  }

  const FeatureTable& points_;
  const Half& fitted_;
  Mixture mixture_;
  Joining apart_;
  std::vector<int> components_;  // of the items
};

Values most_telling_values(const FeatureTable& points, const Halves& halves, int iterations) {
  const Clustering clustering(points, halves.fitted, iterations);
  std::vector<Joining> levels{clustering.apart()};
  while (levels.back().count() > 2) levels.push_back(clustering.coarser(levels.back()));
  std::vector<double> shares;
  shares.reserve(levels.size());
  for (const Joining& level : levels) {
    shares.push_back(information_in(halves.held_out, clustering.values(level), level.count()).share);
  }
  const Joining& best = levels[std::ranges::max_element(shares) - shares.begin()];
  Values values{.names = std::vector<std::string>(best.count()),
                .of_item = clustering.values(best),
                .tried = static_cast<int>(levels.size())};
  for (int item = 0; item < points.rows(); ++item) values.margins.push_back(clustering.margin(item, best));
  return values;
}

}  // namespace

Values sort_by_cluster(const FeatureTable& points, const Halves& halves) {
  const Values of_cue = most_telling_values(points, halves, kIterations);
  const Values of_classes = most_telling_values(points, halves, 0);
  const bool has_drifted = clarity(of_classes, halves.held_out) > kGainOfClasses * clarity(of_cue, halves.held_out);
  Values values = has_drifted ? of_classes : of_cue;
  values.tried = of_cue.tried + of_classes.tried;
  return values;
}

}  // namespace infoflow::audit
