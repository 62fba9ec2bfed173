#include "ifm/learner.h"

#include <algorithm>

#include "engine/scope.h"

namespace infoflow {

Learner::Learner(const Settings& settings, const Dataset& data, const Target& target)
    : settings_(settings),
      data_(data),
      target_(target),
      counter_(target.device),
      model_(make_model(settings, data.schema(), target)),
      optimizer_(std::make_unique<Optimizer>(model_->parameters(), optimizer_options(settings), target.dtype)) {
  Initializer initializer(target.device, random_stream(settings.seed, "method"));
  method_ = make_method({settings_, *model_, initializer, target.dtype, data.schema()});
}

void Learner::record() {
  std::vector<Term> terms;
  {
    const Scope scope("forward");
    terms = method_->terms(*model_, loader_->batch(counter_), counter_);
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
    loader_ = data_.training_loader(settings_.batch, settings_.seed, kernels::ranks());
    step_ = std::make_unique<Program>(
        target_.device, [this] { record(); }, settings_.graph);
  }
  return *step_;
}

Program& Learner::staged_step(int number) {
  Program& program = step();
  loader_->stage(number);
  return program;
}

std::vector<NamedTensor> Learner::weights() const {
  std::vector<NamedTensor> all = model_->tensors();
  if (const Linear* head = method_->texture_head()) {
    std::ranges::copy(with_prefix(kTextureHeadPrefix + model_->head_name() + '.', head->tensors()),
                      std::back_inserter(all));
  }
  return all;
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

std::unique_ptr<Model> make_model(const Settings& settings, const Schema& schema, const Target& target) {
  Initializer initializer(target.device, random_stream(settings.seed, "model"));
  return make_model(settings.model, initializer,
                    {schema.input.size, schema.classes(), settings.width, settings.depth, target.dtype});
}

Target prepare_machine(const Settings& settings) {
  if (settings.threads > 0) kernels::cpu::set_thread_count(settings.threads);
  return Target::choose(settings.device, settings.precision);
}

}  // namespace infoflow
