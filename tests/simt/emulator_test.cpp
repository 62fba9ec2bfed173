// The emulator must catch the faults that it exists for.
#include <gtest/gtest.h>

#include <numeric>

#include "kernels/cuda/common.cuh"

namespace infoflow::kernels::cuda {
namespace {

enum class Fault : std::uint8_t { none, no_barrier, no_wait, off_by_one, divergent_shuffle };

constexpr int kCount = 4 * kThreads;

// Reverses the order of the 16-byte packs, through shared memory.
__global__ void reverse(const float* from, float* to, Fault fault) {
  auto* staged = shared_memory<float>();
  copy_async(staged + 4 * thread_index(), from + 4 * thread_index());
  commit_copies();
  if (fault != Fault::no_wait) wait_for_copies();
  if (fault != Fault::no_barrier) __syncthreads();
  if (fault == Fault::divergent_shuffle && lane_index() < 16) shuffle_xor(0.0F, 1);
  store(to + 4 * thread_index(),
        load<4>(staged + 4 * (kThreads - thread_index() - (fault == Fault::off_by_one ? 0 : 1))));
}

bool reverses(Fault fault, simt::Order order = simt::Order::forward) {
  simt::machine = {.order = order};
  std::vector<float> from(kCount);
  std::iota(from.begin(), from.end(), 0.0F);
  std::vector<float> to(kCount);
  launch(reverse, 1, kThreads, kCount * sizeof(float), from.data(), to.data(), fault);
  for (int index = 0; index < kCount; ++index) {
    if (to[index] != from[kCount - 4 - index / 4 * 4 + index % 4]) return false;
  }
  return true;
}

TEST(Emulator, CatchesAMissingBarrierOrWaitInEveryOrder) {
  for (const simt::Order order : {simt::Order::forward, simt::Order::reversed, simt::Order::shuffled}) {
    EXPECT_TRUE(reverses(Fault::none, order));
    EXPECT_FALSE(reverses(Fault::no_barrier, order));
    EXPECT_FALSE(reverses(Fault::no_wait, order));
  }
}

TEST(EmulatorDeathTest, CatchesAnOffByOne) { EXPECT_DEATH(reverses(Fault::off_by_one), "heap-buffer-overflow"); }

TEST(Emulator, RefusesWhatAGpuWouldNotRun) {
  EXPECT_THROW(reverses(Fault::divergent_shuffle), std::runtime_error);
  EXPECT_THROW(launch(reverse, 0, kThreads, 0, nullptr, nullptr, Fault::none), std::runtime_error);
  EXPECT_THROW(launch(reverse, dim3(1, 65536), kThreads, 0, nullptr, nullptr, Fault::none), std::runtime_error);
  EXPECT_THROW(launch(reverse, 1, 2048, 0, nullptr, nullptr, Fault::none), std::runtime_error);
  EXPECT_THROW(launch(reverse, 1, kThreads, 1 << 20, nullptr, nullptr, Fault::none), std::runtime_error);
}

TEST(Divisor, AgreesWithDivision) {
  for (const int divisor : {1, 2, 3, 7, 9, 32, 100, 4095, 65537, 2'000'000'000}) {
    for (const int number : {0, 1, divisor - 1, divisor, divisor + 1, 123'456'789, 2'147'483'647}) {
      const auto [quotient, remainder] = Divisor(divisor).split(number);
      EXPECT_EQ(std::pair(quotient, remainder), std::pair(number / divisor, number % divisor));
    }
  }
}

}  // namespace
}  // namespace infoflow::kernels::cuda
