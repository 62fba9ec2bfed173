// What to tell someone whose GPU, driver or shape cannot be used. None of it needs a GPU.
#pragma once

#include <cuda_runtime_api.h>
#include <fmt/core.h>

#include "kernels/convolution.h"
#include "kernels/cuda/runtime.h"

namespace infoflow::kernels::cuda {

inline std::string version_text(int version) { return fmt::format("{}.{}", version / 1000, version % 1000 / 10); }

// `driver` is the newest CUDA version that the driver supports.
inline std::string explain_failure(cudaError_t status, const char* action, int driver) {
  switch (status) {
    case cudaErrorInsufficientDriver:
    case cudaErrorCallRequiresNewerDriver:
    case cudaErrorUnsupportedPtxVersion:
    case cudaErrorCompatNotSupportedOnDevice:
      return fmt::format(
          "the NVIDIA driver supports CUDA {}, but this build uses CUDA {}: update the driver, or rebuild with an "
          "older toolkit",
          version_text(driver), version_text(CUDART_VERSION));
    case cudaErrorSystemDriverMismatch:
      return "the NVIDIA driver's libraries do not match its kernel module: restart the machine, or install the driver "
             "again";
    case cudaErrorNoKernelImageForDevice:
      return "this build has no code for the GPU: build again with -DCMAKE_CUDA_ARCHITECTURES=native";
    case cudaErrorNoDevice:
    case cudaErrorStubLibrary:
      return "no NVIDIA GPU is visible";
    default:
      return fmt::format("CUDA failed {}: {}", action, cudaGetErrorString(status));
  }
}

// Empty if it is new enough.
inline std::string explain_age(const GpuInfo& info) {
  constexpr int kOldestCapability = 75;
  if (info.capability >= kOldestCapability) return {};
  return fmt::format("the {} is sm_{}, and the kernels need sm_{} (Turing) or newer: use a newer GPU, or the CPU",
                     info.name, info.capability, kOldestCapability);
}

inline std::string explain_refusal(const ConvShape& shape) {
  return fmt::format(
      "cuDNN has no deterministic algorithm for a {}x{} convolution of {} images of {}x{}x{}: try a smaller batch, a "
      "width that is a multiple of 8, another precision or the CPU",
      shape.window.height, shape.window.width, shape.in.images, shape.in.height, shape.in.width, shape.in.channels);
}

}  // namespace infoflow::kernels::cuda
