#pragma once

namespace infoflow::kernels::cpu {

// memcpy on all threads: the ceiling that memory-bound kernels are measured against.
void parallel_copy(void* to, const void* from, int bytes);

}  // namespace infoflow::kernels::cpu
