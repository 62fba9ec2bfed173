// tests/fixtures holds runs of each released format, as the release wrote them. They must always open.
#include <nlohmann/json.hpp>

#include "ifm/analysis/inspection.h"
#include "ifm/analysis/predictor.h"
#include "ifm/analysis/probe.h"
#include "ifm/settings/machine.h"
#include "ifm/training/repair.h"
#include "tests/image_folders.h"
#include "tests/runs.h"

namespace infoflow {
namespace {

namespace fs = std::filesystem;

Inspection inspect_last(const StoredRun& run, const Dataset& data) {
  return inspect(run, data, kLastWeights, evaluate(run, data, {}, {kLastWeights}).weights[0].test.outcomes);
}

class Fixture : public testing::Test, protected Runs {
 protected:
  void copy(const char* from, const char* to) const {
    fs::copy(Path(INFOFLOW_FIXTURES) / from, folder / to, fs::copy_options::recursive);
  }
  RunResult resume(const Overrides& changes = {}) { return train_into("run", changes, {.resume = true}); }
  void edit(const char* name, const std::string& from, const std::string& to) const {
    std::string text = read_file(folder / "run" / name);
    write_file(folder / "run" / name, text.replace(text.find(from), from.size(), to));
  }
  static void expect_figures_of(const RunResult& stored, const RunResult& again, double tolerance) {
    ASSERT_FALSE(stored.weights.empty());
    for (const auto& [name, step, test] : stored.weights) {
      EXPECT_EQ(again.named(name).step, step);
      EXPECT_GE(test.figures.size(), 3) << name;
      for (const auto& [figure, value] : test.figures) EXPECT_NEAR(again.named(name).test[figure], value, tolerance);
    }
  }

  const Overrides cpu{{"device", "cpu"}};
};

class DigitsOf010 : public Fixture {
 protected:
  DigitsOf010() { copy("format-1", "run"); }
};

TEST_F(DigitsOf010, OpensWhole) {
  const RunResult stored = RunResult::read(folder / "run");
  const Metrics metrics = Metrics::read(folder / "run" / kMetricsFile);
  EXPECT_EQ(metrics.validation.at(1).points.size(), 2);
  EXPECT_EQ(metrics.terms.at(TermKind::flow).size(), 4);
  write_image(folder / "image.png", tinted_noise(0, 0));
  int predictions = 0;
  const StoredRun run(folder / "run", cpu);
  Predictor(run, {}).predict({folder / "image.png"}, [&](const Prediction&) { ++predictions; });
  EXPECT_EQ(predictions, 1);
  const auto data = run.open_own_data(context);
  EXPECT_EQ(probe(run, *data, {.layers = {"block4"}, .budgets = {10}}).step, stored.steps);
  EXPECT_EQ(inspect_last(run, *data).critics.size(), 4);
  expect_figures_of(stored, evaluate_again("run", cpu), 0.005);

  // This restores all of the state, writes the weights from it, and tests them.
  fs::remove(folder / "run" / kResultFile);
  expect_figures_of(stored, resume(), 0.005);
  EXPECT_EQ(train_into("more", {{"steps", "410"}}, {.continue_from = "run"}).steps, 410);
}

TEST_F(DigitsOf010, ANewerFormatIsRefusedAndLeftAlone) {
  edit(kResultFile, "\"format\":1", "\"format\":9");
  EXPECT_THAT([&] { resume(); }, fails_with("result.json has format 9"));
  edit("last.safetensors", R"("infoflow_format":"1")", R"("infoflow_format":"9")");
  EXPECT_THAT([&] { evaluate_again("run", cpu); }, fails_with("last.safetensors has format 9"));
  edit(kStateFile, R"("infoflow_format":"1")", R"("infoflow_format":"9")");
  EXPECT_THAT([&] { resume(); }, fails_with("state.safetensors has format 9"));
  edit(kConfigFile, "format = 1", "format = 9");
  EXPECT_THAT([&] { resume(); }, fails_with("use a newer ifm"));
  EXPECT_FALSE(fs::exists(folder / "run" / kModelFile));
}

TEST_F(DigitsOf010, OneFromAGpuOpensAndResumesOnACpu) {
  edit(kConfigFile, "\"cpu\"", "\"cuda:63\"");
  edit(kConfigFile, "\"fp32\"", "\"tf32\"");
  fs::remove(folder / "run" / kResultFile);
  EXPECT_EQ(StoredRun(folder / "run", cpu).settings()[kPrecision], "fp32");
  EXPECT_THAT([&] { resume(); }, fails_with("--device cpu"));
  EXPECT_THAT(resume(cpu).machine, testing::EndsWith("fp32"));
}

// A dual run with crops, on images that are not square and that name no split.
class ImagesOf020 : public Fixture {
 protected:
  ImagesOf020() { copy("format-1-images/images", "images"); }

