#include "models/model.h"

#include <algorithm>

#include "engine/scope.h"

namespace infoflow {

std::vector<std::string> Model::tap_names() const {
  std::vector<std::string> names(taps_.size());
  std::ranges::transform(taps_, names.begin(), &TapInfo::name);
  return names;
}

void Model::add_head(const std::string& name, Initializer& initializer, const Shape& features, int classes) {
  head_ = std::make_unique<Linear>(initializer, features, classes);
  add_child(head_name_ = name, *head_);
}

void Model::classify(const Tensor& features, ModelOutput& output) const {
  const Scope scope("head");
  output.features = features;
  output.logits = (*head_)(features);
}

}  // namespace infoflow
