// The host twin of kernels/cuda/intrinsics.cuh. The emulated build finds this one first.
#pragma once

#include "kernels/cuda/runtime.h"
#include "kernels/view.h"
#include "tests/simt/emulator.h"
#include "tests/simt/submit.h"
#include "tests/simt/warp_operations.h"

// NOLINTBEGIN(bugprone-reserved-identifier): these are CUDA's own names.
#define __global__
#define __device__
#define __forceinline__ inline
#define __grid_constant__
#define __launch_bounds__(...)
#define __syncthreads simt::barrier
#define __syncwarp() simt::shuffle_xor(0.0F, 0)
// NOLINTEND(bugprone-reserved-identifier)

namespace infoflow::kernels::cuda {

using simt::commit_copies;
using simt::copy_async;
using simt::mma_bf16;
using simt::mma_tf32;
using simt::shuffle_xor;
using simt::transpose_matrix;

template <class T>
T* shared_memory() {
  return static_cast<T*>(simt::shared_memory());
}

inline void set_bits(std::uint32_t* word, std::uint32_t bits) { *word |= bits; }
inline void add_atomically(int* total, int value) { *total += value; }
inline void raise_atomically(int* highest, int value) { *highest = value > *highest ? value : *highest; }
inline bool arrives_last(std::uint32_t* counter) {
  *counter = (*counter + 1) % gridDim.x;
  return *counter == 0;
}
inline float load_from_other_block(const float* from) { return *from; }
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

template <class Argument>
void add_views(std::vector<View>& views, Argument& argument) {
  const auto add = [&](const auto&... more) { (views.push_back(more), ...); };
  if constexpr (requires { argument.views(add); }) argument.views(add);
  if constexpr (std::is_base_of_v<View, Argument>) add(argument);
}

template <class... Parameters>
void launch(void (*kernel)(Parameters...), dim3 grid, int threads, int shared_bytes,
            std::type_identity_t<Parameters>... arguments) {
  static_assert((sizeof(Parameters) + ... + 0) <= 4096, "a kernel's parameters are limited to 4 KB");
  std::vector<View> views;
  (add_views(views, arguments), ...);
  simt::submit(views, [=] { simt::run_grid(grid, threads, shared_bytes, [&] { kernel(arguments...); }); });
}

}  // namespace infoflow::kernels::cuda
