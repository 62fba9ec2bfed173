#include <malloc.h>
#include <algorithm>

#include "ifm/trainer.h"

#include "ifm/information_flow.h"
#include "ifm/metrics_log.h"
#include "ifm/open_run.h"
#include "tests/support.h"

namespace infoflow {
namespace {

namespace fs = std::filesystem;

class StopAt : public TrainingObserver {
 public:
  explicit StopAt(int step) : target_(step) {}
  void advanced(const Progress& progress) override { reached_ = progress.step >= target_; }
  bool wants_to_stop() const override { return reached_; }

 private:
  int target_;
  bool reached_ = false;
};

class Trainer : public DeviceTest {
 protected:
  RunResult run(const std::string& name, const Overrides& changes = {}, bool resume = false, int stop_at = 1 << 30) {
    const Overrides tiny{{"device", GetParam()}, {"steps", "60"},  {"batch", "16"},     {"width", "8"},
                         {"critic", "32,16"},    {"samples", "4"}, {"validations", "3"}};
    StopAt observer(stop_at);
    return train(merged(tiny, changes), folder / name, resume, observer, cache);
  }
  std::string file(const std::string& name) const { return read_file(folder / name); }

  ScratchFolder folder;
  DataContext cache;
};
ON_EACH_DEVICE(Trainer);

TEST_P(Trainer, ResumeEqualsUninterruptedForEveryMethod) {
  for (const std::string& method : method_names()) {
    for (const char* precision : {"fp32", "bf16"}) {
      SCOPED_TRACE(method + " in " + precision);
      const Overrides changes{{"method", method},
                              {"precision", precision},
                              {"depth", method == "ice" ? "1" : "0"},
                              {"nuisance-steps", "1"}};
      run("whole", changes);
      EXPECT_THAT([&] { run("parts", changes, true, 13); }, fails_with("stopped and saved"));
      EXPECT_THAT([&] { run("parts", changes, true, 27); }, fails_with("stopped and saved"));
      append_to_file(folder / "parts/metrics.jsonl", "{\"step\": written after the checkpoint");
      run("parts", changes, true);
      for (const std::string name :
           {"/last.safetensors", "/best-digit.safetensors", "/best-texture.safetensors", "/metrics.jsonl"}) {
        EXPECT_TRUE(file("whole" + name) == file("parts" + name)) << name;
      }
      EXPECT_TRUE(Checkpoint::read(folder / "whole").state == Checkpoint::read(folder / "parts").state);
      for (const char* name : {"whole", "parts"}) fs::remove_all(folder / name);
    }
  }
}

// A large validation or test set must not delay a stop, and is taken up again.
TEST_P(Trainer, AStopCutsValidationAndTestingShort) {
  struct StopAfter : TrainingObserver {
    int step = 0;
    mutable int polls_left = 0;
    bool reached = false;

    void advanced(const Progress& progress) override { reached = progress.step >= step; }
    bool wants_to_stop() const override { return reached && polls_left-- <= 0; }
  };
  run("whole");
  create_folder(folder / "parts");
  fs::copy(folder / "whole" / kConfigFile, folder / "parts");
  const int validation_polls = 2000 / inference_batch(device, 32, 2000);
  for (const auto& [step, polls, due] : {std::tuple(20, 2, true), {60, validation_polls + 2, false}}) {
    StopAfter observer;
    observer.step = step;
    observer.polls_left = polls;
    EXPECT_THAT([&] { train({}, folder / "parts", true, observer, cache); },
                fails_with(fmt::format("saved at step {}", step)));
    EXPECT_EQ(Checkpoint::read(folder / "parts").validation_due, due);
  }
  run("parts", {}, true);
  for (const std::string name : {"/last.safetensors", "/best-digit.safetensors", "/metrics.jsonl"}) {
    EXPECT_TRUE(file("whole" + name) == file("parts" + name)) << name;
  }
}

TEST_P(Trainer, MemoryStaysFlat) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "AddressSanitizer holds on to freed memory";
#endif
  struct Watcher : TrainingObserver {
    std::vector<std::size_t> tensors, heap;

