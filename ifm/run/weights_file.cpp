#include "ifm/run/weights_file.h"

#include "ifm/run/format1.h"

namespace infoflow {
namespace {

// Of its tensors among the network's: "texture-head."
std::string prefix_of(const HeadInfo& head) { return head.suffix().substr(1) + '.'; }

}  // namespace

std::string selection_name(const std::string& figure) { return "best-" + figure; }

Path weights_path(const Path& folder, const std::string& name) { return folder / (name + ".safetensors"); }

TensorFile read_versioned(const Path& path) {
  TensorFile file = read_safetensors(path);
  if (file.metadata.contains("infoflow_format")) checked_format(path, file.metadata["infoflow_format"]);
  return file;
}

void write_versioned(const Path& path, TensorFile file) {
  file.metadata.emplace("infoflow_format", "1");
  write_file(path, encode_safetensors(file));
}

void write_weights(const Path& folder, const std::string& name, const std::vector<HeadInfo>& heads,
                   StoredWeights weights) {
  std::map<std::string, std::string> metadata{{"format", "pt"}, {"step", std::to_string(weights.step)}};
  if (weights.is_provisional) metadata["provisional"] = "true";
  for (const HeadInfo& head : heads) {
    const std::string prefix = prefix_of(head);
    TensorMap tensors;
    for (const auto& [key, tensor] : weights.tensors) {
      if (key.starts_with(prefix)) tensors[key.substr(prefix.size())] = tensor;
    }
    std::erase_if(weights.tensors, [&](const auto& entry) { return entry.first.starts_with(prefix); });
    write_versioned(weights_path(folder, name + head.suffix()), {.tensors = tensors, .metadata = metadata});
  }
  write_versioned(weights_path(folder, name), {.tensors = std::move(weights.tensors), .metadata = metadata});
}

StoredWeights read_weights(const Path& folder, const std::string& name, const std::vector<HeadInfo>& heads) {
  TensorFile model = read_versioned(weights_path(folder, name));
  const bool has_step = model.metadata.contains("step");
  StoredWeights weights{.tensors = std::move(model.tensors),
                        .step = has_step ? std::atoi(model.metadata["step"].c_str()) : format1::step_of(folder, name),
                        .is_provisional = model.metadata.contains("provisional")};
  for (const HeadInfo& head : heads) {
    const Path path = weights_path(folder, name + head.suffix());
    TensorFile file = read_versioned(path);
    require(!has_step || file.metadata["step"] == model.metadata["step"],
            "{} is from another step than its model: train with --resume", path.string());
    for (auto& [key, tensor] : file.tensors) weights.tensors[prefix_of(head) + key] = std::move(tensor);
  }
  return weights;
}

}  // namespace infoflow
