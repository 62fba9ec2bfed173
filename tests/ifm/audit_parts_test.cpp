// The audit's statistics and searches, on made-up numbers and pictures.
#include <fmt/ranges.h>

#include <random>

#include "ifm/analysis/audit/copies.h"
#include "ifm/analysis/audit/edits.h"
#include "ifm/analysis/audit/findings.h"
#include "ifm/analysis/audit/wording.h"
#include "ifm/data/data_url.h"
#include "tests/image_folders.h"
#include "tests/painted_scenes.h"

namespace infoflow::audit {
namespace {

using testing::ElementsAre;

std::string plain(float number) { return fmt::format("{:g}", number); }

// Item i has the class i % classes.
Halves halves_of(int items, int classes, int unit_size = 1) {
  std::vector<Halves::Member> members;
  members.reserve(items);
  for (int item = 0; item < items; ++item) {
    members.push_back({.item = item, .label = item / unit_size % classes, .unit = item / unit_size});
  }
  return {members, classes};
}

// The share of items that have the commonest truth of their value.
double purity(const Values& values, const std::vector<int>& truths) {
  std::map<int, std::map<int, int>> counts;
  for (std::size_t item = 0; item < truths.size(); ++item) ++counts[values.of_item[item]][truths[item]];
  double pure = 0;
  for (const auto& entry : counts)
    pure += std::ranges::max_element(entry.second, {}, [](const auto& each) { return each.second; })->second;
  return pure / static_cast<double>(truths.size());
}

// Each truth has its own place, and one item in five has a random truth. Column 0 also leans with the class.
FeatureTable noisy_points(int items, int classes, int truths_count, std::vector<int>& truths) {
  std::mt19937 random(classes);
  std::normal_distribution<float> normal;
  FeatureTable points{.columns = 12};
  for (int item = 0; item < items; ++item) {
    truths.push_back(random() % 5 == 0 ? static_cast<int>(random() % truths_count) : item % classes % truths_count);
    points.values.push_back(normal(random) + static_cast<float>(item % classes) / static_cast<float>(classes));
    for (int column = 1; column < points.columns; ++column) {
      points.values.push_back(normal(random) + (column == truths.back() + 1 ? 6.0F : 0.0F));
    }
  }
  return points;
}

TEST(AuditValues, ClustersFollowTheCueAndNotTheClass) {
  for (const auto& [classes, count] : {std::pair(2, 2), {10, 10}, {10, 2}, {200, 4}}) {
    const int items = std::max(600, 8 * classes);
    std::vector<int> truths;
    const Halves halves = halves_of(items, classes);
    const Values values = sort_by_cluster(noisy_points(items, classes, count, truths), halves);
    EXPECT_EQ(values.count(), count) << classes;
    EXPECT_GT(purity(values, truths), 0.98) << classes;
    EXPECT_GT(weigh(values, halves).crispness, 0.8) << classes;
  }
}

TEST(AuditValues, RangesEndInTheGapsAndAreNamedByTheirNumbers) {
  std::vector<float> numbers;
  numbers.reserve(300);
  for (int item = 0; item < 300; ++item)
    numbers.push_back(static_cast<float>(10 * (item % 7 == 0 ? item / 7 % 3 : item % 3) + item / 3 % 2));
  EXPECT_THAT(sort_by_number(numbers, halves_of(300, 3), plain).names, ElementsAre("0 to 1", "10 to 11", "20 to 21"));
  EXPECT_THAT(sort_by_number(std::vector(300, 4.0F), halves_of(300, 3), plain).names, ElementsAre("4"));
}

TEST(AuditValues, ThereAreAtMostThirtyTwo) {
  std::vector<std::string> texts;
  std::vector<float> numbers;
  for (int item = 0; item < 1000; ++item) {
    texts.push_back(std::to_string(item % 100));
    numbers.push_back(static_cast<float>(item % 100));
  }
  const Halves halves = halves_of(1000, 100);
  EXPECT_EQ(sort_by_text(texts, halves).count(), 32);
  EXPECT_EQ(sort_by_number(numbers, halves, plain).count(), 32);
}

TEST(AuditEvidence, ASliceOfOneSpreadIsNotCrisp) {
  std::mt19937 random(1);
  std::normal_distribution<float> normal;
  std::vector<float> numbers;
  numbers.reserve(2000);
  for (int item = 0; item < 2000; ++item) numbers.push_back(normal(random) + 1.5F * static_cast<float>(item % 2));
  const Halves halves = halves_of(2000, 2);
  const Evidence evidence = weigh(sort_by_number(numbers, halves, plain), halves);
  EXPECT_LT(evidence.crispness, 0.25);
  EXPECT_GT(evidence.surprise, 50);
  // That of the best threshold is the normal distribution at 0.75.
  EXPECT_LT(evidence.interval.low, 0.773);
  EXPECT_GT(evidence.interval.high, 0.773);
  EXPECT_LT(evidence.interval.high - evidence.interval.low, 0.06);
}

// The items of a unit share their point as well as their class, which would look like a cue if they were parted.
TEST(AuditEvidence, UnrelatedLabelsSeldomSurprise) {
  int alarms = 0;
  for (int seed = 0; seed < 60; ++seed) {
    std::mt19937 random(seed);
    std::normal_distribution<float> normal;
    const int unit_size = 1 + 4 * (seed % 2);
    FeatureTable points{.columns = 8};
    std::vector<float> numbers;
    for (int item = 0; item < 200; ++item) {
      for (int column = 0; column < points.columns; ++column) {
        points.values.push_back(item % unit_size == 0 ? normal(random) : points.row(item - 1)[column]);
      }
      numbers.push_back(points.values.back());
    }
    const Halves halves = halves_of(200, 2 + seed % 3, unit_size);
    for (const Values& values : {sort_by_cluster(points, halves), sort_by_number(numbers, halves, plain)}) {
      alarms += weigh(values, halves).surprise > -std::log(kFalseAlarms) ? 1 : 0;
    }
  }
  EXPECT_LE(alarms, 2);
}

TEST(AuditEvidence, ARareClassCountsAsMuchAsACommonOne) {
  std::vector<Halves::Member> members;
  std::vector<std::string> texts;
  for (int item = 0; item < 1000; ++item) {
    members.push_back({.item = item, .label = item < 40 ? 1 : 0, .unit = item});
    texts.emplace_back(item < 40 || item % 10 == 0 ? "rare" : "common");
  }
  const Halves halves(members, 2);
  const Evidence evidence = weigh(sort_by_text(texts, halves), halves);
  EXPECT_EQ(evidence.chance, 0.5);
  EXPECT_NEAR(evidence.accuracy, 0.95, 0.02);
  EXPECT_EQ(weigh(sort_by_text(std::vector<std::string>(1000), halves), halves).accuracy, 0.5);
}

TEST(AuditFiles, TheHeaderTellsTheQualityTheFormatAndTheCamera) {
  const Image image = painted_scene(1, 24);
  for (const int quality : {20, 50, 75, 92})
    EXPECT_NEAR(read_file_facts(encode_jpeg(image, quality)).quality, quality, 1);
  EXPECT_EQ(read_file_facts(encode_png(image)).format, "PNG");
  EXPECT_EQ(read_file_facts(read_file(INFOFLOW_FIXTURES "/formats/deep.tif")).format, "TIFF, over 8 bits");
  EXPECT_EQ(read_file_facts(encode_jpeg(image, 80)).camera, "");
  EXPECT_EQ(read_file_facts(with_camera(encode_jpeg(image, 80), "X10")).camera, "X10");
}

Image cropped(const Image& image, int left, int top, int side, bool mirrored) {
  Image part{.height = side, .width = side};
  for (int y = 0; y < side; ++y) {
    for (int x = 0; x < side; ++x) {
      const int from = 3 * ((top + y) * image.width + left + (mirrored ? side - 1 - x : x));
      part.pixels.insert(part.pixels.end(), &image.pixels[from], &image.pixels[from] + 3);
    }
  }
  return part;
}

TEST(AuditCopies, ChangedCopiesAreFoundAndOtherPicturesAreNot) {
  constexpr int kPictures = 150;
  std::vector<Image> images;
  images.reserve(kPictures + 5);
  for (int seed = 0; seed < kPictures; ++seed) images.push_back(painted_scene(seed, 64));
  images.push_back(images[0]);
  images.push_back(decode_image(encode_jpeg(images[1], 40)));
  images.push_back(stretched_square(images[2], 40));
  images.push_back(cropped(images[3], 5, 2, 57, false));
  images.push_back(cropped(images[4], 0, 0, 64, true));
  std::vector<Item> items;
  std::vector<Thumbnail> thumbnails;
  FeatureTable features{.columns = 32};  // a backbone gives a copy about the same
  for (int item = 0; item < std::ssize(images); ++item) {
    items.push_back({.label = item == kPictures + 2 ? 1 : 0,
                     .part = item == kPictures + 3 ? Part::test : Part::train,
                     .pixels = item == kPictures ? 0U : item});
    thumbnails.push_back(thumbnail_of(images[item]));
    std::mt19937 random(item % kPictures);
    std::normal_distribution<float> normal;
    for (int column = 0; column < features.columns; ++column)
      features.values.push_back(normal(random) + (item + column) % 3 * 0.1F);
  }
  std::vector<std::string> found;
  for (const CopySet& set : find_copies(items, thumbnails, features, {})) {
    found.push_back(fmt::format("{}{}{}{}", fmt::join(set.items, " "), set.is_exact ? " exact" : "",
                                set.crosses_parts ? " parts" : "", set.differs_in_label ? " labels" : ""));
  }
  EXPECT_THAT(found, ElementsAre("2 152 labels", "3 153 parts", "0 150 exact", "1 151", "4 154"));
}

TEST(AuditEdits, EachBringsTheImageToTheDonorOrRemovesTheCue) {
  const Canvas own{.image = tinted_noise(0, 1, 40, 40), .mask = border_mask()};
  const Canvas donor{.image = painted_scene(2, 64), .mask = border_mask()};
  const Looks wanted = looks_of(donor.image);
  const Floor floor{.quality = 10, .side = 16, .view_side = 40};
  Image dim = painted_scene(3, 40);
  for (std::uint8_t& sample : dim.pixels) sample /= 3;
  const Looks toned = looks_of(swapped(Edit::tones, {.image = dim}, donor));
  EXPECT_NEAR(toned.brightness, wanted.brightness, 3);
  EXPECT_NEAR(toned.contrast, wanted.contrast, 3);
  EXPECT_NEAR(looks_of(swapped(Edit::colour, own, donor)).colour[2], wanted.colour[2], 10);
  EXPECT_NEAR(looks_of(swapped(Edit::border, own, donor)).border[0], wanted.border[0], 6);
  EXPECT_EQ(looks_of(hidden(Edit::colour, own, floor)).saturation, 0);
  EXPECT_LT(looks_of(stretched_square(hidden(Edit::detail, own, floor), 40)).noise, looks_of(own.image).noise / 4);
  const Image blanked = hidden(Edit::border, own, floor);
  EXPECT_EQ(looks_of(blanked).border[3], 0);
  EXPECT_EQ(cropped(blanked, 5, 5, 30, false).pixels, cropped(own.image, 5, 5, 30, false).pixels);
}

TEST(AuditWording, AShellReadsEachWordBack) {
  const ScratchFolder folder;
  EXPECT_EQ(shell_word("runs/a-1.csv"), "runs/a-1.csv");
  for (const char* text : {"", "a b", "it's", "$(echo x)`echo y`", "~", "*", "a\nb'\\", "\xff\x1b[1", "é;\"&!"}) {
    const std::string word = shell_word(text);
    EXPECT_EQ(word.find_first_of("\n\x1b\xff"), std::string::npos);
    write_file(folder / "say.sh", fmt::format("printf '%s|' {} >\"$1\"\n", word));
    const std::string command =
        fmt::format("bash {} {}", shell_word((folder / "say.sh").native()), shell_word((folder / "said").native()));
    ASSERT_EQ(std::system(command.c_str()), 0);  // NOLINT(bugprone-command-processor): a shell must be the judge
    EXPECT_EQ(read_file(folder / "said"), std::string(text) + '|');
  }
}

}  // namespace
}  // namespace infoflow::audit
