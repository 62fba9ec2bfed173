#include <malloc.h>

#include <algorithm>
#include <set>

#include "ifm/information_flow.h"
#include "ifm/run/config_file.h"
#include "tests/runs.h"

namespace infoflow {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

class Trainer : public DeviceTest, protected Runs {
 protected:
  RunResult run(const std::string& name, const Overrides& changes = {}, const RunOptions& options = {}) {
    Overrides tiny{{"device", GetParam()}, {"steps", "60"}, {"batch", "16"}, {"width", "8"}, {"validations", "3"}};
    if (!changes.contains("method")) tiny = merged(tiny, {{"critic", "32,16"}, {"samples", "4"}});
    return train_into(name, merged(tiny, changes), options);
  }
  Metrics metrics(const std::string& name) const { return Metrics::read(folder / name / kMetricsFile); }
};
ON_EACH_DEVICE(Trainer);

TEST_P(Trainer, ResumeEqualsUninterruptedForEveryMethodThatTakesSteps) {
  for (const std::string method : {"ifm", "erm", "ice", "sd", "dual"}) {
    for (const char* precision : {"fp32", "bf16"}) {
      SCOPED_TRACE(method + " in " + precision);
      Overrides changes{{"method", method}, {"precision", precision}};
      if (method == "ice") changes["depth"] = "1";
      run("whole", changes);
      for (const int step : {13, 28}) {
        EXPECT_THAT([&] { run("parts", changes, {.resume = true, .stop_at = step}); }, fails_with("stopped and saved"));
      }
      append_to_file(folder / "parts/metrics.jsonl", "{\"step\": written after the checkpoint");
      run("parts", changes, {.resume = true});
      expect_same_run("whole", "parts");
      for (const char* name : {"whole", "parts"}) fs::remove_all(folder / name);
    }
  }
}

// A large validation or test set must not delay a stop, and is taken up again.
TEST_P(Trainer, AStopCutsValidationAndTestingShort) {
  run("whole");
  create_folder(folder / "parts");
  fs::copy(folder / "whole" / kConfigFile, folder / "parts");
  const int validation_polls = 2000 / inference_batch(device, 32, 2000);
  for (const auto& [step, polls, due] : {std::tuple(20, 2, true), {60, validation_polls + 2, false}}) {
    StopAt stopper;
    stopper.step = step;
    int polls_left = polls;
    const Control control{.sinks = {&stopper}, .wants_to_stop = [&] { return stopper.reached && polls_left-- <= 0; }};
    EXPECT_THAT([&] { train({.folder = folder / "parts", .resume = true}, control, context); },
                fails_with(fmt::format("saved at step {}", step)));
    EXPECT_EQ(Checkpoint::read(folder / "parts").validation_due, due);
  }
  run("parts", {}, {.resume = true});
  expect_same_run("whole", "parts");
}

TEST_P(Trainer, MemoryStaysFlat) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "AddressSanitizer holds on to freed memory";
#endif
  struct Watcher : Sink {
    std::vector<std::size_t> tensors, heap;

