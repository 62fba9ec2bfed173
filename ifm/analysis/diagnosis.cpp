#include "ifm/analysis/diagnosis.h"

#include <algorithm>
#include <numbers>

namespace infoflow {
namespace {

constexpr double kLargeLead = 0.05;

std::vector<Confusion> count_confusions(std::span<const Outcome> outcomes) {
  std::map<std::pair<int, int>, int> counts;
  for (const Outcome& outcome : outcomes) ++counts[{outcome.label, outcome.guess}];
  std::vector<Confusion> confusions;
  confusions.reserve(counts.size());
  for (const auto& [pair, images] : counts) {
    confusions.push_back({.label = pair.first, .guess = pair.second, .images = images});
  }
  std::ranges::stable_sort(confusions, std::greater{}, &Confusion::images);
  return confusions;
}

Calibration calibrate(std::span<const Outcome> outcomes) {
  constexpr int kBins = Calibration::kBins;
  Calibration calibration;
  std::array<double, kBins> confidences{};
  std::array<double, kBins> variances{};
  for (const Outcome& outcome : outcomes) {
    const int bin = std::min(static_cast<int>(outcome.confidence * kBins), kBins - 1);
    calibration.bins[bin].right.add(outcome.guess == outcome.label);
    confidences[bin] += outcome.confidence;
    variances[bin] += outcome.confidence * (1 - outcome.confidence);
  }
  const auto images = static_cast<double>(outcomes.size());
  for (int index = 0; index < kBins; ++index) {
    Calibration::Bin& bin = calibration.bins[index];
    if (bin.right.trials == 0) continue;
    bin.confidence = confidences[index] / bin.right.trials;
    calibration.confidence += confidences[index] / images;
    calibration.error += std::abs(bin.right.hits - confidences[index]) / images;
    calibration.error_by_chance += std::sqrt(2 * variances[index] / std::numbers::pi) / images;
  }
  return calibration;
}

}  // namespace

Diagnosis diagnose(std::span<const Outcome> outcomes, int classes) {
  Diagnosis diagnosis{.by_class = std::vector<Proportion>(classes),
                      .confusions = count_confusions(outcomes),
                      .calibration = calibrate(outcomes)};
  for (const Outcome& outcome : outcomes) {
    const bool is_right = outcome.guess == outcome.label;
    diagnosis.right.add(is_right);
    diagnosis.by_class.at(outcome.label).add(is_right);
    diagnosis.by_group[{outcome.label, outcome.cue}].add(is_right);
  }
  const int commonest = std::ranges::max(diagnosis.by_class, {}, &Proportion::trials).trials;
  diagnosis.commonest_share = static_cast<double>(commonest) / diagnosis.right.trials;
  return diagnosis;
}

std::vector<int> confident_errors(std::span<const Outcome> outcomes, int most) {
  std::vector<int> ids;
  for (int id = 0; id < std::ssize(outcomes); ++id) {
    if (outcomes[id].guess != outcomes[id].label) ids.push_back(id);
  }
  std::ranges::stable_sort(ids, std::greater{}, [&](int id) { return outcomes[id].confidence; });
  ids.resize(std::min<std::size_t>(ids.size(), most));
  return ids;
}

bool is_far_better(const Proportion& validation, const Proportion& test) {
  return validation.value() - test.value() >= kLargeLead && validation.interval().low > test.interval().high;
}

}  // namespace infoflow
