// Weights that were trained elsewhere.
#pragma once

#include "models/model.h"

namespace infoflow {

// Loads a safetensors file with torchvision's, timm's or Hugging Face's names. Returns false if it has another head or
// none, and the model's own stays. All other tensors must match, or the error lists those that do not.
bool load_pretrained(const Model& model, const Path& path);

// For Model::adopt. A tensor keeps its name if the new one is taken.
void rename_prefix(TensorMap& weights, const std::string& from, const std::string& to);

// Where the model's own weights are published, as `hf:OWNER/NAME`. Empty if it has none.
std::string published_weights(const std::string& model);

}  // namespace infoflow
