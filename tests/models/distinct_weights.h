// Weights that show whether each tensor was loaded, and into its own place.
#pragma once

#include "models/model.h"

namespace infoflow {

// A new model's norms, scales and biases are all alike, whatever its seed.
inline TensorMap distinct_weights(const Model& model) {
  TensorMap weights = export_tensors(model.tensors());
  float offset = 0;
  for (auto& [name, tensor] : weights) {
    offset += 0.01F;
    for (float& value : tensor.values) value += offset;
  }
  return weights;
}

}  // namespace infoflow
