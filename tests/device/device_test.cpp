// With "--join DEVICE", the program is one rank of tests/apps/mixed_ranks_test.sh, and prints what it chose.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "engine/error.h"
#include "engine/storage.h"
#include "kernels/cuda/algorithm_choice.h"
#include "kernels/ranks.h"
#include "tests/scoped_variable.h"

namespace infoflow {
namespace {

constexpr std::size_t kGiB = std::size_t{1} << 30;

TEST(Storage, AGpusBytesDoNotCountAgainstTheHost) {
  const ScopedVariable gpus("PRETEND_GPUS", "1");
  constexpr std::size_t kMoreThanAnyHost = kGiB << 20;
  {
    const auto on_gpu = Storage::allocate(Device::cuda(), kMoreThanAnyHost);
    const auto on_host = Storage::allocate(Device::cpu(), 1000);
    EXPECT_EQ(allocated_bytes(), kMoreThanAnyHost + 1000);
    EXPECT_THAT([] { Storage::allocate(Device::cpu(), kMoreThanAnyHost); },
                testing::ThrowsMessage<std::runtime_error>(testing::HasSubstr("cpu needs")));
  }
  EXPECT_EQ(allocated_bytes(), 0);
}

TEST(Target, ProcessesThatTrainAloneTakeAGpuEach) {
  const ScopedVariable gpus("PRETEND_GPUS", "4");
  const ScopedVariable slurm("SLURM_LOCALID");
  const auto chosen = [](const char* device) { return Target::choose(device, "auto").device.name(); };
  EXPECT_EQ(chosen("auto"), "cuda:0");
  for (const auto& [value, name] : {std::pair("-1", "cuda:0"), {"text", "cuda:0"}, {"5", "cuda:1"}, {"3", "cuda:3"}}) {
    slurm.set(value);
    EXPECT_EQ(chosen("auto"), name);
  }
  for (const char* launcher : {"OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID"}) {
    const ScopedVariable inside_the_job(launcher, "2");
    EXPECT_EQ(chosen("cuda"), "cuda:2");
    EXPECT_EQ(chosen("cuda:1"), "cuda:1");
  }
}

TEST(Target, ATuringGpuComputesInFp32AndRefusesTheOthersByName) {
  const ScopedVariable gpus("PRETEND_GPUS", "1");
  const ScopedVariable capability("PRETEND_CAPABILITY", "75");
  for (const char* precision : {"auto", "fp32"}) {
    EXPECT_EQ(Target::choose("auto", precision).description(), "cuda:0 (Pretend, sm_75) in fp32");
  }
  for (const std::string precision : {"bf16", "tf32"}) {
    EXPECT_THAT([&] { Target::choose("auto", precision); },
                testing::ThrowsMessage<UsageError>(
                    testing::HasSubstr(precision + " needs sm_80 or newer, and the Pretend is sm_75")));
  }
  EXPECT_EQ(Target::choose("cpu", "bf16").precision(), "bf16");
  capability.set("80");
  EXPECT_EQ(Target::choose("auto", "auto").precision(), "bf16");
  EXPECT_EQ(Target::choose("auto", "tf32").precision(), "tf32");
}

TEST(CudnnAlgorithm, IsTheFirstModestOneOrElseTheSmallestThatFits) {
  const auto choose = [](const std::vector<std::size_t>& workspaces) {
    return kernels::cuda::choose_algorithm(workspaces, 8 * kGiB);
  };
  EXPECT_EQ(choose({2 * kGiB, kGiB, 0}), 1);
  EXPECT_EQ(choose({5 * kGiB, 9 * kGiB, 3 * kGiB, 3 * kGiB}), 2);
  EXPECT_EQ(choose({9 * kGiB}), std::nullopt);
  EXPECT_EQ(choose({}), std::nullopt);
}

int print_choice(const std::string& device) {
  kernels::join_ranks();
  int status = 0;
  try {
    fmt::print("rank {}: {}\n", kernels::ranks().rank, Target::choose(device, "auto").description());
    if (kernels::ranks().rank == 0) fmt::print("again: {}\n", Target::choose(device, "auto").device.name());
  } catch (const std::runtime_error& error) {
    fmt::print(stderr, "{}\n", error.what());
    status = 1;
  }
  kernels::leave_ranks(status);
  return status;
}

}  // namespace
}  // namespace infoflow

int main(int argc, char** argv) {
  if (argc == 3 && argv[1] == std::string_view("--join")) return infoflow::print_choice(argv[2]);
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
