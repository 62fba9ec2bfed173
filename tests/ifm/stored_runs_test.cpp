// tests/fixtures holds a run of each format, as the release that brought it wrote it. They must always open.
#include "ifm/predictor.h"
#include "ifm/probe.h"
#include "ifm/trainer.h"
#include "tests/image_folders.h"

namespace infoflow {
namespace {

namespace fs = std::filesystem;

class StoredRun : public testing::TestWithParam<int> {
 protected:
  StoredRun() { fs::copy(Path(INFOFLOW_FIXTURES) / fmt::format("format-{}", GetParam()), folder.path()); }
  RunResult resume(const Overrides& changes = {}) {
    TrainingObserver observer;
    return train(changes, folder.path(), true, observer, context);
  }
  void edit(const char* file, const std::string& from, const std::string& to) const {
    std::string text = read_file(folder / file);
    write_file(folder / file, text.replace(text.find(from), from.size(), to));
  }

  ScratchFolder folder;
  DataContext context;
  const Overrides cpu{{"device", "cpu"}};
};
INSTANTIATE_TEST_SUITE_P(Format, StoredRun, testing::Range(1, kRunFormat + 1));

TEST_P(StoredRun, OpensWhole) {
  const RunResult stored = RunResult::read(folder.path());
  EXPECT_EQ(Metrics::read(folder / kMetricsFile).validation.at(1).points.size(), 2);
  write_image(folder / "image.png", tinted_noise(0, 0));
  int predictions = 0;
  Predictor(folder.path(), cpu, {}).predict({folder / "image.png"}, [&](const Prediction&) { ++predictions; });
  EXPECT_EQ(predictions, 1);
  EXPECT_EQ(probe(OpenRun(folder.path(), cpu, context), {.layers = {"block4"}, .budgets = {10}}).step, stored.steps);

  // This restores all of the state, writes the weights from it, and tests them.
  const RunResult tested = OpenRun(folder.path(), cpu, context).evaluate();
  fs::remove(folder / kResultFile);
  for (const RunResult& again : {tested, resume()}) {
    for (const auto& [name, step, test] : stored.weights) {
      EXPECT_EQ(again.named(name).step, step);
      for (const auto& [figure, value] : test.figures) EXPECT_NEAR(again.named(name).test[figure], value, 0.005);
    }
  }
}

TEST_P(StoredRun, ANewerFormatIsRefusedAndLeftAlone) {
  edit(kResultFile, "\"format\":1", "\"format\":9");
  EXPECT_THAT([&] { resume(); }, fails_with("result.json has format 9"));
  edit("last.safetensors", R"("infoflow_format":"1")", R"("infoflow_format":"9")");
  EXPECT_THAT([&] { OpenRun(folder.path(), cpu, context).evaluate(); }, fails_with("last.safetensors has format 9"));
  edit(kStateFile, R"("infoflow_format":"1")", R"("infoflow_format":"9")");
  EXPECT_THAT([&] { resume(); }, fails_with("state.safetensors has format 9"));
  edit(kConfigFile, "format = 1", "format = 9");
  EXPECT_THAT([&] { resume(); }, fails_with("use a newer ifm"));
  EXPECT_FALSE(fs::exists(folder / kModelFile));
}

TEST_P(StoredRun, OneFromAGpuOpensAndResumesOnACpu) {
  edit(kConfigFile, "\"cpu\"", "\"cuda:63\"");
  edit(kConfigFile, "\"fp32\"", "\"tf32\"");
  fs::remove(folder / kResultFile);
  EXPECT_EQ(OpenRun(folder.path(), cpu, context).settings.precision, "fp32");
  EXPECT_THAT([&] { resume(); }, fails_with("--device cpu"));
  EXPECT_THAT(resume(cpu).machine, testing::EndsWith("fp32"));
}

}  // namespace
}  // namespace infoflow
