// A set that streams gives the batches of one that is resident, however early or late each copy runs.
#include "engine/program.h"
#include "ifm/settings/machine.h"
#include "ifm/training/recipe.h"
#include "kernels/cuda/stream.h"
#include "tests/simt/faults.h"
#include "tests/simt/steps/queues.h"
#include "tests/simt/steps/rig.h"

namespace infoflow {
namespace {

constexpr int kSteps = 24;
constexpr int kStepsInARun = 3;

class Streaming : public EmulatedGpu {
 protected:
  // Each step's mean pixel. The host reads nothing back until the end.
  std::vector<float> means(const char* resident_mb, const std::vector<int>& steps = {}) {
    const Settings settings = resolve_recipe(tiny("cnn4", {{"method", "erm"}, {"resident-mb", resident_mb}})).settings;
    const std::unique_ptr<Dataset> data = open_dataset(settings, prepare_machine(settings), context);
    const Device device = data->target().device;
    const std::unique_ptr<Loader> loader = data->loader(data->training_stream(4, 1));
    const StepCounter counter(device);
    const Tensor history = Tensor::zeros({kSteps, 1}, DType::f32, device);
    Program step(device, [&] { counter.advance({mean(cast(loader->batch(counter).images, DType::f32))}, history); });
    const CUstream_st& kernels = *kernels::cuda::stream();
    for (int index = 0; index < (steps.empty() ? kSteps : std::ssize(steps)); ++index) {
      if (!steps.empty()) counter.set(steps[index]);
      loader->stage(steps.empty() ? index : steps[index]);
      if (index > 2 * kStepsInARun) least_queued = std::min(least_queued, kernels.queued - kernels.done);
      step.run();
    }
    return history.to_floats();
  }

  std::int64_t least_queued = kSteps;  // after a batch is staged
};

TEST_F(Streaming, GivesTheSameBatchesAndNeverLetsTheGpuRunDry) {
  const std::vector<float> expected = means("1000");
  for (const bool early : {false, true}) {
    simt::copies_are_early = early;
    EXPECT_EQ(means("0"), expected);
  }
  EXPECT_GE(least_queued, kStepsInARun);
}

TEST_F(Streaming, FollowsJumps) {
  const std::vector steps{7, 13, 1, 2, 3, 0, 23, 22, 5, 6};
  const std::vector<float> expected = means("1000", steps);
  for (const bool early : {false, true}) {
    simt::copies_are_early = early;
    EXPECT_EQ(means("0", steps), expected);
  }
}

TEST_F(Streaming, NeedsEachOfItsWaits) {
  const std::vector<float> expected = means("1000");
  for (const auto& [fault, early] : {std::pair(simt::Fault::streams_do_not_wait, false),
                                     {simt::Fault::streams_do_not_wait, true},
                                     {simt::Fault::the_host_does_not_wait, false}}) {
    simt::planted_fault = fault;
    simt::copies_are_early = early;
    EXPECT_NE(means("0"), expected);
  }
}

}  // namespace
}  // namespace infoflow
