#include "ifm/methods/flows.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/scope.h"

namespace infoflow {
namespace {

std::vector<int> chosen_taps(const Model& model, const std::vector<std::string>& wanted) {
  const std::vector<std::string> names = model.tap_names();
  std::vector<int> chosen;
  auto next = names.begin();
  for (const std::string& name : wanted.empty() ? names : wanted) {
    next = std::find(next, names.end(), name);
    require<UsageError>(next != names.end(), "--taps cannot have '{}' there: the model's taps are {}, in that order",
                        name, fmt::join(names, ", "));
    chosen.push_back(static_cast<int>(next++ - names.begin()));
  }
  require<UsageError>(chosen.size() >= 2, "--taps needs two or more of {}", fmt::join(names, ", "));
  return chosen;
}

}  // namespace

// Found by a search on validation data; docs/method.md says what each choice does.
void use_neighbouring_flows(Settings& settings) {
  settings.objective = "dv";
  settings.reach = 0.03;
  settings.critic = {64};
  settings.critic_rate = 1e-4;
}

Flows::Flows(const MethodContext& context) : learning_rate_(static_cast<float>(context.settings.critic_rate)) {
  const Settings& settings = context.settings;
  const std::vector<int> taps = chosen_taps(context.model, settings.taps);
  require<UsageError>(settings.flow_weights.empty() || settings.flow_weights.size() + 1 == taps.size(),
                      "--flow-weights has {} values, and there are {} flows", settings.flow_weights.size(),
                      taps.size() - 1);
  const FlowOptions options{settings.objective, settings.samples, settings.critic, settings.reach,
                            settings.marginals == "other-image"};
  for (std::size_t index = 0; index + 1 < taps.size(); ++index) {
    const TapInfo& fine = context.model.taps()[taps[index]];
    const TapInfo& coarse = context.model.taps()[taps[index + 1]];
    const std::string name = fmt::format("F{}", index);
    const double weight = settings.ifm_weight * (settings.flow_weights.empty() ? 1.0 : settings.flow_weights[index]);
    links_.push_back({{name, fmt::format("{} from {} to {}; {}", settings.objective, fine.name, coarse.name,
                                         Objective::named(settings.objective).unit)},
                      taps[index],
                      taps[index + 1],
                      random_stream(settings.seed, name),
                      {.peak = static_cast<float>(-weight), .warmup = settings.ifm_warmup},
                      std::make_unique<Flow>(context.initializer, fine.channels, coarse.channels, options)});
    add_child(std::to_string(index), *links_.back().flow);
  }
}

std::vector<Term> Flows::terms(const std::vector<Tensor>& taps, const StepCounter& counter) const {
  std::vector<Term> terms(links_.size());
  // Recorded last to first, so that the backward pass adds to a tap's gradient in the order in which a GPU finishes.
  for (std::size_t index = links_.size(); index-- > 0;) {
    const Link& link = links_[index];
    const Scope scope(link.info.name);
    const Tensor value =
        (*link.flow)(taps[link.fine], taps[link.coarse], {link.random, counter.tensor(), taps[0].device()});
    terms[index] = {link.info, {value, counter.value_of(link.weight)}};
  }
  return terms;
}

std::vector<NamedMap> Flows::score_maps(const std::vector<Tensor>& taps) const {
  std::vector<NamedMap> maps;
  maps.reserve(links_.size());
  for (const Link& link : links_) {
    maps.push_back({link.info.name, link.flow->score_map(taps[link.fine], taps[link.coarse])});
  }
  return maps;
}

// The critics need Adam: under SGD they diverge.
std::unique_ptr<Optimizer> Flows::make_optimizer(DType dtype) const {
  return std::make_unique<Optimizer>(parameters(),
                                     OptimizerOptions{.rule = Rule::adamw, .learning_rate = {learning_rate_}}, dtype);
}

}  // namespace infoflow
