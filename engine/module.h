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

// Parameters that are frozen, or trained at one rate, together.
struct ParameterGroup {
  std::string name;
  std::vector<NamedTensor> parameters;
  float rate = 1.0F, decay = 1.0F;  // factors on an optimiser's learning rate and weight decay
};

// Stops training these: they get no gradient, an optimiser made afterwards leaves them out, and a batch norm keeps its
// running moments. Gradients still pass through their layers to an input that wants one. Steps no longer convert or
// rearrange them each time, so new values are only sure to reach the Programs that are recorded afterwards.
void freeze(const std::vector<NamedTensor>& parameters, DType compute);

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
  void freeze(DType compute) const { infoflow::freeze(parameters_, compute); }
  // The running moments that training moves: those of the batch norms that are not frozen.
  std::vector<Moments> moving_moments() const;

 protected:
  void add_parameter(const NamedTensor& parameter);
  void add_buffer(const NamedTensor& buffer) { buffers_.push_back(buffer); }
  // Adds the moments as buffers. They stay as they are once `weight` is frozen.
  void add_running_moments(Moments& running, const Tensor& weight);
  void add_child(const std::string& name, const Module& child);

 private:
  struct Norm {
    const Moments* running;
    const Tensor* weight;
  };

  std::vector<NamedTensor> parameters_, buffers_;
  std::vector<Norm> norms_;
};

std::vector<NamedTensor> with_prefix(const std::string& prefix, std::vector<NamedTensor> tensors);

}  // namespace infoflow
