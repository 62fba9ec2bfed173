// Running on a CUDA stream of the caller's, for a program that has GPU work of its own.
#pragma once

#include "engine/device.h"
#include "kernels/cuda/stream.h"

namespace infoflow {

// While one exists, the device's ops, copies and Programs are queued on this cudaStream_t, after all that the library
// queued before. What it queues afterwards waits for them in turn. The stream must outlive this, and must not be under
// a capture. Null is CUDA's default stream. On a CPU this does nothing.
class OnStream {
 public:
  OnStream(Device device, kernels::cuda::Stream stream);
  ~OnStream();
  OnStream(const OnStream&) = delete;
  OnStream& operator=(const OnStream&) = delete;

 private:
  Device device_;
  kernels::cuda::Stream previous_;
};

}  // namespace infoflow
