#include "tests/simt/emulator.h"

#include <algorithm>
#include <boost/context/fiber.hpp>
#include <boost/context/protected_fixedsize_stack.hpp>
#include <cstring>
#include <numeric>
#include <random>
#include <stdexcept>
#include <vector>

namespace simt {
namespace {

namespace context = boost::context;

constexpr int kWarp = 32;
constexpr int kMostThreads = 1024;
constexpr std::size_t kStackBytes = 256 << 10;

enum class State : std::uint8_t { ready, at_barrier, at_warp_operation, finished };

struct Copy {
  void* to;
  const void* from;
  int group;
};

struct Thread {
  State state = State::ready;
  Collective collective = nullptr;
  void* operand = nullptr;
  std::vector<Copy> copies;
  int committed_groups = 0;
};

// A fiber lives on from kernel to kernel, and is never unwound.
struct Fibers {
  std::array<context::fiber, kMostThreads> threads;
  context::fiber scheduler;
};

Fibers& fibers = *new Fibers;
std::vector<Thread> threads;
std::vector<std::byte> shared;
const std::function<void()>* running_kernel = nullptr;
const char* fault = nullptr;  // what a thread did wrong; it cannot throw on its own stack

Thread& self() { return threads[threadIdx.x]; }

void yield(State state) {
  self().state = state;
  fibers.scheduler = std::move(fibers.scheduler).resume();
}

context::fiber thread_main(context::fiber&& scheduler) {
  fibers.scheduler = std::move(scheduler);
  while (true) {
    (*running_kernel)();
    yield(State::finished);
  }
}

void resume(int index) {
  context::fiber& fiber = fibers.threads[index];
  if (!fiber) fiber = context::fiber(std::allocator_arg, context::protected_fixedsize_stack(kStackBytes), thread_main);
  threadIdx = dim3(index, 0, 0);
  fiber = std::move(fiber).resume();
}

std::vector<int> in_order(int count) {
  static std::mt19937 random(7);
  std::vector<int> indexes(count);
  std::iota(indexes.begin(), indexes.end(), 0);
  if (machine.order == Order::reversed) std::ranges::reverse(indexes);
  if (machine.order == Order::shuffled) std::ranges::shuffle(indexes, random);
  return indexes;
}

// Until each lane is at a barrier or has finished.
void run_warp(int first) {
  const std::vector<int> lanes = in_order(kWarp);
  while (true) {
    for (const int lane : lanes) {
      if (threads[first + lane].state == State::ready) resume(first + lane);
    }
    std::array<void*, kWarp> operands{};
    int waiting = 0;
    int together = 0;
    for (int lane = 0; lane < kWarp; ++lane) {
      Thread& thread = threads[first + lane];
      if (thread.state != State::at_warp_operation) continue;
      ++waiting;
      together += thread.collective == threads[first].collective ? 1 : 0;
      operands[lane] = thread.operand;
      thread.state = State::ready;
    }
    if (waiting == 0) return;
    if (together == kWarp) {
      threads[first].collective(operands);
    } else {
      fault = "not all lanes of a warp reached the same warp operation";
    }
  }
}

void run_block(int count, int shared_bytes) {
  threads.assign(count, {});
  shared = std::vector(shared_bytes, std::byte{0xff});  // a fresh allocation, so that AddressSanitizer sees its end
  for (bool at_barrier = true; at_barrier;) {
    for (const int warp : in_order(count / kWarp)) run_warp(warp * kWarp);
    at_barrier = false;
    for (Thread& thread : threads) {
      if (thread.state != State::at_barrier) continue;
      at_barrier = true;
      thread.state = State::ready;
    }
  }
}

}  // namespace

void run_grid(dim3 grid, int threads_per_block, int shared_bytes, const std::function<void()>& kernel) {
  if (grid.x == 0 || grid.y == 0 || grid.z == 0 || grid.x > 0x7fffffffU || grid.y > 65535 || grid.z > 65535) {
    throw std::runtime_error("impossible grid");
  }
  if (threads_per_block <= 0 || threads_per_block > kMostThreads || threads_per_block % kWarp != 0) {
    throw std::runtime_error("impossible block");
  }
  if (shared_bytes < 0 || shared_bytes > machine.shared_bytes) throw std::runtime_error("too much shared memory");
  running_kernel = &kernel;
  fault = nullptr;
  gridDim = grid;
  blockDim = dim3(threads_per_block);
  for (const unsigned block : in_order(static_cast<int>(grid.x * grid.y * grid.z))) {
    blockIdx = dim3(block % grid.x, block / grid.x % grid.y, block / grid.x / grid.y);
    run_block(threads_per_block, shared_bytes);
    if (fault != nullptr) throw std::runtime_error(fault);
  }
}

void* shared_memory() { return shared.data(); }
void trap(const char* reason) { fault = reason; }
void barrier() { yield(State::at_barrier); }

void warp_operation(Collective collective, void* operand) {
  self().collective = collective;
  self().operand = operand;
  yield(State::at_warp_operation);
}

void copy_async(void* to, const void* from, bool present) {
  alignas(16) static constexpr std::array<std::byte, 16> kZeros{};
  if (!present) from = kZeros.data();
  if (reinterpret_cast<std::uintptr_t>(to) % 16 != 0 || reinterpret_cast<std::uintptr_t>(from) % 16 != 0) {
    fault = "a misaligned copy";
  }
  memset(to, 0xff, 16);
  self().copies.push_back({to, from, self().committed_groups});
}

void commit_copies() { ++self().committed_groups; }

void wait_for_copies(int pending) {
  std::erase_if(self().copies, [&](const Copy& copy) {
    const bool due = copy.group < self().committed_groups - pending;
    if (due) memcpy(copy.to, copy.from, 16);
    return due;
  });
}

}  // namespace simt
