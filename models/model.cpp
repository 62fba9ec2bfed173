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

bool load_pretrained(const Model& model, const Path& path) {
  TensorMap stored = read_safetensors(path).tensors;
  model.adopt(stored);
  const auto is_head = [&](const std::string& name) {
    return model.head() != nullptr && name.starts_with(model.head_name() + '.');
  };
  const TensorMap own = export_tensors(model.tensors());
  const bool head_fits = std::ranges::all_of(own, [&](const auto& entry) {
    return !is_head(entry.first) ||
           (stored.contains(entry.first) && stored.at(entry.first).shape == entry.second.shape);
  });
  // A deeper network's file can hold all of this one's names and shapes.
  for (const auto& [name, tensor] : stored) {
    require(own.contains(name) || is_head(name) || name.ends_with("num_batches_tracked"),
            "{} is for another model: this one has no '{}'", path.string(), name);
  }
  std::vector<NamedTensor> wanted = model.tensors();
  std::erase_if(wanted, [&](const NamedTensor& named) { return !head_fits && is_head(named.name); });
  import_tensors(wanted, stored, path.string());
  return head_fits;
}

}  // namespace infoflow
