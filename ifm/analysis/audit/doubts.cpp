#include "ifm/analysis/audit/doubts.h"

#include <algorithm>

#include "ifm/analysis/linear_fit.h"
#include "ifm/analysis/proportion.h"
#include "ifm/analysis/softmax.h"
#include "ifm/methods/balance.h"

namespace infoflow::audit {
namespace {

// Over the number of classes. It is strong, so that the classifier learns the classes and not their mistakes.
constexpr double kPenalty = 0.2;
constexpr int kLeastInClass = 2 * LinearFit::kFolds;
constexpr double kLeastProbability = 0.5, kLeastOdds = 20;
// A class is doubted, or suggested, only if the classifier gets it this far from chance to always right.
constexpr double kLeastSkill = 0.3;

}  // namespace

Doubts doubt_labels(const std::vector<Item>& items, const FeatureTable& features, int classes, Device device,
                    const Watch& watch) {
  FitRequest request{.labels = std::vector<int>(items.size()), .classes = classes, .poll = watch.poll};
  std::ranges::transform(items, request.labels.begin(), &Item::label);
  request.weights = balancing_weights(request.labels, std::vector<int>(items.size()));
  if (std::ssize(items) < kLeastInClass) return {.accuracy = NAN};
  const FeatureTable logits = LinearFit(features, device).out_of_fold_logits(request, {kPenalty / classes})[0];

  std::vector<Proportion> recalls(classes);
  for (int item = 0; item < logits.rows(); ++item) {
    recalls[items[item].label].add(likeliest(logits.row(item)) == items[item].label);
  }
  Doubts doubts;
  for (const Proportion& recall : recalls) doubts.accuracy += recall.trials > 0 ? recall.value() / classes : 0;
  const auto is_known = [&](int label) {
    return recalls[label].trials >= kLeastInClass &&
           recalls[label].value() >= std::lerp(1.0 / classes, 1.0, kLeastSkill);
  };
  for (int item = 0; item < logits.rows(); ++item) {
    const int guess = likeliest(logits.row(item));
    if (guess == items[item].label || !is_known(guess) || !is_known(items[item].label)) continue;
    const std::vector<double> probabilities = softmax(logits.row(item));
    const Doubt doubt{.item = item,
                      .suggested = guess,
                      .probability = probabilities[guess],
                      .of_label = probabilities[items[item].label]};
    if (doubt.probability >= std::max(kLeastProbability, kLeastOdds * doubt.of_label)) doubts.labels.push_back(doubt);
  }
  std::ranges::stable_sort(doubts.labels, {}, [](const Doubt& doubt) { return doubt.of_label / doubt.probability; });
  return doubts;
}

}  // namespace infoflow::audit
