#include "ifm/training/learner.h"

#include <algorithm>
#include <cmath>

#include "engine/scope.h"
#include "ifm/data/source.h"
#include "ifm/settings/descent.h"
#include "ifm/settings/machine.h"

namespace infoflow {
namespace {

// What the norms' moments are measured on.
constexpr int kNormImages = 1024;
constexpr int kLeastNormBatches = 4;
constexpr int kMostNormBatches = 16;

void scale(const Tensor& tensor, float factor) {
  std::vector<float> values = tensor.to_floats();
  for (float& value : values) value *= factor;
  tensor.assign(values);
}

}  // namespace

Learner::Learner(Settings settings, const Dataset& data, const Watch& watch,
                 const std::function<void(const Network&)>& initialize)
    : settings_(std::move(settings)),
      data_(data),
      network_(settings_, data.schema(), method_of(settings_).heads, data.target()),
      inference_(network_, data, settings_, watch),
      counter_(data.target().device),
      norm_counter_(data.target().device),
      balance_(settings_, data) {
  require<UsageError>(
      method_of(settings_).backbone != MethodEntry::Backbone::reshapes || !network_.has_fixed_backbone(),
      "--method {} trains the backbone, so it does not go with --freeze {}", settings_[kMethod], settings_[kFreeze]);
  if (initialize) initialize(network_);
  network_.apply_freeze();
  if (descends(settings_)) {
    optimizer_ = std::make_unique<Optimizer>(with_factors(network_.trainable(), settings_),
                                             optimizer_options(settings_), data.target().dtype);
  }
  method_ = method_of(settings_).make({.settings = settings_, .network = network_, .data = data});
}

Stream Learner::training_stream() const {
  Stream stream = data_.training_stream(settings_[kBatch], settings_[kSeed], kernels::ranks());
  stream.augmentation = augmentation_of(settings_);
  return stream;
}

void Learner::record() {
  Loss loss;
  Tensor right;
  {
    const Scope scope("forward");
    const Batch batch = balance_.weighted(loader_->batch(counter_));
    loss = method_->loss(batch, counter_);
    logits_ = loss.logits.detach();
    right = accuracy(loss.logits, loss.labels ? loss.labels : batch.labels);
  }
  std::vector<LossTerm> weighted;
  std::vector<Tensor> values;
  for (const Term& term : loss.terms) {
    terms_.push_back(term.info);
    if (term.loss.weight) weighted.push_back(term.loss);
    values.push_back(term.loss.value);
  }
  terms_.push_back({.name = "accuracy", .unit = "on the training batches", .kind = TermKind::accuracy});
  values.push_back(right);
  {
    const Scope scope("backward");
    backward(weighted);
  }
  const Scope scope("update");
  method_->update(counter_);
  optimizer_->step(counter_);
  history_ = Tensor::zeros({kHistoryRows, static_cast<int>(values.size())}, DType::f32, data_.target().device);
  counter_.advance(values, history_);
}

Program& Learner::step() {
  if (!step_) {
    loader_ = inference_.loader(training_stream());
    step_ = std::make_unique<Program>(
        data_.target().device, [this] { record(); }, settings_[kGraph]);
  }
  return *step_;
}

Program& Learner::staged_step(int number) {
  Program& program = step();
  loader_->stage(number);
  return program;
}

// The result depends on the weights alone, and steps never read it, so a resume stays exact.
void Learner::refresh_norms() {
  const std::vector<Moments> all = network_.model().moving_moments();
  if (all.empty()) return;
  const Stream stream = training_stream();
  if (!norm_step_) {
    norm_loader_ = data_.loader(stream);
    const auto forward = [&] {
      const NoGradient no_gradient;
      const Scope scope("norms");
      method_->loss(norm_loader_->batch(norm_counter_), norm_counter_);
      norm_counter_.advance();
    };
    norm_step_ = std::make_unique<Program>(data_.target().device, forward, false);
  }
  const int batches = std::min(std::clamp(kNormImages / stream.batch, kLeastNormBatches, kMostNormBatches),
                               ceil_div(data_.size(Part::train), stream.batch));
  for (const auto& [mean, variance] : all) {
    for (const Tensor& moment : {mean, variance}) moment.assign(std::vector<float>(moment.count()));
  }
  norm_counter_.set(0);
  for (int batch = 0; batch < batches; ++batch) {
    norm_loader_->stage(batch);
    norm_step_->run();
  }
  // A moving average that starts at zero has only this share of its weight on the batches.
  const auto share = static_cast<float>(1 - std::pow(1 - kNormMomentum, batches));
  for (const auto& [mean, variance] : all) {
    for (const Tensor& moment : {mean, variance}) scale(moment, 1 / share);
  }
}

std::vector<NamedTensor> Learner::state() {
  std::vector<NamedTensor> all = with_prefix("model.", network_.without_frozen(network_.model().tensors()));
  const auto add = [&](const std::vector<NamedTensor>& more) { all.insert(all.end(), more.begin(), more.end()); };
  add(with_prefix("method.", method_->state()));
  // A method that does not train a head by steps need not hold it.
  for (const auto& [info, layer] : network_.heads()) {
    const bool is_held = std::ranges::count(all, &layer->weight, &NamedTensor::tensor) > 0;
    if (!is_held) add(with_prefix(fmt::format("heads.{}.", info.name), layer->tensors()));
  }
  if (!optimizer_) return all;
  step();
  add(with_prefix("optimizer.", optimizer_->state()));
  add({{.name = "history", .tensor = &history_}});
  return all;
}

}  // namespace infoflow