    void validated(int /*step*/, const Scores& /*scores*/) override {
      tensors.push_back(allocated_bytes());
      heap.push_back(mallinfo2().uordblks + mallinfo2().hblkhd);
    }
  } watcher;
  train({{"device", GetParam()},
         {"steps", "4000"},
         {"batch", "4"},
         {"width", "4"},
         {"validations", "20"},
         {"checkpoint-seconds", "0.01"}},
        folder / "run", false, watcher, cache);
  EXPECT_THAT(watcher.tensors, testing::Each(watcher.tensors[0]));
  EXPECT_LT(watcher.heap.back(), watcher.heap[9] + 30'000);
}

TEST_P(Trainer, SelectsOnValidationAndEvaluatesAgainToTheSameResult) {
  const RunResult result = run("run", {{"validations", "7"}, {"precision", "fp32"}});
  const Metrics metrics = Metrics::read(folder / "run" / kMetricsFile);
  ASSERT_EQ(metrics.validation.at(0).points.size(), 7);
  const auto best_step = [](const Curve& curve) {
    return std::ranges::max(curve.points, {}, [](const auto& point) { return std::pair(point.second, point.first); })
        .first;
  };
  EXPECT_EQ(result.named("best-digit").step, best_step(metrics.validation.at(0)));
  EXPECT_EQ(result.named("best-texture").step, best_step(metrics.validation.at(1)));
  const RunResult again = OpenRun(folder / "run", {{"device", GetParam()}}, cache).evaluate();
  EXPECT_EQ(again.machine, result.machine);
  for (const WeightsResult& weights : RunResult::read(folder / "run").weights) {
    EXPECT_EQ(again.named(weights.name).test["digit"], weights.test["digit"]);
    EXPECT_EQ(again.named(weights.name).test["aligned"], weights.test["aligned"]);
  }
}

TEST_P(Trainer, EveryObjectiveRaisesItsBound) {
  for (const Objective& objective : Objective::all()) {
    const std::string name(objective.name);
    run(name, {{"objective", name},
               {"ifm-weight", "1"},
               {"steps", "150"},
               {"validations", "1"},
               {"taps", "block1,block2"},
               {"reach", "0"},
               {"critic-rate", "0.003"},
               {"weight-decay", "0"},
               {"clip", "1"}});
    const Curve flow = Metrics::read(folder / name / kMetricsFile).terms.at(1);
    EXPECT_GT(flow.points.back().second, flow.points.front().second + 0.02) << name;
    EXPECT_THAT(flow.unit, testing::HasSubstr("nats"));
  }
}

TEST_P(Trainer, NeverOverwritesAndRefusesAnotherRunsSettings) {
  run("run");
  const std::string weights = file("run/last.safetensors");
  EXPECT_THAT([&] { run("run"); }, fails_with("already holds a run"));
  EXPECT_THAT([&] { run("run", {{"seed", "1"}}, true); }, fails_with<UsageError>("--seed was '0' and is now '1'"));
  {
    const RunLock other(folder / "run", true);
    EXPECT_THAT([&] { run("run", {}, true); }, fails_with("another process"));
  }
  EXPECT_EQ(run("run", {}, true).steps, 60);
  EXPECT_TRUE(file("run/last.safetensors") == weights);

  fs::create_directory(folder / "mine");
  write_file(folder / "mine/config.toml", "# My own settings.\nseed = 0\n");
  EXPECT_THAT([&] { run("mine", {}, true); }, fails_with("is not a run"));
  EXPECT_THAT([&] { run("new", {{"taps", "block2,block1"}}); }, fails_with<UsageError>("--taps"));
  EXPECT_FALSE(fs::exists(folder / "new"));
}

TEST_P(Trainer, DivergenceKeepsTheLastGoodCheckpoint) {
  const Overrides exploding{{"optimizer", "sgd"},        {"learning-rate", "1e3"}, {"weight-decay", "1"},
                            {"warmup", "20000"},         {"steps", "2000"},        {"clip", "0"},
                            {"checkpoint-seconds", "0"}, {"method", "erm"}};
  EXPECT_THAT([&] { run("run", exploding); }, fails_with<Diverged>("is kept"));
  const Checkpoint kept = Checkpoint::read(folder / "run");
  EXPECT_GT(kept.step, 0);
  for (const auto& [name, tensor] : kept.state) {
    EXPECT_TRUE(std::ranges::all_of(tensor.values, [](float value) { return std::isfinite(value); })) << name;
  }
}

TEST_P(Trainer, ARunContinuesOnTheCpuInAnotherPrecision) {
  EXPECT_THAT([&] { run("run", {{"precision", "bf16"}}, false, 20); }, fails_with("stopped"));
  const RunResult result = run("run", {{"device", "cpu"}, {"precision", "fp32"}}, true);
  EXPECT_THAT(result.machine, testing::AllOf(testing::StartsWith("cpu"), testing::EndsWith("fp32")));
  EXPECT_EQ(result.steps, 60);
}

// Both devices draw the same weights, batches and positions, so only rounding separates them.
TEST_P(Trainer, FollowsAnFp32RunOnTheCpu) {
  const Overrides full_size{{"steps", "10"},   {"batch", "64"},      {"width", "32"},      {"critic", "256,128,64"},
                            {"samples", "16"}, {"validations", "1"}, {"optimizer", "sgd"}, {"learning-rate", "0.001"},
                            {"warmup", "0"}};
  const auto history = [&](const std::string& name, const Overrides& changes) {
    run(name, merged(full_size, changes));
    return Checkpoint::read(folder / name).state.at("history").values;
  };
  const std::vector<float> expected = history("reference", {{"device", "cpu"}, {"precision", "fp32"}});
  EXPECT_LT(relative_error(history("fp32", {{"precision", "fp32"}}), expected), 1e-3);
  EXPECT_LT(relative_error(history("bf16", {{"precision", "bf16"}}), expected), 2e-2);
}

}  // namespace
}  // namespace infoflow
