#include "ifm/training/repair.h"

#include "ifm/analysis/predictor.h"
#include "ifm/analysis/probe.h"
#include "tests/image_folders.h"
#include "tests/runs.h"

namespace infoflow {
namespace {

namespace fs = std::filesystem;

// In training, "red" images are red and "green" ones green. In the field the "red" ones are blue, which the run takes
// for neither, and the "green" ones are red.
class Repairing : public DeviceTest, protected Runs {
 protected:
  void SetUp() override {
    DeviceTest::SetUp();
    if (IsSkipped()) return;
    write_colour_classes(folder / "data", 20);
    train_into("run",
               merged(machine(),
                      {{"data", folder / "data"}, {"model", "cnn4"}, {"width", "4"}, {"size", "16"}, {"steps", "40"}}));
    write_field("unseen", 10, 500);
  }
  Overrides machine() const { return {{"device", GetParam()}, {"cache", folder / "cache"}}; }
  void write_field(const std::string& name, int images, int seed) const {
    for (int index = 0; index < images; ++index) {
      write_image(folder / name / fmt::format("red/{}.png", index), tinted_noise(2, seed + index));
      write_image(folder / name / fmt::format("green/{}.png", index), tinted_noise(0, seed + index + 50));
    }
  }
  RepairResult mend(const char* field) {
    return repair(
        {.run = folder / "run", .out = folder / "new", .field = merged(machine(), {{"data", folder / field}})},
        context);
  }
  RunResult test(const char* run, const char* data) {
    return evaluate_again(run, merged(machine(), {{"data", folder / data}}));
  }
};
ON_EACH_DEVICE(Repairing);

TEST_P(Repairing, AFewLabelsMendTheHeadAndGiveAnOrdinaryRun) {
  write_field("field", 5, 100);
  const std::string old_weights = file("run/last.safetensors");
  const RepairResult result = mend("field");
  EXPECT_LE(test("run", "unseen").named("last").test["accuracy"], 0.5);
  EXPECT_EQ(test("new", "unseen").named("last").test["accuracy"], 1);
  EXPECT_LE(result.in_field.named("before").test["accuracy"], 0.5);
  EXPECT_EQ(result.in_field.named("last").test["accuracy"], 1);
  EXPECT_TRUE(file("run/last.safetensors") == old_weights);
  EXPECT_TRUE(tensors("new/last.safetensors").at("blocks.3.conv.weight") ==
              tensors("run/best-accuracy.safetensors").at("blocks.3.conv.weight"));

  const double stored = RunResult::read(folder / "new").named("last").test["accuracy"];
  EXPECT_EQ(evaluate_again("new", machine()).named("last").test["accuracy"], stored);
  EXPECT_EQ(train_into("new", {}, {.resume = true}).named("last").test["accuracy"], stored);
  const StoredRun repaired(folder / "new", machine());
  EXPECT_EQ(probe(repaired, *repaired.open_own_data(context), {.budgets = {4}}).attributes.size(), 1);
  EXPECT_THAT([&] { test("new", "field"); }, fails_with("repeats one that the model is trained"));
  EXPECT_EQ(test("new", "data").named("last").test["accuracy"], stored);
  EXPECT_THAT([&] { mend("field"); }, fails_with("already holds a run"));
}

TEST_P(Repairing, NeitherCopiesNorWhatTheRunHasSeenAreScored) {
  write_field("field", 3, 100);
  write_field("field/red/copies", 3, 100);
  fs::remove_all(folder / "field/red/copies/green");
  for (int index = 0; index < 20; index += 2) {
    fs::copy(folder / fmt::format("data/red/{}.png", index), folder / fmt::format("field/red/old{}.png", index));
  }
  const RunResult result = mend("field").in_field;
  EXPECT_GE(result.seen_left_out, 8);  // the run has two red test images
  for (const WeightsResult& row : result.weights) {
    EXPECT_EQ(row.test.groups.at(0).images + row.test.groups.at(1).images + result.seen_left_out, 16) << row.name;
  }
}

TEST_P(Repairing, AFieldWithATestPartBecomesTheRunsOwnData) {
  write_field("field/train", 5, 100);
  write_field("field/test", 3, 200);
  fs::remove_all(folder / "data");
  const Scores scores = mend("field").stored.named("last").test;
  EXPECT_EQ(std::pair(scores["accuracy"], scores.groups.at(0).images), std::pair(1.0, 3));
  EXPECT_EQ(evaluate_again("new", machine()).named("last").test.groups.at(0).images, 3);
}

TEST_P(Repairing, AClassThatTheFieldLacksIsKeptByTheOldImages) {
  write_field("field", 5, 100);
  fs::remove_all(folder / "field/green");
  EXPECT_EQ(mend("field").stored.named("last").test["accuracy"], 1);
  fs::remove_all(folder / "new");
  fs::remove_all(folder / "data");
  EXPECT_THAT([&] { mend("field"); }, fails_with("no image of the class 'green'"));
  EXPECT_FALSE(fs::exists(folder / "new"));
}

TEST_P(Repairing, OldTestImagesThatWereLabelledForItAreNoLongerTested) {
  fs::copy(folder / "data", folder / "field", fs::copy_options::recursive);
  fs::remove_all(folder / "field/green");
  const RunResult result = mend("field").stored;
  EXPECT_EQ(result.seen_left_out, 2);
  EXPECT_THAT(result.named("last").test.absent_classes, testing::ElementsAre("red"));
}

}  // namespace
}  // namespace infoflow
