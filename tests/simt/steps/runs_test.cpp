// Whole runs on the emulated GPU: their phases, validation and checkpoints, and then prediction from files.
#include "ifm/analysis/predictor.h"
#include "ifm/methods/method.h"
#include "ifm/training/trainer.h"
#include "tests/simt/steps/rig.h"

namespace infoflow {
namespace {

class Runs : public EmulatedGpuWith {
 protected:
  // Its probabilities for the test images.
  std::vector<float> train_and_predict(Settings settings, const std::string& device) {
    const Path run = folder / fmt::format("{}-{}", settings[kModel], device);
    settings.type({{"device", device}, {"precision", "fp32"}, {"resident-mb", "0"}});
    train({.chosen = settings, .folder = run}, {}, context);
    std::vector<float> all;
    const auto collect = [&](const Prediction& one) {
      all.insert(all.end(), one.probabilities.begin(), one.probabilities.end());
    };
    Predictor(StoredRun(run, {{"device", device}}), {.weights = "last"})
        .predict({folder / "set/test0.png", folder / "set/test1.png"}, collect);
    return all;
  }
};
INSTANTIATE_TEST_SUITE_P(Each, Runs, testing::ValuesIn(method_names()), as_test_name);

TEST_P(Runs, PredictAsTheCpusDo) {
  for (const Settings& settings : runs_of(GetParam())) {
    EXPECT_LT(relative_error(train_and_predict(settings, "cuda"), train_and_predict(settings, "cpu")), 5e-3)
        << settings[kModel];
  }
}

TEST_F(EmulatedGpu, ARunInBf16OpensInFp32OnAGpuThatHasNoBf16) {
  const Overrides on_cpu{{"method", "erm"}, {"device", "cpu"}, {"precision", "bf16"}};
  train({.chosen = tiny("cnn4", on_cpu), .folder = folder / "run"}, {}, context);
  EXPECT_EQ(StoredRun(folder / "run", {}).target().precision(), "bf16");
  use(kTuring);
  EXPECT_THAT(StoredRun(folder / "run", {}).target().description(), testing::EndsWith("sm_75) in fp32"));
  EXPECT_THAT([&] { StoredRun(folder / "run", {{"precision", "bf16"}}); }, fails_with("bf16 needs sm_80"));
}

}  // namespace
}  // namespace infoflow
