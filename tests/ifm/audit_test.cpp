// Whole audits, with a tiny backbone that has random weights.
#include "ifm/analysis/audit/audit.h"

#include <nlohmann/json.hpp>

#include "ifm/analysis/audit/files.h"
#include "ifm/analysis/audit/wording.h"
#include "ifm/data/data_url.h"
#include "ifm/data/files/listing.h"
#include "tests/image_folders.h"
#include "tests/painted_scenes.h"
#include "tests/runs.h"

namespace infoflow::audit {
namespace {

namespace fs = std::filesystem;

using testing::HasSubstr;

// From a picture and the planted value, 0 or 1, to a file's bytes.
using Plant = std::function<std::string(Image, int value)>;

Plant by_pixel(const std::function<int(int y, int x, int channel, int sample)>& change) {
  return [change](Image image, int value) {
    for (int at = 0; value == 1 && at < std::ssize(image.pixels); ++at) {
      image.pixels[at] =
          std::clamp(change(at / 3 / image.width, at / 3 % image.width, at % 3, image.pixels[at]), 0, 255);
    }
    return encode_png(image);
  };
}

const Plant kTag =
    by_pixel([](int y, int x, int channel, int sample) { return y < 9 && x > 22 ? (channel == 0) * 255 : sample; });

class Auditing : public testing::Test, protected Runs {
 protected:
  static constexpr int kTraining = 160, kImages = 220;

  // One training image in ten has the other class's value, and every second held-out one.
  static int planted(int index) { return (index + (index / 2 % (index < kTraining ? 10 : 2) == 0 ? 1 : 0)) % 2; }

  void write_set(const Plant& plant) const {
    fs::remove_all(folder / "set");
    create_folder(folder / "set");
    std::string manifest = "path,label,split\n";
    for (int index = 0; index < kImages; ++index) {
      append_to_file(folder / "set" / fmt::format("{:03}.png", index), plant(painted_scene(index, 32), planted(index)));
      manifest += fmt::format("{:03}.png,{},{}\n", index, index % 2,
                              index < kTraining ? "train"
                              : index < 180     ? "val"
                                                : "test");
    }
    write_file(folder / "set/metadata.csv", manifest);
  }

  Overrides tiny() const {
    return {{"data", folder / "set"},
            {"cache", folder / "cache"},
            {"device", "cpu"},
            {"precision", "fp32"},
            {"width", "16"},
            {"depth", "1"},
            {"size", "28"}};
  }

  Audit run(const Path& stored = {}) {
    Audit audit = run_audit({.settings = tiny(), .out = folder / "out", .run = stored}, context);
    write_files(audit);
    return audit;
  }

