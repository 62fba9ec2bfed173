// The host twin of kernels/cuda/intrinsics.cuh. The emulated build finds this one first.
#pragma once

#include "kernels/cuda/runtime.h"
#include "kernels/view.h"
#include "tests/simt/emulator.h"
#include "tests/simt/warp_operations.h"

// NOLINTBEGIN(bugprone-reserved-identifier): these are CUDA's own names.
#define __global__
#define __device__
#define __forceinline__ inline
#define __grid_constant__
#define __launch_bounds__(...)
#define __syncthreads simt::barrier
// NOLINTEND(bugprone-reserved-identifier)

namespace infoflow::kernels::cuda {

using simt::commit_copies;
using simt::copy_async;
using simt::mma_bf16;
using simt::shuffle_xor;
using simt::transpose_matrix;

template <class T>
T* shared_memory() {
  return static_cast<T*>(simt::shared_memory());
}

inline void set_bits(std::uint32_t* word, std::uint32_t bits) { *word |= bits; }
inline void add_atomically(int* total, int value) { *total += value; }
inline void raise_atomically(int* highest, int value) { *highest = value > *highest ? value : *highest; }
inline int lowest_bit(std::uint32_t bits) { return __builtin_ctz(bits); }

inline std::uint32_t pack_bf16(float low, float high) { return bf16(low).bits | std::uint32_t{bf16(high).bits} << 16; }

template <bool kTransposed = false>
simt::Registers load_matrices(const void* row) {
  return simt::load_matrices(row, kTransposed);
}

template <int kPending = 0>
void wait_for_copies() {
  simt::wait_for_copies(kPending);
}

template <class... Parameters>
void launch(void (*kernel)(Parameters...), dim3 grid, int threads, int shared_bytes,
            std::type_identity_t<Parameters>... arguments) {
  static_assert((sizeof(Parameters) + ... + 0) <= 4096, "a kernel's parameters are limited to 4 KB");
  simt::run_grid(grid, threads, shared_bytes, [&] { kernel(arguments...); });
}

}  // namespace infoflow::kernels::cuda
