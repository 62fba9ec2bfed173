// A tree of named parameters and buffers.
#pragma once

#include "engine/ops.h"
#include "engine/safetensors.h"

namespace infoflow {

struct NamedTensor {
  std::string name;
  Tensor* tensor;
  // A 4D tensor is [out, height, width, in] here and [out, in, height, width] in a file, as in PyTorch.
  // This joins the last three axes there, for a linear layer that reads a flattened map.
  bool flat_in_file = false;
};

// Host copies under PyTorch's layouts.
TensorMap export_tensors(const std::vector<NamedTensor>& tensors);
// Checks all names and shapes before it changes anything. `source` names the file in errors.
void import_tensors(const std::vector<NamedTensor>& tensors, const TensorMap& stored, const std::string& source);

// Gives each parameter its own random stream, in the order that they are made.
class Initializer {
 public:
  Initializer(Device device, RandomStream random) : device_(device), random_(random) {}

  Device device() const { return device_; }
  // Uniform within 1 / sqrt(fan_in), PyTorch's default.
  Tensor uniform(const Shape& shape, int fan_in);
  Tensor constant(const Shape& shape, float value) const;

 private:
  Device device_;
  RandomStream random_;
};

// Holds pointers to its own members, so it is never copied or moved.
class Module {
 public:
  Module() = default;
  virtual ~Module() = default;
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;

  const std::vector<NamedTensor>& parameters() const { return parameters_; }
  // The parameters, then the buffers.
  std::vector<NamedTensor> tensors() const;
  // Promises that the weights will not change again, so that steps need not convert or rearrange them each time.
  void freeze(DType compute) const;

 protected:
  void add_parameter(const NamedTensor& parameter);
  void add_buffer(const NamedTensor& buffer) { buffers_.push_back(buffer); }
  void add_child(const std::string& name, const Module& child);

 private:
  std::vector<NamedTensor> parameters_, buffers_;
};

std::vector<NamedTensor> with_prefix(const std::string& prefix, std::vector<NamedTensor> tensors);

}  // namespace infoflow
