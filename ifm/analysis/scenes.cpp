#include "ifm/analysis/scenes.h"

#include <algorithm>
#include <cmath>

#include "engine/ops.h"
#include "ifm/analysis/principal_axes.h"
#include "ifm/analysis/softmax.h"

namespace infoflow {
namespace {

// Between these there is one for each class, which may have a scene of its own.
constexpr int kLeastComponents = 16;
constexpr int kMostComponents = 64;
constexpr int kPowerIterations = 20;
constexpr float kLeastVariance = 1e-10F;
// As a share of chance. It bounds what one wrong guess can cost.
constexpr double kLeastProbability = 1e-3;

std::span<float> writable_row(FeatureTable& table, int index) {
  return std::span(table.values).subspan(static_cast<std::size_t>(index) * table.columns, table.columns);
}

void to_log_probabilities(FeatureTable& logits) {
  for (int index = 0; index < logits.rows(); ++index) {
    const std::span<float> row = writable_row(logits, index);
    const double normaliser = log_normaliser(row);
    for (float& logit : row) {
      logit = static_cast<float>(std::log(std::exp(logit - normaliser) + kLeastProbability / logits.columns));
    }
  }
}

// Undoes the fit's standardising, so that the penalty bears hardest on the weakest components.
std::vector<float> deviations(const FeatureTable& centred, Device device) {
  const Tensor values = Tensor::from(centred.values, {centred.rows(), centred.columns}, device);
  return sqrt(mean(values * values, 0)).to_floats();
}

// With the penalty whose held-out loss is least.
FeatureTable held_out_log_probabilities(const FeatureTable& components, const FitRequest& request, Device device) {
  std::vector<FeatureTable> tables =
      LinearFit(components, device, deviations(components, device)).out_of_fold_logits(request, {1, 0.1, 0.01});
  for (FeatureTable& table : tables) to_log_probabilities(table);
  const auto likelihood = [&](const FeatureTable& table) {
    double total = 0;
    for (int row = 0; row < table.rows(); ++row) total += request.weights[row] * table.row(row)[request.labels[row]];
    return total;
  };
  return *std::ranges::max_element(tables, {}, likelihood);
}

}  // namespace

FeatureTable principal_components(const FeatureTable& table, int count, Device device) {
  device.tf32 = false;
  Tensor values = Tensor::from(table.values, {table.rows(), table.columns}, device);
  values = values - mean(values, 0);
  values = values / sqrt(affine(mean(values * values, 0), 1, kLeastVariance));
  const Tensor axes = leading_axes(values, count, kPowerIterations);
  return {.columns = axes.extent(0), .values = linear(values, axes).to_floats()};
}

FeatureTable scene_components(const FeatureTable& scenes, int classes, Device device) {
  return principal_components(scenes, std::clamp(classes, kLeastComponents, kMostComponents), device);
}

SceneGuess guess_from_scenes(const FeatureTable& scenes, const FitRequest& request, Device device) {
  std::vector<int> sizes(request.classes);
  for (const int label : request.labels) ++sizes.at(label);
  const auto is_common = [&](int label) { return sizes[label] >= LinearFit::kFolds; };
  const auto chance = static_cast<float>(-std::log(request.classes));
  SceneGuess guess{
      .log_probabilities = {.columns = request.classes,
                            .values = std::vector(count_elements({scenes.rows(), request.classes}), chance)},
      .classes = std::vector(scenes.rows(), -1)};
  if (std::ranges::none_of(request.labels, is_common)) return guess;

  FitRequest common = request;
  for (int row = 0; row < scenes.rows(); ++row) {
    if (!is_common(request.labels[row])) common.weights[row] = 0;
  }
  const FeatureTable fitted =
      held_out_log_probabilities(scene_components(scenes, request.classes, device), common, device);
  for (int row = 0; row < scenes.rows(); ++row) {
    if (!is_common(request.labels[row])) continue;
    guess.classes[row] = likeliest(fitted.row(row));
    for (int label = 0; label < request.classes; ++label) {
      if (is_common(label)) writable_row(guess.log_probabilities, row)[label] = fitted.row(row)[label];
    }
  }
  return guess;
}

}  // namespace infoflow