  const Overrides moved = merged(cpu, {{"data", folder / "images"}, {"cache", folder / "cache"}});
};

TEST_F(ImagesOf020, PredictsWhatThatReleasePrinted) {
  copy("format-1-images/finished", "run");
  const StoredRun run(folder / "run", cpu);
  for (const auto& [name, options] : {std::pair("predict.json", PredictOptions{}),
                                      {"predict-repaired.json", {.weights = kRepairedWeights}},
                                      {"predict-texture-head.json", {.head = "texture"}}}) {
    const Json printed = Json::parse(read_file(Path(INFOFLOW_FIXTURES) / "format-1-images" / name));
    std::vector<Path> files;
    for (const Json& entry : printed) files.push_back(folder / entry.at("path").get<std::string>());
    std::size_t index = 0;
    Predictor(run, options).predict(files, [&](const Prediction& each) {
      EXPECT_EQ(each.guesses[0].label, printed[index].at("class").get<std::string>()) << each.file;
      EXPECT_NEAR(each.guesses[0].probability, printed[index].at("probability").get<double>(), 1e-4) << each.file;
      ++index;
    });
    EXPECT_EQ(index, printed.size());
  }
}

TEST_F(ImagesOf020, KeepsItsSplitWithOrWithoutItsState) {
  copy("format-1-images/finished", "run");
  const RunResult stored = RunResult::read(folder / "run");
  const StoredRun run(folder / "run", moved);
  EXPECT_EQ(probe(run, *run.open_own_data(context), {.budgets = {4}}).attributes.size(), 2);
  EXPECT_THAT(inspect_last(run, *run.open_own_data(context)).saliency, testing::Not(testing::IsEmpty()));
  EXPECT_EQ(ProbeResult::read(folder / "run").attributes.at(1).name, "place");
  expect_figures_of(stored, evaluate_again("run", moved), 0);
  fs::remove(folder / "run" / kStateFile);
  expect_figures_of(stored, evaluate_again("run", moved), 0);
  expect_figures_of(stored, resume(moved), 0);
}

TEST_F(ImagesOf020, IsNeverTestedOnWhatItHasSeen) {
  copy("format-1-images/finished", "run");
  edit(kConfigFile, "/data/images", folder / "images");
  copy("format-1-images/images", "tree");
  fs::remove(folder / "tree/metadata.csv");
  fs::rename(folder / "tree/disc/00.jpg", folder / "tree/disc/renamed.jpg");
  const RunResult result = evaluate_again("run", merged(moved, {{"data", folder / "tree"}}));
  EXPECT_GT(result.seen_left_out, 20);
  EXPECT_EQ(result.named("last").test["accuracy"], RunResult::read(folder / "run").named("last").test["accuracy"]);
  fs::remove_all(folder / "images");
  EXPECT_THAT(
      [&] {
        evaluate_again("run", merged(moved, {{"data", folder / "tree"}}));
      },
      fails_with("nothing tells which"));
}

TEST_F(ImagesOf020, ARepairRemembersThatItsImagesWereNeverRecorded) {
  copy("format-1-images/finished", "run");
  for (int index = 0; index < 6; ++index) {
    write_image(folder / fmt::format("field/{}/{}.png", index % 2 == 0 ? "disc" : "post", index),
                tinted_noise(index % 2, index));
  }
  repair({.run = folder / "run", .out = folder / "new", .field = merged(moved, {{"data", folder / "field"}})}, context);
  EXPECT_THAT([&] { evaluate_again("new", moved); }, fails_with("nothing tells which"));
}

TEST_F(ImagesOf020, AStoppedOneWithNoStateIsNeverTested) {
  copy("format-1-images/stopped", "run");
  fs::remove(folder / "run" / kStateFile);
  EXPECT_THAT([&] { evaluate_again("run", moved); }, fails_with("it can predict but not be tested"));
}

TEST_F(ImagesOf020, AStoppedOneResumesTowardsTheFinishedOne) {
  copy("format-1-images/stopped", "run");
  copy("format-1-images/finished", "finished");
  const int step = Checkpoint::read(folder / "run").step;
  EXPECT_THAT([&] { train_into("run", moved, {.resume = true, .stop_at = step + 3}); },
              fails_with("stopped and saved"));
  EXPECT_EQ(resume().steps, 300);
  // Another CPU rounds differently, and that grows. Other crops or another split would end much farther off.
  EXPECT_LT(relative_error(tensors("run/last.safetensors").at("head.weight").values,
                           tensors("finished/last.safetensors").at("head.weight").values),
            0.05);
  EXPECT_EQ(StoredRun(folder / "run", cpu).schema().input.fit, Preprocessing::Fit::centre);
}

}  // namespace
}  // namespace infoflow
