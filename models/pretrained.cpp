#include "models/pretrained.h"

#include <algorithm>

namespace infoflow {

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

std::string published_weights(const std::string& model) {
  return model == "dinov2-small" || model == "dinov2-base" ? "hf:facebook/" + model : "";
}

}  // namespace infoflow
