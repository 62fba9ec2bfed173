// What the CUDA back end's own files share.
#pragma once

#include <cuda_runtime_api.h>

#include "kernels/cuda/runtime.h"

namespace infoflow::kernels::cuda {

cudaStream_t stream();
void check(cudaError_t status, const char* action);
void launch_kernel(const void* kernel, dim3 grid, int threads, int shared_bytes, void** arguments);

}  // namespace infoflow::kernels::cuda
