// Weights that were trained elsewhere.
#pragma once

#include "models/model.h"

namespace infoflow {

// Loads a safetensors file with torchvision's, timm's or Hugging Face's names. Returns false if it has another head or
// none, and the model's own stays.
bool load_pretrained(const Model& model, const Path& path);

// Where the model's own weights are published, as `hf:OWNER/NAME`. Empty if it has none.
std::string published_weights(const std::string& model);

}  // namespace infoflow