  // The share of images whose group in groups.csv follows the planted value.
  double followed() const {
    const Listing listing = list_images({.source = folder / "out" / kGroupsFile});
    double same = 0;
    for (const ListedImage& image : listing.images)
      same += image.cue == planted(std::stoi(Path(image.name).filename())) ? 1 : 0;
    return std::max(same, kImages - same) / kImages;
  }
};

TEST_F(Auditing, EachPlantedCueComesFirstAndGivesTheGroups) {
  std::minstd_rand random(1);
  const std::vector<std::pair<std::string, Plant>> plants{
      {"The top right corner", kTag},
      {"The bottom left corner", by_pixel([](int y, int x, int channel, int sample) {
         return y == 27 && x == 3 ? (channel == 1) * 255 : sample;
       })},
      {"The overall colour", by_pixel([](int, int, int channel, int sample) { return sample + (channel - 1) * 40; })},
      {"The noise", by_pixel([&](int, int, int, int sample) { return sample + static_cast<int>(random() % 61) - 30; })},
      {"The JPEG quality", [](const Image& image, int value) { return encode_jpeg(image, 90 - 50 * value); }},
      {"The file's format",
       [](const Image& image, int value) { return value == 0 ? encode_jpeg(image, 90) : encode_png(image); }},
      {"The camera",
       [](const Image& image, int value) { return with_camera(encode_jpeg(image, 90), value == 0 ? "one" : "two"); }},
      {"The image's size",
       [](const Image& image, int value) { return encode_png(stretched_square(image, 32 + 16 * value)); }}};
  for (const auto& [subject, plant] : plants) {
    write_set(plant);
    const Audit audit = run();
    ASSERT_FALSE(audit.findings.empty()) << subject;
    const Finding& first = audit.findings[0];
    EXPECT_EQ(first.cue.kind.subject, subject);
    EXPECT_GT(followed(), 0.97) << subject;
    EXPECT_LT(first.evidence.interval.low, 0.9) << subject;
    EXPECT_GT(first.evidence.interval.high, 0.9) << subject;
    EXPECT_NEAR(first.contradicting.size(), 16, 3) << subject;
    EXPECT_THAT(shift_between_parts(first), HasSubstr("of test images")) << subject;
  }
}

TEST_F(Auditing, WithNothingPlantedThereIsNoFindingAndTheGroupsStillLoad) {
  write_set([](const Image& image, int) { return encode_png(image); });
  EXPECT_THAT(run().copies, testing::IsEmpty());
  EXPECT_EQ(Json::parse(file("out/audit.json"))["findings"], Json::array());
  const Listing listing = list_images({.source = folder / "out" / kGroupsFile});
  EXPECT_EQ(listing.images.size(), kImages);
  EXPECT_TRUE(listing.schema.attributes.empty());
}

TEST_F(Auditing, ARunThatLeansOnATagIsShownTo) {
  write_set(kTag);
  Overrides flags =
      merged(tiny(), {{"model", "cnn4"}, {"width", "4"}, {"size", "16"}, {"steps", "60"}, {"flip", "false"}});
  flags.erase("depth");
  const RunResult result = train_into("run", flags);
  const Audit audit = run(folder / "run");
  EXPECT_DOUBLE_EQ(audit.run.value_or(RunSummary()).accuracy.value(), result.named("best-accuracy").test["accuracy"]);
  const Reliance reliance = audit.findings.at(0).reliance.value_or(Reliance());
  EXPECT_EQ(reliance.where_agrees.trials, 20);
  EXPECT_GT(reliance.where_agrees.value(), reliance.where_disagrees.value() + 0.5);
  EXPECT_GT(reliance.changed_when_swapped.value(), 0.6);
  EXPECT_GT(reliance.changed_when_hidden.value(), 0.2);
}

TEST_F(Auditing, RepeatsThatTrainingLeavesOutAndWrongLabelsAreListed) {
  for (int index = 0; index < 60; ++index) {
    const int colour = index == 7 ? 0 : index % 2;
    write_image(folder / "set/train" / (index % 2 == 0 ? "red" : "green") / fmt::format("{}.png", index),
                tinted_noise(colour, index));
  }
  write_image(folder / "set/test/red/again.png", tinted_noise(0, 4));
  write_image(folder / "set/test/green/other.png", tinted_noise(0, 6));
  run();
  const Json json = Json::parse(file("out/audit.json"));
  EXPECT_EQ(json["images"], 62);
  ASSERT_EQ(json["copies"].size(), 2);
  EXPECT_EQ(json["copies"][0]["images"][1]["path"], "test/green/other.png");
  EXPECT_EQ(json["copies"][0]["differs_in_label"], true);
  EXPECT_EQ(json["copies"][1]["crosses_parts"], true);
  ASSERT_THAT(json["doubtful_labels"].size(), testing::AnyOf(1, 2));  // the mislabelled repeat may be one
  EXPECT_EQ(json["doubtful_labels"][0]["path"], "train/green/7.png");
  EXPECT_EQ(json["doubtful_labels"][0]["suggested"], "red");
}

TEST_F(Auditing, ASetTooSmallToMeasureSaysSo) {
  write_colour_classes(folder / "set", 1);
  EXPECT_THAT(nothing_found(run()), HasSubstr("No cue could be tried"));
  write_colour_classes(folder / "set", 4);
  EXPECT_THAT(nothing_found(run()), HasSubstr("most could not have shown it"));
}

}  // namespace
}  // namespace infoflow::audit
