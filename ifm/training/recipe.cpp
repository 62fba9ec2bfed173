#include "ifm/training/recipe.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "ifm/methods/balance.h"
#include "ifm/methods/method.h"
#include "ifm/settings/descent.h"
#include "ifm/training/catalogue.h"
#include "ifm/training/natural_recipes.h"
#include "models/pretrained.h"

namespace infoflow {
namespace {

using Backbone = MethodEntry::Backbone;

constexpr int kLargestSmallSide = 64;
constexpr const char* kPhotographModel = "dinov2-small";
constexpr const char* kPhotographMethod = "scenes";
constexpr const char* kSmallImageModel = "resnet9";

bool has_large_images(const Settings& settings, const DataFacts& facts) {
  return facts.natural && (settings[kSize] > 0 ? settings[kSize] : facts.side) > kLargestSmallSide;
}

// The first that the user has chosen, but for those that are `skipped`.
const AnySetting* first_chosen(const Settings& settings, const SettingGroup& group, const Names& skipped = {}) {
  const auto found = std::ranges::find_if(group.settings, [&](const AnySetting* each) {
    return settings.is_chosen(*each) && std::ranges::count(skipped, each->name) == 0;
  });
  return found == group.settings.end() ? nullptr : *found;
}

// The first that is chosen and is not off.
const AnySetting* first_switched_on(const Settings& settings, const SettingGroup& group) {
  Names off;
  for (const AnySetting* each : group.settings) {
    if (settings.text(*each) == each->fallback) off.push_back(each->name);
  }
  return first_chosen(settings, group, off);
}

// "--flip false" is true of any run, so it is never refused as idle.
void excuse_what_is_off(Settings& settings) {
  for (const SettingGroup* group : {&kAugmentationSettings, &kBalanceSettings}) {
    for (const AnySetting* each : group->settings) {
      if (settings.is_chosen(*each) && settings.text(*each) == each->fallback)
        settings.entries.at(each->name).origin = Origin::stored;
    }
  }
}

// Whoever names a setting of the flows, and no method, wants the method that is built on them.
void infer_method(Settings& settings) {
  const Settings baseline(Overrides{{"method", "erm"}});
  for (const SettingGroup* group : method_of({}).settings) {
    const bool is_its_own = std::ranges::count(method_of(baseline).settings, group) == 0;
    if (is_its_own && first_chosen(settings, *group) != nullptr) settings.offer({{"method", kMethod.fallback}});
  }
}

// Neither makes sense of random weights, however small the images are.
bool asks_for_pretrained(const Settings& settings, const DataFacts& facts) {
  const bool is_asked = settings[kFreeze] != "none" || settings[kMethod] == kPhotographMethod;
  return facts.natural && is_asked && !settings.is_chosen(kInit);
}

void choose_model(Settings& settings, const DataFacts& facts) {
  const std::string own = settings.has(kMethod) ? method_of(settings).model : "";
  // Published weights fit only the model's own shape, and a bijective method only its own kind of model.
  const bool reshaped = settings[kWidth] > 0 || settings[kDepth] > 0;
  const bool from_scratch = reshaped || (settings.has(kInit) && !is_pretrained(settings));
  const bool must_keep_own = !own.empty() && model_traits(own).is_bijective;
  const bool suits_pretrained = has_large_images(settings, facts) || asks_for_pretrained(settings, facts);
  if (suits_pretrained && !from_scratch && !must_keep_own) settings.offer({{"model", kPhotographModel}});
  if (!own.empty()) settings.offer({{"model", own}});
  if (facts.natural) settings.offer({{"model", kSmallImageModel}});
  if (!reshaped) settings.offer({{"init", published_weights(settings[kModel])}});
  const ModelTraits& traits = model_traits(settings[kModel]);
  // An earlier run's size was for another model.
  const bool has_stored_size = settings.has(kSize) && settings.entries.at(kSize.name).origin == Origin::stored;
  if (traits.side > 0 && has_stored_size && settings[kSize] % traits.least_side != 0)
    settings.entries.erase(kSize.name);
  if (traits.side > 0 && is_pretrained(settings)) settings.offer({{"size", std::to_string(traits.side)}});
}

bool wants_steps(const Settings& settings) {
  return first_chosen(settings, kDescentSettings) != nullptr ||
         first_switched_on(settings, kAugmentationSettings) != nullptr;
}

// That method takes no steps on a frozen backbone, and does its own balancing. Whoever only says how to select wants
// a robust model, and is told that there is nothing to select.
const AnySetting* against_photograph_method(const Settings& settings) {
  for (const AnySetting* each :
       {first_chosen(settings, kDescentSettings, {"select", "validations"}),
        first_switched_on(settings, kAugmentationSettings), first_switched_on(settings, kBalanceSettings)}) {
    if (each != nullptr) return each;
  }
  return nullptr;
}

// It needs a pretrained transformer's attention.
bool has_scenes(const Settings& settings) {
  return is_pretrained(settings) && model_traits(settings[kModel]).has_pooling;
}

void choose_method(Settings& settings, const DataFacts& facts) {
  const bool is_named = settings.has(kMethod);
  const bool suits = has_scenes(settings) && against_photograph_method(settings) == nullptr;
  if (facts.natural) settings.offer({{"method", suits ? kPhotographMethod : "erm"}});
  const Backbone backbone = method_of(settings).backbone;
  // A method that is named with other weights than a model's published ones fine-tunes them.
  const bool is_published = !published_weights(settings[kModel]).empty();
  if (facts.natural && is_pretrained(settings) && backbone != Backbone::reshapes && (is_published || !is_named)) {
    settings.offer({{"freeze", "all"}});
  }
}

void choose_solver(Settings& settings) {
  const Backbone backbone = method_of(settings).backbone;
  const bool can_solve = settings[kFreeze] == "all" && (backbone == Backbone::solves || backbone == Backbone::refits);
  if (can_solve && (backbone == Backbone::refits || !wants_steps(settings))) settings.offer({{"solver", "lbfgs"}});
  // An earlier run's choice does not hold for this one, and a typed one will be refused.
  if (!can_solve && settings.has(kSolver) && settings.entries.at(kSolver.name).origin != Origin::typed) {
    settings.entries.erase(kSolver.name);
  }
  require<UsageError>(can_solve || descends(settings), "--solver lbfgs needs --freeze all, and a method that solves");
  require<UsageError>(!can_solve || backbone != Backbone::refits || !descends(settings),
                      "--method {} always solves for its head, so it takes no --solver descent", settings[kMethod]);
}

void limit_default(Settings& settings, const AnySetting& setting, double most) {
  if (!settings.is_chosen(setting) && std::stod(settings.text(setting)) > most) {
    settings.settle(setting, fmt::to_string(most));
  }
}

// The recipes for random weights would wipe out what pretrained ones know.
void soften_for_fine_tuning(Settings& settings) {
  limit_default(settings, kLearningRate, settings[kOptimizer] == "sgd" ? 1e-3 : 2e-4);
  limit_default(settings, kWeightDecay, settings[kOptimizer] == "adamw" ? 0.05 : 5e-4);
}

void fit_batch(Settings& settings, int training_images) {
  const int ranks = kernels::ranks().count;
  if (training_images > 0) limit_default(settings, kBatch, std::max(ranks, training_images / ranks * ranks));
}

// Such as "5%".
void resolve_shares(Settings& settings) {
  const int steps = settings[kSteps];
  for (auto& [name, entry] : settings.entries) {
    if (entry.origin != Origin::by_default || !entry.text.ends_with('%') || setting_named(name).is_path) continue;
    entry.text = std::to_string(std::lround(steps * std::stod(entry.text) / 100));
  }
}

std::string cause_of_choice(const Settings& settings, const DataFacts& facts) {
  const bool is_large = has_large_images(settings, facts);
  if (settings.is_chosen(kModel))
    return fmt::format("the model has {}pretrained weights", is_pretrained(settings) ? "" : "no ");
  if (is_pretrained(settings) && !settings.is_chosen(kInit) && facts.side <= kLargestSmallSide &&
      !settings.is_chosen(kSize)) {
    return "your flags need pretrained weights";
  }
  if (is_large && settings[kModel] != kPhotographModel) return "your flags rule out pretrained weights";
  const bool is_resized = settings.is_chosen(kSize) && settings[kSize] > 0;
  return fmt::format("{} is {} pixels, which is {}over {}", is_resized ? "--size" : "the images' median shorter side",
                     is_resized ? settings[kSize] : facts.side, is_large ? "" : "not ", kLargestSmallSide);
}

std::string reason_for(const Settings& settings, const DataFacts& facts) {
  if (!facts.natural || (settings.is_chosen(kModel) && settings.is_chosen(kMethod))) return "";
  const bool is_frozen = settings[kFreeze] == "all";
  const char* backbone = is_pretrained(settings) ? (is_frozen ? "pretrained and frozen" : "pretrained")
                                                 : (is_frozen ? "frozen at random weights" : "from scratch");
  const std::string length = descends(settings) ? fmt::format(" for {} steps", settings[kSteps]) : "";
  std::string reason = fmt::format("Chose {}, {}, with --method {}{}, because {}", settings[kModel], backbone,
                                   settings[kMethod], length, cause_of_choice(settings, facts));
  const AnySetting* against = against_photograph_method(settings);
  if (against == nullptr || !has_scenes(settings) || settings.is_chosen(kMethod) || settings[kMethod] != "erm")
    return reason;
  return fmt::format("{}. --{} rules out {}, which resists shortcuts", reason, against->name, kPhotographMethod);
}

}  // namespace

void count_steps(Settings& settings, int training_images) {
  if (settings[kEpochs] == 0) return;
  const double steps = std::ceil(settings[kEpochs] * training_images / settings[kBatch]);
  require<UsageError>(steps <= kSteps.most, "--epochs comes to {} steps, and the limit is 1000000000", steps);
  settings.entries[kSteps.name] = {.text = fmt::format("{:.0f}", std::max(steps, 1.0)),
                                   .origin = settings.entries.at(kEpochs.name).origin};
  settings.entries.at(kEpochs.name) = {.text = kEpochs.fallback, .origin = Origin::by_default};
}

Recipe resolve_recipe(const Settings& chosen, const DataFacts& facts) {
  Settings settings = normalized(chosen);
  require_one_source(settings);
  require<UsageError>(settings[kEpochs] == 0 || !settings.is_chosen(kSteps), "give --steps or --epochs, not both");
  excuse_what_is_off(settings);
  infer_method(settings);
  choose_model(settings, facts);
  choose_method(settings, facts);
  choose_solver(settings);

  const MethodEntry& method = method_of(settings);
  const bool brings_recipe = method.backbone == Backbone::reshapes && !is_pretrained(settings);
  const std::optional<NaturalRecipe> natural = facts.natural ? method.natural(settings) : std::nullopt;
  if (natural || (facts.natural && !brings_recipe))
    offer_natural_recipe(settings, facts, natural.value_or(NaturalRecipe()));
  settings.offer(method.defaults(settings));
  settings.offer(source_of(settings).defaults(settings));
  if (is_pretrained(settings) && settings[kFreeze] != "all") soften_for_fine_tuning(settings);
  fit_batch(settings, facts.training_images);
  if (descends(settings)) count_steps(settings, facts.training_images);
  resolve_shares(settings);
  settings = effective(settings);
  return {.settings = settings, .reason = reason_for(settings, facts)};
}

}  // namespace infoflow
