// The shortcuts that --shortcut plants in people's own images.
#include "ifm/data/marks.h"

#include <numbers>
#include <set>

#include "ifm/data/shortcut.h"
#include "ifm/training/recipe.h"
#include "tests/image_folders.h"
#include "tests/runs.h"

namespace infoflow {
namespace {

constexpr int kSide = 32;
constexpr int kClasses = 10;
constexpr int kGrey = 100;

ImageSet grey_images(int in_each_part, const Overrides& flags) {
  ImageSet set{.schema = {.label = {.name = "label", .values = Names(kClasses)}},
               .read = [](int, std::span<std::uint8_t> pixels) { std::ranges::fill(pixels, kGrey); }};
  for (int record = 0; record < 3 * in_each_part; ++record) {
    set.parts[record / in_each_part].push_back(
        {.record = record, .label = record % kClasses, .identity = {.pixels = static_cast<std::uint64_t>(record)}});
  }
  plant_marks(set, flags);
  return set;
}

std::vector<std::uint8_t> pixels_of(const ImageSet& set, int record) {
  std::vector<std::uint8_t> pixels(3 * kSide * kSide);
  set.read(record, pixels);
  return pixels;
}

// A hue of 0.1, at a saturation and a value of 0.9.
constexpr std::array kSecondColour{0.9, 0.576, 0.09};

TEST(Marks, ATagAndATintHaveTheClassesHue) {
  const std::vector<std::uint8_t> tagged = pixels_of(grey_images(10, {{"shortcut", "tag"}}), 1);
  const std::vector<std::uint8_t> tinted = pixels_of(grey_images(10, {{"shortcut", "tint"}}), 1);
  for (int i = 0; i < 3 * kSide * kSide; ++i) {
    const double paint = 255 * kSecondColour[i % 3];
    ASSERT_NEAR(tagged[i], i / 3 % kSide < 4 && i / 3 / kSide < 4 ? paint : kGrey, 0.51) << i;
    ASSERT_NEAR(tinted[i], 0.7 * kGrey + 0.3 * paint, 0.51) << i;
  }
}

TEST(Marks, AGratingHasTheClassesAngleAndPeriodAndItsOwnPhase) {
  const ImageSet set = grey_images(20, {{"shortcut", "grating"}});
  for (int label = 0; label < kClasses; ++label) {
    const std::vector<std::uint8_t> pixels = pixels_of(set, label);
    const double angle = label % 5 * std::numbers::pi / 8;
    const double rate = 2 * std::numbers::pi / (label < 5 ? 4 : 9);
    std::array<double, 2> parts{};
    for (int i = 0; i < kSide * kSide; ++i) {
      const int row = i / kSide;
      const double phase = rate * (i % kSide * std::cos(angle) + row * std::sin(angle));
      parts[0] += (pixels[3 * i] - kGrey) * std::cos(phase);
      parts[1] += (pixels[3 * i] - kGrey) * std::sin(phase);
    }
    const double depth = 25.5 * (0.5 + 0.09 + 0.81 * hue_of(label, kClasses)[0]);
    EXPECT_NEAR(2 * std::hypot(parts[0], parts[1]) / (kSide * kSide), depth, 0.06 * depth) << label;
    EXPECT_NE(pixels, pixels_of(set, label + kClasses));
  }
}

TEST(Marks, MatchTheLabelAsOftenAsAskedInTrainingAndByChanceElsewhere) {
  for (const double correlation : {1.0, 0.8, 0.1}) {
    const ImageSet set = grey_images(3000, {{"shortcut", "tag"}, {"correlation", std::to_string(correlation)}});
    for (const Part part : {Part::train, Part::validation, Part::test}) {
      const auto matches = std::ranges::count_if(
          set.part(part), [&](const StoredExample& each) { return set.schema.value_in(each.cue, 0) == each.label; });
      EXPECT_NEAR(matches / 3000.0, part == Part::train ? correlation : 0.1, 0.025);
    }
  }
}

// Or the features of the plain image would be taken from the cache.
TEST(Marks, EachGivesAnImageAnotherIdentity) {
  std::set<std::uint64_t> hashes{0};
  for (const char* kind : {"tag", "tint", "grating"})
    hashes.insert(grey_images(1, {{"shortcut", kind}}).parts[0][0].identity.pixels);
  EXPECT_EQ(hashes.size(), 4);
}

TEST(Marks, EachSourceRefusesTheOthersShortcuts) {
  const auto resolving = [](const Overrides& flags) { return [=] { resolve_recipe(flags); }; };
  EXPECT_THAT(resolving({{"shortcut", "tag"}}),
              fails_with<UsageError>("composed digits take texture, colour or pixel"));
  EXPECT_THAT(resolving({{"data", "x"}, {"shortcut", "pixel"}}), fails_with<UsageError>("--data takes tag, tint"));
  EXPECT_THAT(resolving({{"data", "x"}, {"correlation", "0.9"}}), fails_with<UsageError>("--shortcut plants nothing"));
}

class MarkedRun : public testing::Test, protected Runs {};

TEST_F(MarkedRun, KeepsItsMarkForItsOwnImagesAlone) {
  write_colour_classes(folder / "own", 20);
  write_colour_classes(folder / "other", 5, 100);
  const RunResult trained = train_into("run", {{"data", folder / "own"},
                                               {"shortcut", "tag"},
                                               {"model", "cnn4"},
                                               {"width", "8"},
                                               {"steps", "3"},
                                               {"flip", "false"}});
  const auto is_marked = testing::HasSubstr("with a planted tag");
  EXPECT_THAT(trained.data, is_marked);
  EXPECT_EQ(evaluate_again("run", {}).named("last").test["accuracy"], trained.named("last").test["accuracy"]);
  EXPECT_THAT(evaluate_again("run", {}).data, is_marked);
  EXPECT_THAT(evaluate_again("run", {{"shortcut", "none"}}).data, testing::Not(is_marked));
  EXPECT_THAT(evaluate_again("run", {{"data", folder / "other"}}).data, testing::Not(is_marked));
  EXPECT_THAT(evaluate_again("run", {{"data", folder / "other"}, {"shortcut", "tag"}}).data, is_marked);
}

}  // namespace
}  // namespace infoflow
