#include "ifm/methods/method.h"

#include <algorithm>

#include "engine/scope.h"
#include "ifm/settings/descent.h"

namespace infoflow {

Loss Method::loss(const Batch& batch, const StepCounter& /*counter*/) {
  const Tensor logits = network_.forward(batch, {.training = true}).logits;
  return {.logits = logits, .terms = {classification(logits, batch)}};
}

void Method::update(const StepCounter& counter) {
  for (const auto& optimizer : optimizers_) optimizer->step(counter);
}

std::vector<NamedTensor> Method::state() const {
  std::vector<NamedTensor> all = tensors();
  for (const auto& optimizer : optimizers_) std::ranges::copy(optimizer->state(), std::back_inserter(all));
  std::ranges::copy(table_names_, std::back_inserter(all));
  return all;
}

Term Method::classification(const Tensor& logits, const Batch& batch, const std::string& name) const {
  const Scope scope(name);
  const auto smoothing = static_cast<float>(settings_[kSmoothing]);
  return {.info = {.name = name, .unit = "cross-entropy, in nats"},
          .loss = {.value = cross_entropy(logits, batch.labels, {.weights = batch.weights, .smoothing = smoothing}),
                   .weight = Tensor::scalar(1.0F, logits.device())}};
}

const Tensor& Method::add_table(const std::string& name, const Shape& shape, float value) {
  tables_.push_back(Tensor::from(std::vector(count_elements(shape), value), shape, network_.target().device));
  table_names_.push_back({.name = "table." + name, .tensor = &tables_.back()});
  return tables_.back();
}

}  // namespace infoflow
