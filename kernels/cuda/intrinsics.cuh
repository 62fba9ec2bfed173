// All that the kernels use of the GPU beyond plain C++. tests/simt has a host twin of this file.
#pragma once

#include <array>

#include "kernels/cuda/context.h"
#include "kernels/view.h"

namespace infoflow::kernels::cuda {

// sm_75 has no bf16, no tf32 and no asynchronous copies. It runs in fp32, so it never reaches a tensor-core product.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
#define INFOFLOW_BEFORE_AMPERE
#endif

template <class T>
__device__ __forceinline__ T* shared_memory() {
  extern __shared__ __align__(128) unsigned char bytes[];
  return reinterpret_cast<T*>(bytes);
}

__device__ __forceinline__ float shuffle_xor(float value, int lanes) { return __shfl_xor_sync(~0U, value, lanes); }

// Atomic, and so the same in any order.
__device__ __forceinline__ void set_bits(std::uint32_t* word, std::uint32_t bits) { atomicOr(word, bits); }
__device__ __forceinline__ void add_atomically(int* total, int value) { atomicAdd(total, value); }
__device__ __forceinline__ void raise_atomically(int* highest, int value) { atomicMax(highest, value); }

// One thread of each block calls this, after its writes. It is true in the last block to do so, which may then read
// what the others wrote with `load_from_other_block`. The counter starts at zero, and ends there.
__device__ __forceinline__ bool arrives_last(std::uint32_t* counter) {
  __threadfence();
  const bool is_last = atomicInc(counter, gridDim.x - 1) == gridDim.x - 1;
  __threadfence();
  return is_last;
}
__device__ __forceinline__ float load_from_other_block(const float* from) { return __ldcg(from); }

__device__ __forceinline__ int lowest_bit(std::uint32_t bits) { return __ffs(static_cast<int>(bits)) - 1; }

__device__ __forceinline__ std::uint32_t pack_bf16(float low, float high) {
#ifdef INFOFLOW_BEFORE_AMPERE
  return bf16(low).bits | std::uint32_t{bf16(high).bits} << 16;
#else
  std::uint32_t pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
#endif
}

// Four 8x8 matrices. Lane L gives the shared address of row L % 8 of matrix L / 8.
template <bool kTransposed = false>
__device__ __forceinline__ std::array<std::uint32_t, 4> load_matrices(const void* row) {
  std::array<std::uint32_t, 4> r;
  const auto address = static_cast<std::uint32_t>(__cvta_generic_to_shared(row));
  if constexpr (kTransposed) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])
                 : "r"(address)
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])
                 : "r"(address)
                 : "memory");
  }
  return r;
}

// An 8x8 bf16 matrix, of which lane L holds columns 2 (L % 4) and the next of row L / 4.
__device__ __forceinline__ std::uint32_t transpose_matrix(std::uint32_t pair) {
  asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(pair));
  return pair;
}

// c[16, 8] += a[16, 16] b[16, 8]
__device__ __forceinline__ void mma_bf16(std::array<float, 4>& c, const std::array<std::uint32_t, 4>& a,
                                         std::uint32_t b0, std::uint32_t b1) {
#ifdef INFOFLOW_BEFORE_AMPERE
  __trap();
#else
  asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
      "{%0, %1, %2, %3};"
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
#endif
}

// c[16, 8] += a[16, 8] b[8, 8], of floats whose lowest 13 bits are ignored.
__device__ __forceinline__ void mma_tf32(std::array<float, 4>& c, const std::array<std::uint32_t, 4>& a,
                                         const std::array<std::uint32_t, 2>& b) {
#ifdef INFOFLOW_BEFORE_AMPERE
  __trap();
#else
  asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
      "{%0, %1, %2, %3};"
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
#endif
}

#ifdef INFOFLOW_BEFORE_AMPERE
// The copy is over at once, which is one of the orders that an asynchronous one allows.
__device__ __forceinline__ void copy_async(void* to, const void* from, bool present = true) {
  *static_cast<uint4*>(to) = present ? *static_cast<const uint4*>(from) : uint4{};
}
__device__ __forceinline__ void commit_copies() {}
template <int kPending = 0>
__device__ __forceinline__ void wait_for_copies() {}
#else
// Starts a 16-byte copy from global to shared memory. If the source is not `present`, it writes zeros and reads
// nothing.
__device__ __forceinline__ void copy_async(void* to, const void* from, bool present = true) {
  const auto address = static_cast<std::uint32_t>(__cvta_generic_to_shared(to));
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(address), "l"(from), "r"(present ? 16 : 0)
               : "memory");
}
__device__ __forceinline__ void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }
// Waits for this thread's committed copies, except the newest kPending groups.
template <int kPending = 0>
__device__ __forceinline__ void wait_for_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(kPending) : "memory");
}
#endif

template <class... Parameters>
void launch(void (*kernel)(Parameters...), dim3 grid, int threads, int shared_bytes,
            std::type_identity_t<Parameters>... arguments) {
  std::array<void*, sizeof...(Parameters)> pointers{&arguments...};
  launch_kernel(reinterpret_cast<const void*>(kernel), grid, threads, shared_bytes, pointers.data());
}

}  // namespace infoflow::kernels::cuda
