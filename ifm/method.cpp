#include "ifm/method.h"

#include <algorithm>

#include "engine/scope.h"
#include "ifm/methods/methods.h"

namespace infoflow {
namespace {

const std::array kMethods{&kIfm, &kErm, &kIce, &kSd, &kDual};

const MethodEntry& entry_named(const std::string& name) {
  const auto* found = std::ranges::find(kMethods, name, &MethodEntry::name);
  require<UsageError>(found != kMethods.end(), "there is no method '{}'", name);
  return **found;
}

}  // namespace

void Method::update(const StepCounter& counter) {
  for (const Optimizer* each : {optimizer_.get(), head_optimizer_.get()}) {
    if (each != nullptr) each->step(counter);
  }
}

std::vector<NamedTensor> Method::state() const {
  std::vector<NamedTensor> all = tensors();
  for (const Optimizer* each : {optimizer_.get(), head_optimizer_.get()}) {
    if (each != nullptr) all.insert(all.end(), each->state().begin(), each->state().end());
  }
  return all;
}

std::vector<std::string> method_names() {
  std::vector<std::string> names(kMethods.size());
  std::ranges::transform(kMethods, names.begin(), &MethodEntry::name);
  return names;
}

Settings method_defaults(const std::string& name) {
  Settings settings{.method = name};
  entry_named(name).set_defaults(settings);
  return settings;
}

std::unique_ptr<Method> make_method(const MethodContext& context) {
  return entry_named(context.settings.method).make(context);
}

OptimizerOptions optimizer_options(const Settings& settings) {
  const Decay decay = settings.schedule == "cosine"   ? Decay::cosine
                      : settings.schedule == "linear" ? Decay::linear
                                                      : Decay::constant;
  return {.rule = settings.optimizer == "adamw"    ? Rule::adamw
                  : settings.optimizer == "adamax" ? Rule::adamax
                                                   : Rule::sgd,
          .learning_rate = {static_cast<float>(settings.learning_rate), decay, settings.warmup, settings.steps},
          .momentum = static_cast<float>(settings.momentum),
          .weight_decay = static_cast<float>(settings.weight_decay),
          .clip_norm = static_cast<float>(settings.clip)};
}

Term classification_term(const Tensor& logits, const Tensor& labels, const std::string& name) {
  const Scope scope(name);
  return {{name, "cross-entropy, in nats"}, {cross_entropy(logits, labels), Tensor::scalar(1.0F, logits.device())}};
}

}  // namespace infoflow
