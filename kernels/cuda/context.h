// What the CUDA back end's own files share.
#pragma once

#include <cuda_runtime_api.h>

#include "kernels/cuda/runtime.h"
#include "kernels/cuda/stream.h"

#if CUDART_VERSION < 13000  // CUDA 13 gave the versions with edge data the plain names.
#undef cudaStreamGetCaptureInfo
#undef cudaStreamUpdateCaptureDependencies
#define cudaStreamGetCaptureInfo cudaStreamGetCaptureInfo_v3
#define cudaStreamUpdateCaptureDependencies cudaStreamUpdateCaptureDependencies_v2
#endif

namespace infoflow::kernels::cuda {

Stream own_stream();

// While one exists, work goes to the library's own stream, since CUDA cannot capture its default one. A capture runs
// nothing, so neither stream waits for the other.
class CaptureStream {
 public:
  CaptureStream();
  ~CaptureStream();
  CaptureStream(const CaptureStream&) = delete;
  CaptureStream& operator=(const CaptureStream&) = delete;

 private:
  Stream previous_;
};

void check(cudaError_t status, const char* action);
void launch_kernel(const void* kernel, dim3 grid, int threads, int shared_bytes, void** arguments);

}  // namespace infoflow::kernels::cuda
