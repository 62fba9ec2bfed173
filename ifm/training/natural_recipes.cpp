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

void offer_length(Settings& settings, const DataFacts& facts, const Length& length) {
  const double steps = length.epochs * facts.training_images / settings[kBatch];
  const auto within = std::clamp<long>(std::lround(steps), length.least_steps, length.most_steps);
  settings.offer({{"steps", std::to_string(within)}, {"warmup", "5%"}, {"schedule", "cosine"}});
}

void offer_head_recipe(Settings& settings, const DataFacts& facts) {
  settings.offer({{"optimizer", "adamw"}, {"batch", "128"}, {"learning-rate", "0.001"}});
  offer_length(settings, facts, {.epochs = 20, .least_steps = 300, .most_steps = 20'000});
}

// Common values, which were not searched for. A new head must move faster than what is pretrained.
void offer_fine_tuning_recipe(Settings& settings, const DataFacts& facts) {
  const bool is_transformer = model_traits(settings[kModel]).has_pooling;
  settings.offer({{"optimizer", is_transformer ? "adamw" : "sgd"}, {"batch", "32"}});
  if (is_transformer && !settings.is_chosen(kLearningRate) && settings[kOptimizer] != "sgd") {
    settings.offer({{"learning-rate", "0.00001"}, {"rate-factors", "head=100"}});
  }
  offer_length(settings, facts, {.epochs = 5, .least_steps = 100, .most_steps = 10'000});
}

void offer_scratch_recipe(Settings& settings, const DataFacts& facts) {
  settings.offer({{"optimizer", "adamw"}, {"batch", "128"}, {"learning-rate", "0.004"}, {"weight-decay", "0.05"}});
  offer_length(settings, facts, {.epochs = 20, .least_steps = 300, .most_steps = 20'000});
}

}  // namespace

void offer_natural_recipe(Settings& settings, const DataFacts& facts) {
  if (settings[kFreeze] == "all") return offer_head_recipe(settings, facts);
  if (is_pretrained(settings)) return offer_fine_tuning_recipe(settings, facts);
  offer_scratch_recipe(settings, facts);
}

}  // namespace infoflow
