// The names under which DINOv2's weights are published.
#pragma once

#include "engine/safetensors.h"

namespace infoflow {

// Gives our names to the weights of Hugging Face's files, with or without a classifier, and of timm's.
void rename_dinov2_weights(TensorMap& weights);

}  // namespace infoflow
