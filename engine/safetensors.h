// The safetensors format: an 8-byte length, a JSON header, and the tensors' little-endian bytes.
#pragma once

#include <map>

#include "engine/files.h"
#include "engine/tensor.h"

namespace infoflow {

struct HostTensor {
  Shape shape;
  std::vector<float> values;

  bool operator==(const HostTensor&) const = default;
};

using TensorMap = std::map<std::string, HostTensor>;

// Tensors are written in fp32, and others are converted on reading. The writer adds a CRC-32 of their bytes to the
// metadata, and the reader checks it if it is there.
struct TensorFile {
  TensorMap tensors;
  std::map<std::string, std::string> metadata;
};

std::string encode_safetensors(const TensorFile& file);
TensorFile decode_safetensors(std::string_view bytes);
TensorFile read_safetensors(const Path& path);

}  // namespace infoflow
