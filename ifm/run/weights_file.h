// NAME.safetensors: a model's weights, and nothing else. Each further head lies beside it, in a file of its own.
#pragma once

#include "ifm/network.h"

namespace infoflow {

inline constexpr const char* kLastWeights = "last";
inline constexpr const char* kRepairedWeights = "repaired";

// "best-digit" for "digit".
std::string selection_name(const std::string& figure);
Path weights_path(const Path& folder, const std::string& name);

struct StoredWeights {
  TensorMap tensors;  // under the names of Network::weights
  int step = 0;
  bool is_provisional = false;  // a later phase of the run will replace them
};

void write_weights(const Path& folder, const std::string& name, const std::vector<HeadInfo>& heads,
                   StoredWeights weights);
StoredWeights read_weights(const Path& folder, const std::string& name, const std::vector<HeadInfo>& heads);

// These two check and write a safetensors file's format.
TensorFile read_versioned(const Path& path);
void write_versioned(const Path& path, TensorFile file);

}  // namespace infoflow
