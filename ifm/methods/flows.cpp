#include "ifm/methods/flows.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "engine/scope.h"
#include "ifm/settings/descent.h"

namespace infoflow {
namespace {

Names objective_names() {
  Names names;
  for (const Objective& objective : Objective::all()) names.emplace_back(objective.name);
  return names;
}

// The critic's settings fall back to the library's defaults, which are the published recipe.
const FlowOptions kPublished;

const Setting<std::string> kFlows({.name = "flows",
                                   .help = "What the flows join: neighbouring layers, or two views of each image",
                                   .fallback = "layers",
                                   .choices = one_of({"layers", "views"})});
const Setting<double> kTemperature({.name = "temperature",
                                    .help = "Divides the cosines by which the flows across views score a pair",
                                    .fallback = fmt::to_string(ViewFlowOptions().temperature),
                                    .least = 0.01,
                                    .most = 100,
                                    .why_idle = unless_across_views});

std::string unless_between_layers(const Settings& settings) {
  return is_across_views(settings) ? "flows across views always use infonce, against the batch's other images" : "";
}

const Setting<std::string> kObjective({.name = "objective",
                                       .help = "The bound F that the critics maximise",
                                       .fallback = kPublished.objective,
                                       .choices = objective_names,
                                       .why_idle = unless_between_layers});

std::string unless_marginals_are_drawn(const Settings& settings) {
  if (is_across_views(settings)) return unless_between_layers(settings);
  return Objective::named(settings[kObjective]).bound ? "" : "infonce contrasts the sampled positions of one image";
}

const Setting<std::vector<double>> kFlowWeights({.name = "flow-weights",
                                                 .help = "A further factor for each flow, from the input on",
                                                 .most = 1e6});
const Setting<int> kIfmWarmup(
    {.name = "ifm-warmup", .help = "Steps over which the flows' weight rises from zero", .fallback = "0", .most = 1e9});
const Setting<int> kSamples({.name = "samples",
                             .help = "Positions sampled in each image for each flow (K)",
                             .fallback = std::to_string(kPublished.samples),
                             .least = 1,
                             .most = 4096});
const Setting<std::string> kMarginals({.name = "marginals",
                                       .help = "Where a marginal pair's second feature comes from",
                                       .fallback = "same-image",
                                       .choices = one_of({"same-image", "other-image"}),
                                       .why_idle = unless_marginals_are_drawn});
const Setting<double> kReach({.name = "reach",
                              .help = "Farthest marginal position, as a share of the map's side; 0 for anywhere",
                              .fallback = fmt::to_string(kPublished.reach),
                              .most = 1,
                              .why_idle = unless_marginals_are_drawn});
const Setting<std::vector<int>> kCritic({.name = "critic",
                                         .help = "Hidden widths of each critic",
                                         .fallback = fmt::format("{}", fmt::join(kPublished.critic, ",")),
                                         .least = 1,
                                         .most = 8192});

std::vector<int> chosen_taps(const Model& model, const Settings& settings) {
  const Names names = model.tap_names();
  const std::size_t least = is_across_views(settings) ? 1 : 2;
  Names wanted = settings[kTaps];
  if (wanted.empty()) wanted.assign(is_across_views(settings) ? names.end() - 1 : names.begin(), names.end());
  std::vector<int> chosen;
  auto next = names.begin();
  for (const std::string& name : wanted) {
    next = std::find(next, names.end(), name);
    require<UsageError>(next != names.end(), "--taps cannot have '{}' there: the model's taps are {}, in that order",
                        name, fmt::join(names, ", "));
    chosen.push_back(static_cast<int>(next++ - names.begin()));
  }
  require<UsageError>(chosen.size() >= least, "--taps needs two or more of {}", fmt::join(names, ", "));
  return chosen;
}

}  // namespace

const Setting<double> kIfmWeight(
    {.name = "ifm-weight", .help = "The weight of the flows' F in the loss", .fallback = "0", .most = 1e6});
const Setting<Names> kTaps(
    {.name = "taps", .help = "The feature maps that flows join, in order; by default all, or across views the last"});
const Setting<double> kCriticRate({.name = "critic-rate",
                                   .help = "The learning rate of the critics, or of ice's nuisance classifier",
                                   .fallback = "0.0001",
                                   .most = 1e3});

SettingGroup flow_settings(WhyIdle why_idle) {
  return {.title = "Information flow",
          .settings = {&kFlows, &kObjective, &kFlowWeights, &kIfmWarmup, &kTaps, &kSamples, &kMarginals, &kReach,
                       &kTemperature, &kCritic, &kCriticRate},
          .why_idle = std::move(why_idle)};
}

FlowOptions flow_options(const Settings& settings) {
  require<UsageError>(!settings[kCritic].empty(), "--critic needs at least one width");
  return {.objective = settings[kObjective],
          .samples = settings[kSamples],
          .critic = settings[kCritic],
          .reach = settings[kReach],
          .marginals_from_other_images = settings[kMarginals] == "other-image"};
}

bool is_across_views(const Settings& settings) { return settings[kFlows] == "views"; }

std::string usual_objective(const Settings& settings) {
  return settings.is_chosen(kMarginals) || settings.is_chosen(kReach) ? "dv" : "infonce";
}

bool asks_for_layer_flows(const Settings& settings) {
  if (settings.has(kFlows)) return !is_across_views(settings);
  const std::initializer_list<const AnySetting*> theirs{&kObjective, &kMarginals, &kReach, &kTaps, &kFlowWeights};
  return std::ranges::any_of(theirs, [&](const AnySetting* each) { return settings.is_chosen(*each); });
}

std::string unless_across_views(const Settings& settings) {
  return is_across_views(settings) ? "" : "--flows is layers";
}

Flows::Flows(const MethodContext& context) : learning_rate_(static_cast<float>(context.settings[kCriticRate])) {
  const Settings& settings = context.settings;
  const Model& model = context.network.model();
  const std::vector<int> taps = chosen_taps(model, settings);
  const auto first_training = std::ranges::find(model.taps(), context.network.trainable().front().name, &TapInfo::name);
  require<UsageError>(taps.back() >= first_training - model.taps().begin(),
                      "--freeze {} leaves the flows of --taps nothing to train", settings[kFreeze]);
  // Across views, each tap flows to the last of the other view, and so does the last itself.
  const bool across_views = is_across_views(settings);
  const std::size_t count = across_views ? taps.size() : taps.size() - 1;
  std::vector<double> factors = settings[kFlowWeights];
  if (factors.empty()) factors.assign(count, 1.0);
  require<UsageError>(factors.size() == count, "--flow-weights has {} values, and there are {} flows", factors.size(),
                      count);
  for (std::size_t index = 0; index < count; ++index) {
    const std::string name = fmt::format("F{}", index);
    links_.push_back({.info = {.name = name, .kind = TermKind::flow},
                      .fine = taps[index],
                      .coarse = across_views ? taps.back() : taps[index + 1],
                      .random = rank_stream(settings[kSeed], name),
                      .weight = {.peak = static_cast<float>(-settings[kIfmWeight] * factors[index]),
                                 .warmup = settings[kIfmWarmup]}});
    add_child(std::to_string(index), make_flow(links_.back(), context));
  }
}

const Module& Flows::make_flow(Link& link, const MethodContext& context) {
  const TapInfo& fine = context.network.model().taps()[link.fine];
  const TapInfo& coarse = context.network.model().taps()[link.coarse];
  const FlowOptions options = flow_options(context.settings);
  if (is_across_views(context.settings)) {
    link.info.unit = fmt::format("infonce from {} to the other view's {}; nats: at most the logarithm of the batch",
                                 fine.name, coarse.name);
    const ViewFlowOptions view_options{.samples = options.samples,
                                       .critic = options.critic,
                                       .temperature = static_cast<float>(context.settings[kTemperature])};
    link.view_flow = std::make_unique<ViewFlow>(context.initializer(), fine.channels, coarse.channels, view_options);
    return *link.view_flow;
  }
  link.info.unit = fmt::format("{} from {} to {}; {}", options.objective, fine.name, coarse.name,
                               Objective::named(options.objective).unit);
  link.flow = std::make_unique<Flow>(context.initializer(), fine.channels, coarse.channels, options);
  return *link.flow;
}

std::vector<Term> Flows::terms(const std::vector<Tensor>& taps, const StepCounter& counter) const {
  std::vector<Term> terms(links_.size());
  // Recorded last to first, so that the backward pass adds to a tap's gradient in the order in which a GPU finishes.
  for (std::size_t index = links_.size(); index-- > 0;) {
    const Link& link = links_[index];
    const Scope scope(link.info.name);
    const Draw draw{.random = link.random, .step = counter.tensor(), .device = taps[0].device()};
    const Tensor value = link.flow ? (*link.flow)(taps[link.fine], taps[link.coarse], draw)
                                   : (*link.view_flow)(taps[link.fine], taps[link.coarse], draw);
    terms[index] = {.info = link.info, .loss = {.value = value, .weight = counter.value_of(link.weight)}};
  }
  return terms;
}

std::vector<NamedMap> Flows::score_maps(const std::vector<Tensor>& taps) const {
  std::vector<NamedMap> maps;
  maps.reserve(links_.size());
  for (const Link& link : links_) {
    if (!link.flow) continue;
    maps.push_back({.name = link.info.name, .values = link.flow->score_map(taps[link.fine], taps[link.coarse])});
  }
  return maps;
}

// The critics need Adam: under SGD they diverge.
std::unique_ptr<Optimizer> Flows::make_optimizer(DType dtype) const {
  return std::make_unique<Optimizer>(
      parameters(), OptimizerOptions{.rule = Rule::adamw, .learning_rate = {.peak = learning_rate_}}, dtype);
}

}  // namespace infoflow
