// Runs CUDA kernels as host code. A block's threads are fibers that switch at barriers and warp operations.
//
// A warp runs as far as it can before the next one starts, and shared memory starts as NaN, so a missing barrier or an
// uninitialised read gives a wrong result. An impossible launch or a divergent warp operation throws.
#pragma once

#include <array>
#include <cstdint>
#include <functional>

struct dim3 {
  unsigned x, y, z;
  dim3(unsigned across = 1, unsigned down = 1, unsigned deep = 1) : x(across), y(down), z(deep) {}
};

inline dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace simt {

// Of the warps in a block, and of the lanes in a warp.
enum class Order : std::uint8_t { forward, reversed, shuffled };

struct Machine {
  Order order = Order::forward;
  int multiprocessors = 132;
  int shared_bytes = 227 << 10;
  int capability = 90;
};

inline Machine machine;

void run_grid(dim3 grid, int threads, int shared_bytes, const std::function<void()>& kernel);

// For the running thread.

void* shared_memory();
void barrier();
// The launch throws once its block has ended.
void trap(const char* reason);

// A collective is called once with the operands of all 32 lanes, when all have arrived.
using Collective = void (*)(const std::array<void*, 32>& operands);
void warp_operation(Collective collective, void* operand);

// A copy's destination is NaN until the thread has waited for it.
void copy_async(void* to, const void* from, bool present = true);
void commit_copies();
void wait_for_copies(int pending);

}  // namespace simt
