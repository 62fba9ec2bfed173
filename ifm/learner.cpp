#include "ifm/learner.h"

#include "engine/scope.h"

namespace infoflow {
namespace {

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

}  // namespace

Learner::Learner(const Settings& settings, const Dataset& data, const Target& target)
    : settings_(settings), data_(data), target_(target), counter_(target.device) {
  Initializer for_model(target.device, random_stream(settings.seed, "model"));
  model_ = make_model(settings.model, for_model,
                      {Dataset::kSide, data.classes(), settings.width, settings.depth, target.dtype});
  optimizer_ = std::make_unique<Optimizer>(model_->parameters(), optimizer_options(settings), target.dtype);
  Initializer for_method(target.device, random_stream(settings.seed, "method"));
  method_ = make_method({settings_, *model_, for_method, target.dtype, data.classes()});
}

void Learner::record() {
  std::vector<Term> terms;
  {
    const Scope scope("forward");
    terms = method_->terms(*model_, data_.training_batch(settings_.batch, settings_.seed, counter_), counter_);
  }
  std::vector<LossTerm> loss;
  std::vector<Tensor> values;
  for (const Term& term : terms) {
    terms_.push_back(term.info);
    loss.push_back(term.loss);
    values.push_back(term.loss.value);
  }
  {
    const Scope scope("backward");
    backward(loss);
  }
  const Scope scope("update");
  method_->update(counter_);
  optimizer_->step(counter_);
  history_ = Tensor::zeros({kHistoryRows, static_cast<int>(values.size())}, DType::f32, target_.device);
  counter_.advance(values, history_);
}

Program& Learner::step() {
  if (!step_) {
    step_ = std::make_unique<Program>(
        target_.device, [this] { record(); }, settings_.graph);
  }
  return *step_;
}

std::vector<NamedTensor> Learner::state() {
  step();
  std::vector<NamedTensor> all{{"history", &history_}};
  for (const auto& part : {with_prefix("model.", model_->tensors()), with_prefix("optimizer.", optimizer_->state()),
                           with_prefix("method.", method_->state())}) {
    all.insert(all.end(), part.begin(), part.end());
  }
  return all;
}

void Learner::import_weights(const TensorMap& state, const std::string& source) const {
  import_tensors(with_prefix("model.", model_->tensors()), state, source);
  import_tensors(with_prefix("method.", method_->tensors()), state, source);
}

Target prepare_machine(const Settings& settings) {
  if (settings.threads > 0) kernels::cpu::set_thread_count(settings.threads);
  return Target::choose(settings.device, settings.precision);
}

}  // namespace infoflow