    void validated(int /*step*/, const Scores& /*scores*/) override {
      tensors.push_back(allocated_bytes());
      heap.push_back(mallinfo2().uordblks + mallinfo2().hblkhd);
    }
  } watcher;
  const Overrides flags{{"device", GetParam()}, {"steps", "4000"},     {"batch", "4"},
                        {"width", "4"},         {"validations", "20"}, {"checkpoint-seconds", "0.01"}};
  train({.chosen = flags, .folder = folder / "run"}, {.sinks = {&watcher}}, context);
  ASSERT_EQ(watcher.tensors.size(), 20);
  EXPECT_THAT(watcher.tensors, testing::Each(watcher.tensors[0]));
  EXPECT_LT(watcher.heap.back(), watcher.heap[9] + 30'000);
}

TEST_P(Trainer, SelectsOnValidationAndEvaluatesAgainToTheSameResult) {
  // At this rate the texture is read best early on, so its best weights are not the last.
  const Overrides changes{{"method", "erm"}, {"learning-rate", "0.03"}, {"validations", "7"}, {"precision", "fp32"}};
  const RunResult result = run("run", changes);
  const std::vector<Curve> validation = metrics("run").validation;
  ASSERT_EQ(validation.at(0).points.size(), 7);
  const auto best_step = [](const Curve& curve) {
    return std::ranges::max(curve.points, {}, [](const auto& point) { return std::pair(point.second, point.first); })
        .first;
  };
  EXPECT_EQ(result.named("best-digit").step, best_step(validation.at(0)));
  EXPECT_EQ(result.named("best-texture").step, best_step(validation.at(1)));
  // A run that stops at the selected step has the selected weights as its last.
  const int step = result.named("best-texture").step;
  ASSERT_LT(step, 60);
  EXPECT_THAT([&] { run("cut", changes, {.stop_at = step}); }, fails_with("stopped"));
  EXPECT_TRUE(tensors("run/best-texture.safetensors") == tensors("cut/last.safetensors"));
  const RunResult again = evaluate_again("run", {{"device", GetParam()}});
  EXPECT_EQ(again.machine, result.machine);
  const RunResult stored = RunResult::read(folder / "run");
  ASSERT_EQ(stored.weights.size(), 3);
  for (const WeightsResult& weights : stored.weights) {
    EXPECT_EQ(again.named(weights.name).test["digit"], weights.test["digit"]);
    EXPECT_EQ(again.named(weights.name).test["aligned"], weights.test["aligned"]);
  }
}

TEST_P(Trainer, EveryObjectiveRaisesItsBoundAndNamesItsUnit) {
  for (const Objective& objective : Objective::all()) {
    const std::string name(objective.name);
    Overrides changes{{"objective", name},      {"ifm-weight", "1"},   {"ifm-warmup", "0"},
                      {"steps", "150"},         {"validations", "1"},  {"taps", "block1,block2"},
                      {"critic-rate", "0.003"}, {"weight-decay", "0"}, {"clip", "1"}};
    if (name != "infonce") changes["reach"] = "0";
    run(name, changes);
    const Curve flow = metrics(name).terms.at(TermKind::flow).at(0);
    EXPECT_GT(flow.points.back().second, flow.points.front().second + 0.02) << name;
    const bool is_in_nats = name == "dv" || name == "nwj" || name == "infonce";
    EXPECT_THAT(flow.unit, HasSubstr(is_in_nats ? "; nats:" : "not nats:")) << name;
  }
}

TEST_P(Trainer, TheLogHasTheRateBothAccuraciesAndTwentyPoints) {
  run("run", {{"method", "erm"}, {"steps", "41"}, {"warmup", "4"}, {"learning-rate", "0.04"}, {"schedule", "linear"}});
  const Metrics log = metrics("run");
  const auto& rate = log.terms.at(TermKind::rate).at(0).points;
  ASSERT_EQ(rate.size(), 21);
  EXPECT_NEAR(rate.front().second, 0.02, 1e-8);
  EXPECT_NEAR(rate.back().second, 0.04 / 37, 1e-8);
  const auto& accuracy = log.terms.at(TermKind::accuracy).at(0).points;
  EXPECT_LT(accuracy.front().second, 0.4);
  EXPECT_GT(accuracy.back().second, 0.9);
  // It has learned the texture, which validation shifts.
  ASSERT_EQ(log.validation_loss.points.size(), 3);
  EXPECT_GT(log.validation_loss.points.back().second, std::log(10));
}

TEST_P(Trainer, AFinishedRunContinuesAsIfItHadBeenLonger) {
  const Overrides constant{{"schedule", "constant"}, {"ifm-warmup", "0"}, {"validations", "1"}, {"select", "digit"}};
  run("long", merged(constant, {{"steps", "50"}}));
  run("short", merged(constant, {{"steps", "20"}}));
  const std::string before = file("short/state.safetensors");
  EXPECT_EQ(train_into("more", {{"steps", "50"}}, {.continue_from = "short"}).steps, 50);
  EXPECT_TRUE(file("more/last.safetensors") == file("long/last.safetensors"));
  EXPECT_TRUE(file("short/state.safetensors") == before);
  EXPECT_EQ(metrics("more").terms.at(TermKind::loss).at(0).points.at(0).first, 1);
  EXPECT_THAT(
      [&] {
        train_into("less", {{"steps", "20"}}, {.continue_from = "short"});
      },
      fails_with<UsageError>("larger total"));
  EXPECT_THAT(
      [&] {
        train_into("other", {{"steps", "50"}, {"width", "4"}}, {.continue_from = "short"});
      },
      fails_with<UsageError>("--width was '8'"));
  EXPECT_THAT(
      [&] {
        train_into("stopped", {{"steps", "50"}}, {.stop_at = 30, .continue_from = "short"});
      },
      fails_with("stopped"));
  train_into("stopped", {}, {.resume = true});
  expect_same_run("more", "stopped");
}

TEST_P(Trainer, WhatIsFrozenOrHasNoRateStaysAsItWas) {
  run("start", {{"method", "erm"}, {"steps", "5"}});
  const TensorMap start = tensors("start/last.safetensors");
  const auto changed = [&](const std::string& name, const Overrides& changes, const RunOptions& options = {}) {
    run(name, merged({{"method", "erm"}, {"steps", "8"}, {"init", folder / "start/last.safetensors"}}, changes),
        options);
    std::set<std::string> layers;
    for (const auto& [key, tensor] : tensors(name + "/last.safetensors")) {
      const bool is_moment = key.find("running") != std::string::npos;
      if (tensor != start.at(key) && (!is_moment || changes.contains("freeze")))
        layers.insert(key.substr(0, key.find('.', 7)));
    }
    return layers;
  };
  const Overrides frozen{{"freeze", "block2"}};
  EXPECT_THAT(changed("frozen", frozen), testing::ElementsAre("blocks.2", "blocks.3", "head.bias", "head.weight"));
  EXPECT_THAT(changed("head", {{"freeze", "all"}}), testing::ElementsAre("head.bias", "head.weight"));
  EXPECT_THAT(changed("rates", {{"rate-factors", "block1=0,block3=0,head=0"}}),
              testing::ElementsAre("blocks.1", "blocks.3"));
  EXPECT_THAT([&] { changed("parts", frozen, {.stop_at = 3}); }, fails_with("stopped"));
  fs::remove(folder / "start/last.safetensors");
  train_into("parts", {}, {.resume = true});
  expect_same_run("frozen", "parts");
  EXPECT_THAT([&] { run("wrong", {{"freeze", "block9"}}); }, fails_with<UsageError>("block1, block2, block3, block4"));
  EXPECT_THAT(
      [&] {
        run("wrong", {{"freeze", "block1"}, {"rate-factors", "block1=2"}});
      },
      fails_with<UsageError>("the groups that train are block2"));
}

// The textures are other ones, so the moments that the weights came with are wrong for them.
TEST_P(Trainer, AShortFineTuneIsTestedWithFreshNorms) {
  run("start", {{"method", "erm"}, {"shortcut", "pixel"}, {"steps", "3"}});
  const RunResult result = run("tuned", {{"method", "erm"},
                                         {"init", folder / "start/last.safetensors"},
                                         {"optimizer", "adamw"},
                                         {"learning-rate", "0.02"},
                                         {"batch", "64"},
                                         {"steps", "8"}});
  const double in_training = metrics("tuned").terms.at(TermKind::accuracy).at(0).points.back().second;
  EXPECT_GT(in_training, 0.7);
  EXPECT_GT(result.named("last").test["aligned"], in_training - 0.1);  // that is of one small batch
}

TEST_P(Trainer, NeverOverwritesAndRefusesAnotherRunsSettings) {
  run("run");
  const std::string weights = file("run/last.safetensors");
  EXPECT_THAT([&] { run("run"); }, fails_with("already holds a run"));
  EXPECT_THAT(
      [&] {
        run("run", {{"seed", "1"}}, {.resume = true});
      },
      fails_with<UsageError>("--seed was '0' and is now '1'"));
  {
    const RunLock other(folder / "run", true);
    EXPECT_THAT([&] { run("run", {}, {.resume = true}); }, fails_with("another process"));
  }
  EXPECT_EQ(run("run", {}, {.resume = true}).steps, 60);
  EXPECT_TRUE(file("run/last.safetensors") == weights);

  fs::create_directory(folder / "mine");
  write_file(folder / "mine/config.toml", "# My own settings.\nseed = 0\n");
  EXPECT_THAT([&] { run("mine", {}, {.resume = true}); }, fails_with("is not a run"));
  EXPECT_THAT([&] { run("new", {{"taps", "block2,block1"}}); }, fails_with<UsageError>("--taps"));
  EXPECT_THAT([&] { train_into("new", {{"device", "cpu"}}, {.resume = true}); }, fails_with("nothing to resume"));
  EXPECT_FALSE(fs::exists(folder / "new"));
}

TEST_P(Trainer, AModelWhoseStateIsGoneIsNeverTrainedOver) {
  const double digit = run("done").named("last").test["digit"];
  EXPECT_THAT([&] { run("half", {}, {.stop_at = 30}); }, fails_with("stopped"));
  const auto stamps = [&] {
    return std::pair(fs::last_write_time(folder / "done/last.safetensors"),
                     fs::last_write_time(folder / "half/last.safetensors"));
  };
  const auto before = stamps();
  for (const char* name : {"done", "half"}) fs::remove(folder / name / kStateFile);
  EXPECT_EQ(train_into("done", {}, {.resume = true}).named("last").test["digit"], digit);
  EXPECT_EQ(evaluate_again("done", {{"device", GetParam()}}).named("last").test["digit"], digit);
  fs::remove(folder / "done" / kResultFile);
  EXPECT_EQ(train_into("done", {}, {.resume = true}).named("last").test["digit"], digit);
  EXPECT_THAT([&] { train_into("half", {}, {.resume = true}); }, fails_with("weights of step 30 are kept"));
  EXPECT_EQ(stamps(), before);
}

TEST_P(Trainer, DeletedWeightsComeBackFromTheState) {
  run("run", {{"steps", "4"}});
  const std::string weights = file("run/last.safetensors");
  fs::remove(folder / "run/last.safetensors");
  train_into("run", {}, {.resume = true});
  EXPECT_TRUE(file("run/last.safetensors") == weights);
}

TEST_P(Trainer, ASinkThatFailsAtTheEndLeavesTheRunFinished) {
  struct Failing : Sink {
    void finished(const Dataset& /*data*/, const RunResult& /*result*/) override { fail("no report"); }
  } sink;
  const Overrides flags{{"device", GetParam()}, {"steps", "2"}, {"batch", "4"}, {"width", "2"}, {"validations", "1"}};
  EXPECT_THAT([&] { train({.chosen = flags, .folder = folder / "run"}, {.sinks = {&sink}}, context); },
              fails_with("no report"));
  EXPECT_EQ(RunResult::read(folder / "run").steps, 2);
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
  EXPECT_THAT([&] { run("run", {{"precision", "bf16"}}, {.stop_at = 20}); }, fails_with("stopped"));
  const RunResult result = run("run", {{"device", "cpu"}, {"precision", "fp32"}}, {.resume = true});
  EXPECT_THAT(result.machine, testing::AllOf(testing::StartsWith("cpu"), testing::EndsWith("fp32")));
  EXPECT_EQ(result.steps, 60);
}

// Every device draws the same weights, batches and positions, so only rounding separates it from the CPU's plainest
// code. That rounding must show, or the run has been compared with itself.
TEST_P(Trainer, FollowsAnFp32RunOfThePortableKernels) {
  const Overrides full_size{{"steps", "6"},
                            {"batch", "32"},
                            {"width", "32"},
                            {"critic", "256,128,64"},
                            {"samples", "16"},
                            {"optimizer", "sgd"},
                            {"learning-rate", "0.001"},
                            {"objective", "dv"},
                            {"ifm-warmup", "0"},
                            {"taps", "input,block1,block2,block3,block4"}};
  const auto history = [&](const std::string& name, const Overrides& changes) {
    EXPECT_THAT(
        [&] {
          run(name, merged(merged(full_size, {{"validations", "1"}}), changes), {.stop_at = 5});
        },
        fails_with("stopped"));
    std::vector<float> terms = Checkpoint::read(folder / name).state.at("history").values;
    terms.resize(5 * 6);
    return terms;
  };
  const kernels::cpu::Isa best = kernels::cpu::active_isa();
  kernels::cpu::select_isa(kernels::cpu::Isa::portable);
  const std::vector<float> expected = history("reference", {{"device", "cpu"}, {"precision", "fp32"}});
  kernels::cpu::select_isa(best);
  const double error = relative_error(history("fp32", {{"precision", "fp32"}}), expected);
  EXPECT_LT(error, 1e-3);
  EXPECT_TRUE(error > 0 || (best == kernels::cpu::Isa::portable && !device.is_cuda()));
  EXPECT_LT(relative_error(history("bf16", {{"precision", "bf16"}}), expected), 4e-2);
}

}  // namespace
}  // namespace infoflow
