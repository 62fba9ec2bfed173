// Which CUDA stream gets the work. It is the library's own unless a caller has chosen another.
#pragma once

struct CUstream_st;

namespace infoflow::kernels::cuda {

// The same type as cudaStream_t.
using Stream = CUstream_st*;

Stream stream();
// Later work goes to `next`, and waits there for all that has been queued so far. The host does not wait.
void continue_on(Stream next);

}  // namespace infoflow::kernels::cuda
