#include "models/model.h"

#include <algorithm>

#include "engine/scope.h"

namespace infoflow {

std::vector<std::string> Model::tap_names() const {
  std::vector<std::string> names(taps_.size());
  std::ranges::transform(taps_, names.begin(), &TapInfo::name);
  return names;
}

void Model::add_tap(const std::string& name, int channels) {
  taps_.push_back({name, channels});
  group_new_parameters(name);
}

void Model::add_head(const std::string& name, Initializer& initializer, const Shape& features, int classes) {
  if (!taps_.empty()) group_new_parameters(taps_.back().name);
  head_ = std::make_unique<Linear>(initializer, features, classes);
  head_name_ = name;
  add_child(name, *head_);
  group_new_parameters("head");
}

void Model::group_new_parameters(const std::string& name) {
  for (; grouped_ < parameters().size(); ++grouped_) {
    if (groups_.empty() || groups_.back().name != name) groups_.push_back({.name = name});
    groups_.back().parameters.push_back(parameters()[grouped_]);
  }
}

Tensor Model::classify(const Tensor& features) const {
  require(head_ != nullptr, "this model's logits do not come from a linear head");
  const Scope scope("head");
  return (*head_)(features);
}

void Model::classify(const Tensor& features, ModelOutput& output) const {
  output.features = features;
  output.logits = classify(features);
}

}  // namespace infoflow
