#include "ifm/analysis/audit/evidence.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace infoflow::audit {
namespace {

// The fitted half overstates a weak cue, so the bet on it is spread over these degrees of trust.
constexpr std::array kTrusts{0.98, 0.8, 0.5, 0.2};
// The width of the two bands of margins whose crowding is compared.
constexpr float kBand = 0.3F;
constexpr double kWeightOfGradual = 0.25;

std::vector<int> guesses_of(const Values& values, const Half& half) {
  const Crosstab table(half, half.balanced, values.of_item, values.count());
  std::vector<int> guesses(values.count());
  for (int value = 0; value < values.count(); ++value) {
    for (int label = 0; label < half.classes; ++label) {
      if (table.at(label, value) > table.at(guesses[value], value)) guesses[value] = label;
    }
  }
  return guesses;
}

void add_accuracy(Evidence& evidence, const Crosstab& held_out) {
  const std::vector<double> sizes = held_out.by_class();
  const auto classes = static_cast<double>(std::ranges::count_if(sizes, [](double size) { return size > 0; }));
  for (int value = 0; value < held_out.values(); ++value) {
    const int label = evidence.guesses[value];
    if (sizes[label] > 0) evidence.accuracy += held_out.at(label, value) / sizes[label] / classes;
  }
  evidence.accuracy = std::min(evidence.accuracy, 1.0);
  evidence.chance = 1 / classes;
  // As many images as would make a plain mean this uncertain.
  double inverse_sizes = 0;
  for (const double size : sizes) inverse_sizes += size > 0 ? 1 / size : 0;
  const double trials = classes * classes / inverse_sizes;
  evidence.interval = wilson_interval(evidence.accuracy * trials, trials);
}

// The split likelihood ratio (Wasserman, Ramdas and Balakrishnan, 2020). It sets the held-out values' likelihood, given
// their classes and the fitted half, against the best that any distribution could give them without the classes.
double surprise_of(const Crosstab& fitted, const Crosstab& held_out) {
  const std::vector<double> class_sizes = fitted.by_class();
  const std::vector<double> value_sizes = fitted.by_value();
  const double fitted_size = std::accumulate(class_sizes.begin(), class_sizes.end(), 0.0);
  const std::vector<double> held_sizes = held_out.by_value();
  const double unrelated = -entropy(held_sizes) * std::accumulate(held_sizes.begin(), held_sizes.end(), 0.0);
  double best = -std::numeric_limits<double>::infinity();
  for (const double trust : kTrusts) {
    double likelihood = 0;
    for (int label = 0; label < fitted.classes(); ++label) {
      for (int value = 0; value < fitted.values(); ++value) {
        const double usual = (value_sizes[value] + 1) / (fitted_size + fitted.values());
        const double given = (fitted.at(label, value) + usual / 2) / (class_sizes[label] + 0.5);
        likelihood += held_out.at(label, value) * std::log(std::lerp(usual, given, trust));
      }
    }
    best = std::max(best, likelihood);
  }
  return best - std::log(kTrusts.size()) - unrelated;
}

// Compares how many images lie at a value's boundary with how many lie at its centre. Rare values count for more than
// their size, since any common one has a thin tail.
double crispness_of(const Values& values, const Half& half) {
  struct Crowds {
    double all = 0, boundary = 0, centre = 0;
  };
  std::vector<Crowds> crowds(values.count());
  for (int row = 0; row < half.size(); ++row) {
    const float margin = values.margins[half.items[row]];
    Crowds& crowd = crowds[values.of_item[half.items[row]]];
    crowd.all += half.balanced[row];
    if (margin < kBand) crowd.boundary += half.balanced[row];
    if (std::abs(margin - 1) < kBand) crowd.centre += half.balanced[row] / 2;
  }
  double total = 0;
  double weights = 0;
  for (const Crowds& crowd : crowds) {
    const double weight = crowd.all > 0 ? -crowd.all * std::log(crowd.all) : 0;
    if (crowd.centre > crowd.boundary) total += weight * (1 - crowd.boundary / crowd.centre);
    weights += weight;
  }
  return weights > 0 ? total / weights : 0;
}

}  // namespace

double clarity(const Values& values, const Half& half) {
  const double crispness = crispness_of(values, half);
  return information_in(half, values.of_item, values.count()).share *
         std::lerp(kWeightOfGradual, 1.0, crispness * crispness);
}

Evidence weigh(const Values& values, const Halves& halves) {
  const auto crosstab = [&](const Half& half) { return Crosstab(half, half.weights, values.of_item, values.count()); };
  const Crosstab held_out = crosstab(halves.held_out);
  Evidence evidence{.guesses = guesses_of(values, halves.fitted),
                    .information = information_in(halves.held_out, values.of_item, values.count()),
                    .surprise = surprise_of(crosstab(halves.fitted), held_out) - std::log(values.tried),
                    .crispness = crispness_of(values, halves.held_out)};
  add_accuracy(evidence, held_out);
  return evidence;
}

}  // namespace infoflow::audit
