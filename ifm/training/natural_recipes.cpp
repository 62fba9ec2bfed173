#include "ifm/training/natural_recipes.h"

#include <algorithm>
#include <cmath>

#include "ifm/network.h"
#include "ifm/settings/descent.h"

namespace infoflow {
namespace {

struct Length {
  double epochs = 0;
  int least_steps = 0, most_steps = 0;
};

constexpr Length kFineTuningLength{.epochs = 5, .least_steps = 100, .most_steps = 10'000};

// An epoch counts once for each view of an image.
void offer_length(Settings& settings, const DataFacts& facts, const Length& length, int views = 1) {
  const double steps = length.epochs * facts.training_images / (views * settings[kBatch]);
  const auto within = std::clamp<long>(std::lround(steps), length.least_steps, length.most_steps);
  settings.offer({{"steps", std::to_string(within)}, {"warmup", "5%"}, {"schedule", "cosine"}});
}

void offer_head_recipe(Settings& settings, const DataFacts& facts) {
  settings.offer({{"optimizer", "adamw"}, {"batch", "32"}, {"learning-rate", "0.001"}});
  offer_length(settings, facts, kFineTuningLength);
}

// Common values, which were not searched for. A new head must move faster than what is pretrained.
void offer_fine_tuning_recipe(Settings& settings, const DataFacts& facts, int views) {
  const bool is_transformer = model_traits(settings[kModel]).has_pooling;
  settings.offer({{"optimizer", is_transformer ? "adamw" : "sgd"}, {"batch", std::to_string(32 / views)}});
  if (is_transformer && !settings.is_chosen(kLearningRate) && settings[kOptimizer] != "sgd") {
    settings.offer({{"learning-rate", "0.00001"}, {"rate-factors", "head=100"}});
  }
  offer_length(settings, facts, kFineTuningLength, views);
}

// Found by a search on CIFAR-10's validation images. Mirroring is still to pass its trial.
void offer_scratch_recipe(Settings& settings, const DataFacts& facts, int views) {
  constexpr double kPasses = 26;
  constexpr double kMostPixels = 2.7e6 * 32 * 32;  // in all steps, so that a large set does not train for hours
  constexpr double kDecayTimesSteps = 1200;
  const int images = facts.training_images;
  const int batch = images < 1000 ? 32 : images < 10'000 ? 64 : 128;
  settings.offer({{"optimizer", "adamw"},
                  {"batch", std::to_string(batch / views)},
                  {"schedule", "linear"},
                  {"warmup", "20%"},
                  {"smoothing", "0.2"},
                  {"shift", "0.0625"},
                  {"flip", "true"},
                  {"validations", "3"}});
  const int side = settings[kSize] > 0 ? settings[kSize] : std::clamp(facts.side, 32, 224);
  const int most_steps = std::max(200, static_cast<int>(kMostPixels / (side * side) / (views * settings[kBatch])));
  offer_length(settings, facts, {.epochs = kPasses, .least_steps = 200, .most_steps = most_steps}, views);
  // The decay below is AdamW's: added to a gradient, it would be far too strong.
  if (settings[kOptimizer] != "adamw")
    return settings.offer({{"learning-rate", settings[kOptimizer] == "sgd" ? "0.05" : "0.004"}});
  // The deeper models need smaller steps.
  const double scale = settings[kModel] == "resnet9" || settings[kModel] == "cnn4" ? 1 : 4;
  const double steps = settings[kEpochs] > 0 ? settings[kEpochs] * images / settings[kBatch] : settings[kSteps];
  const double decay = std::min(1.0, kDecayTimesSteps / steps);
  const double rate = settings.is_chosen(kLearningRate) ? settings[kLearningRate] : 0.004 / scale;
  settings.offer({{"learning-rate", fmt::format("{}", rate)},
                  {"weight-decay", fmt::format("{:.2g}", decay * std::min(scale, 0.004 / rate))}});
}

}  // namespace

void offer_natural_recipe(Settings& settings, const DataFacts& facts, const NaturalRecipe& method) {
  settings.offer(method.defaults);
  if (settings[kFreeze] == "all") return offer_head_recipe(settings, facts);
  if (is_pretrained(settings)) return offer_fine_tuning_recipe(settings, facts, method.views);
  offer_scratch_recipe(settings, facts, method.views);
}

}  // namespace infoflow
