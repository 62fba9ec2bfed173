#include "ifm/settings/descent.h"

#include <fmt/ranges.h>

#include <algorithm>

namespace infoflow {
namespace {

void set_factors(std::vector<ParameterGroup>& groups, const Settings& settings, const Setting<Names>& setting,
                 float ParameterGroup::*factor) {
  const Setting<double> number({.name = setting.name + "'s factor", .most = 1e9});
  Names names(groups.size());
  std::ranges::transform(groups, names.begin(), &ParameterGroup::name);
  for (const std::string& item : settings[setting]) {
    const std::size_t sign = item.find('=');
    const auto group = std::ranges::find(groups, item.substr(0, sign), &ParameterGroup::name);
    require<UsageError>(sign != std::string::npos && group != groups.end(),
                        "--{} takes GROUP=FACTOR, not '{}': the groups that train are {}", setting.name, item,
                        fmt::join(names, ", "));
    (*group).*factor = static_cast<float>(std::get<double>(number.parse(item.substr(sign + 1))));
  }
}

}  // namespace

const Setting<int> kSeed({.name = "seed",
                          .help = "Seed of the initial weights, the batches, the sampled positions and the folds",
                          .fallback = "0",
                          .most = 2147483647});
const Setting<std::string> kSolver({.name = "solver",
                                    .help = "How a head on a frozen backbone is fitted. By default lbfgs, unless a "
                                            "setting of gradient descent or an augmentation is named",
                                    .fallback = "descent",
                                    .choices = one_of({"lbfgs", "descent"})});

const Setting<int> kSteps({.name = "steps", .help = "Training steps", .fallback = "1500", .least = 1, .most = 1e9});
const Setting<double> kEpochs(
    {.name = "epochs", .help = "Passes over the training set, in place of --steps", .fallback = "0", .most = 1e6});
const Setting<int> kBatch({.name = "batch", .help = "Images in a step", .fallback = "128", .least = 1, .most = 32768});
const Setting<std::string> kOptimizer({.name = "optimizer",
                                       .help = "The model's optimiser",
                                       .fallback = "sgd",
                                       .choices = one_of({"sgd", "adamw", "adamax"})});
const Setting<double> kLearningRate(
    {.name = "learning-rate", .help = "The model's peak learning rate", .fallback = "0.001", .most = 1e9});
const Setting<Names> kRateFactors(
    {.name = "rate-factors",
     .help =
         "Factors on that rate for groups of parameters, such as head=10,layer1=0.1. A group is a tap or the head"});
const Setting<std::string> kSchedule({.name = "schedule",
                                      .help = "How the model's learning rate falls",
                                      .fallback = "constant",
                                      .choices = one_of({"constant", "linear", "cosine"})});
const Setting<int> kWarmup(
    {.name = "warmup",
     .help = "Steps over which the learning rate rises from zero; by default a share of them all",
     .fallback = "0",
     .most = 1e9});
const Setting<double> kMomentum(
    {.name = "momentum", .help = "SGD's momentum, or Adam's first beta", .fallback = "0.9", .most = 0.9999});
const Setting<double> kWeightDecay(
    {.name = "weight-decay", .help = "The model's weight decay", .fallback = "0.0005", .most = 1e3});
const Setting<Names> kDecayFactors({.name = "decay-factors",
                                    .help = "Factors on that decay for groups of parameters, such as head=0",
                                    .why_idle = [](const Settings& settings) {
                                      return settings[kWeightDecay] == 0 ? "--weight-decay is 0" : "";
                                    }});
const Setting<double> kClip({.name = "clip",
                             .help = "Largest L2 norm of the model's gradient; 0 for no clipping",
                             .fallback = "0",
                             .most = 1e9});
const Setting<double> kSmoothing({.name = "smoothing",
                                  .help = "The share of each label that is spread over all classes",
                                  .fallback = "0",
                                  .most = 0.9});
const Setting<int> kValidations({.name = "validations",
                                 .help = "Evenly spaced validations, which select the best weights",
                                 .fallback = "5",
                                 .least = 1,
                                 .most = 1e6});
const Setting<Names> kSelect(
    {.name = "select",
     .help = "The validation figures whose best weights are kept: digit and texture or, with --data, accuracy (the "
             "default), mean-group and worst-group"});

const SettingGroup kDescentSettings{
    .title = "Gradient descent",
    .settings = {&kSteps, &kEpochs, &kBatch, &kOptimizer, &kLearningRate, &kRateFactors, &kSchedule, &kWarmup,
                 &kMomentum, &kWeightDecay, &kDecayFactors, &kClip, &kSmoothing, &kValidations, &kSelect},
    .why_idle = unless_descending};

bool descends(const Settings& settings) { return settings[kSolver] == "descent"; }

std::string unless_descending(const Settings& settings) {
  return descends(settings) ? "" : "the head is solved for on frozen features, with no steps";
}

int steps_of(const Settings& settings) { return descends(settings) ? settings[kSteps] : 0; }

OptimizerOptions optimizer_options(const Settings& settings) {
  const std::map<std::string, Decay> decays{
      {"constant", Decay::constant}, {"linear", Decay::linear}, {"cosine", Decay::cosine}};
  const std::map<std::string, Rule> rules{{"sgd", Rule::sgd}, {"adamw", Rule::adamw}, {"adamax", Rule::adamax}};
  return {.rule = rules.at(settings[kOptimizer]),
          .learning_rate = {.peak = static_cast<float>(settings[kLearningRate]),
                            .decay = decays.at(settings[kSchedule]),
                            .warmup = settings[kWarmup],
                            .steps = settings[kSteps]},
          .momentum = static_cast<float>(settings[kMomentum]),
          .weight_decay = static_cast<float>(settings[kWeightDecay]),
          .clip_norm = static_cast<float>(settings[kClip])};
}

std::vector<ParameterGroup> with_factors(std::vector<ParameterGroup> groups, const Settings& settings) {
  set_factors(groups, settings, kRateFactors, &ParameterGroup::rate);
  set_factors(groups, settings, kDecayFactors, &ParameterGroup::decay);
  return groups;
}

}  // namespace infoflow
