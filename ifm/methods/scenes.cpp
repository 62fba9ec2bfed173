// A small classifier guesses each label from the scene alone, and its log-probabilities are added to the head's logits
// while that is fitted. The head then gains nothing from the scene, and is used without them.
#include "ifm/methods/scenes.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ifm/analysis/scenes.h"
#include "ifm/methods/balance.h"
#include "ifm/methods/refit.h"
#include "ifm/training/catalogue.h"

namespace infoflow {
namespace {

// Below this share of images whose scene misleads, held-out images cannot show whether a head leans on it.
constexpr double kLeastCounterexamples = 0.05;
// What is done then. Full offsets would leave the head almost no loss to learn from.
constexpr float kBlindOffsetShare = 0.5F;
constexpr float kBlindEmphasis = 0.4F;  // of the features that are not the subject's
constexpr double kBlindPenalty = 0.6;   // over the number of classes

constexpr float kMostWeight = 50;
// By how much offsets must raise the held-out accuracy. Where the scene only echoes the subject, they do harm.
constexpr double kLeastGain = 0.01;
// A strong penalty keeps the head from learning the few counterexamples by heart.
constexpr double kSlack = 0.02;

// Under these the scene would say nothing of the label, and all classes count alike.
std::vector<float> inverse_propensities(const SceneGuess& guess, const FitRequest& request) {
  std::vector<float> weights;
  std::vector<float> totals(request.classes);
  for (int row = 0; row < guess.log_probabilities.rows(); ++row) {
    weights.push_back(std::min(std::exp(-guess.log_probabilities.row(row)[request.labels[row]]), kMostWeight));
    totals[request.labels[row]] += weights.back();
  }
  for (std::size_t row = 0; row < weights.size(); ++row) weights[row] /= totals[request.labels[row]];
  return weights;
}

LinearHead fit_blindly(const SceneTask& task, const SceneGuess& guess, FitRequest request) {
  request.offsets = guess.log_probabilities;
  for (float& offset : request.offsets.values) offset *= kBlindOffsetShare;
  if (request.penalty == 0) request.penalty = kBlindPenalty / request.classes;
  std::vector emphasis(task.features.columns, 1.0F);
  if (task.subject_columns > 0) std::fill(emphasis.begin(), emphasis.end() - task.subject_columns, kBlindEmphasis);
  return LinearFit(task.features, task.device, emphasis)(request);
}

class Scenes final : public Refitting {
 public:
  using Refitting::Refitting;

 private:
  LinearHead robust_head(const Embedded& training, const PhaseContext& context) const override {
    FitRequest request = fit_request(settings_, context);
    request.labels = training.labels();
    const SceneTask task{
        .features = training.features,
        .scenes = training.scenes,
        .subject_columns = settings_.text(setting_named("pooling")) == "mean" ? 0 : training.scenes.columns,
        .device = network_.target().device};
    const SceneHead result = fit_against_scenes(task, request);
    context.watch.say(fmt::format("{}, with a penalty of {:.3g}", result.finding, result.head.penalty));
    return result.head;
  }
};

}  // namespace

SceneHead fit_against_scenes(const SceneTask& task, FitRequest request) {
  const std::vector<int>& labels = request.labels;
  request.weights = balancing_weights(labels, std::vector<int>(labels.size()));
  const LinearFit fit(task.features, task.device);
  const auto only_balanced = [&](const std::string& reason) {
    return SceneHead{.head = fit(request), .finding = reason + ", so the head only balances the classes"};
  };
  if (task.scenes.columns == 0) return only_balanced("This model does not tell a scene from its subject");

  const SceneGuess guess = guess_from_scenes(task.scenes, request, task.device);
  if (std::ranges::max(guess.classes) < 0) return only_balanced("The classes are too small to judge their scenes");
  const double right =
      std::inner_product(labels.begin(), labels.end(), guess.classes.begin(), 0.0, std::plus(), std::equal_to()) /
      static_cast<double>(labels.size());
  const std::string told =
      fmt::format("The scene alone tells the class of {:.1f}% of the training images", 100 * right);
  if (1 - right < kLeastCounterexamples) {
    return {.head = fit_blindly(task, guess, request),
            .finding = told + ". Too few show otherwise, so the head favours the subject"};
  }

  FitRequest offset = request;
  offset.offsets = guess.log_probabilities;
  const std::vector<float> weights = inverse_propensities(guess, request);
  const Trial with =
      cross_validate(fit, offset, {.penalties = {0.6, 0.2, 0.06, 0.02}, .weights = weights, .slack = kSlack});
  const Trial without = cross_validate(fit, request, {.penalties = {0.6, 0.06, 0.006}, .weights = weights});
  if (with.best_accuracy < without.best_accuracy + kLeastGain)
    return only_balanced(told + ". Discounting it gains nothing");
  return {.head = fit_levelled(fit, offset, with), .finding = told + ", so the head discounts it"};
}

extern const MethodEntry kScenes{.name = "scenes",
                                 .summary = "Discounts what each image's scene says of its class, with no attributes",
                                 .backbone = MethodEntry::Backbone::refits,
                                 .settings = {&kSolverSettings},
                                 .heads = {Refitting::plain_head()},
                                 .make = construct<Scenes>};

}  // namespace infoflow
