// Where tensors live and kernels run.
#pragma once

#include <string>

#include "kernels/dispatch.h"

namespace infoflow {

struct Device {
  kernels::Backend backend = kernels::Backend::cpu;
  bool tf32 = false;  // lets a GPU's fp32 convolutions and matrix products round their inputs to tf32

  static Device cpu() { return {}; }
  // Throws, with the reason, if that GPU cannot be used.
  static Device cuda(int index = 0);

  bool is_cuda() const { return backend == kernels::Backend::cuda; }
  // "cpu" or "cuda:I".
  std::string name() const;
  std::string description() const;
  void synchronize() const;
};

// A device, and the type of activations on it.
struct Target {
  Device device;
  DType dtype = DType::f32;
  std::string why_not_gpu;  // set when "auto" fell back to the CPU

  // From "auto", "cpu", "cuda" or "cuda:I", and "auto", "fp32", "tf32" or "bf16". Where no GPU is named, the
  // processes that a launcher starts on a machine take one each. Ranks that have joined must all make their first call
  // together: "auto" then gives what all of them have.
  static Target choose(const std::string& device, const std::string& precision);

  std::string precision() const;
  std::string description() const;
};

}  // namespace infoflow
