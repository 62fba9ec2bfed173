// From files to parts: the cache, what is left out, and other data for a stored run.
#include "ifm/data/files/image_set.h"

#include <fcntl.h>
#include <png.h>

#include <map>
#include <set>

#include "ifm/data/files/folders.h"
#include "tests/image_folders.h"

namespace infoflow {
namespace {

namespace fs = std::filesystem;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using Bytes = std::vector<std::uint8_t>;

constexpr Preprocessing kInput{.size = 8, .resize = 8};

std::array<std::size_t, 3> sizes_of(const ImageSet& set) {
  return {set.parts[0].size(), set.parts[1].size(), set.parts[2].size()};
}

Bytes pixels_of(const ImageSet& set, int record) {
  Bytes pixels(3 * set.schema.input.resize * set.schema.input.resize);
  set.read(record, pixels);
  return pixels;
}

// 8 by 8, with two values that alternate along each row.
template <class Sample>
void write_stripes(const Path& path, png_uint_32 format, std::vector<Sample> two_pixels, Sample mark) {
  std::vector<Sample> samples;
  for (int pair = 0; pair < 32; ++pair) samples.insert(samples.end(), two_pixels.begin(), two_pixels.end());
  samples.back() = mark;
  png_image png{.version = PNG_IMAGE_VERSION, .width = 8, .height = 8, .format = format};
  create_folder(path.parent_path());
  ASSERT_NE(png_image_write_to_file(&png, path.c_str(), 0, samples.data(), 0, nullptr), 0);
}

class ImageSets : public testing::Test {
 protected:
  ImageSets() { write_colour_classes(folder / "data", 20); }

  ImageSurvey survey(const Path& name, ImageSetRequest request = {}) {
    request.source = folder / name;
    request.cache = folder / "cache";
    request.say = [this](const std::string& text) { said.push_back(text); };
    return ImageSurvey(request);
  }
  ImageSet load(const Path& name = "data", const ImageSetRequest& request = {}) {
    return load_image_set(survey(name, request), kInput);
  }
  TrainedOn train(int rules = 2) {
    const ImageSet set = load("data", {.rules = rules});
    run_rules = rules;
    return {set.schema, set.fingerprint, fs::canonical(folder / "data"), set.seen()};
  }
  ImageSet load_for(const TrainedOn& run, const Path& name, Purpose purpose = Purpose::test) {
    return load_image_set(survey(name, {.purpose = purpose, .rules = run_rules}), {}, &run);
  }
  // With other names, and with other bytes for the same pixels.
  void copy_anew(const Path& from, const Path& to) const {
    for (const auto& entry : fs::recursive_directory_iterator(folder / from)) {
      if (entry.is_directory()) continue;
      const Path target =
          folder / to / entry.path().parent_path().filename() / ("x" + entry.path().filename().string());
      write_image(target, read_image(entry));
      append_to_file(target, "more");
    }
  }
  Path cache_file() const { return FolderContent(folder / "cache").files.at(0); }

  ScratchFolder folder;
  std::vector<std::string> said;
  int run_rules = 2;
};

TEST_F(ImageSets, TheSurveyAndTheSummarySayWhatIsThere) {
  const ImageSurvey found = survey("data");
  EXPECT_EQ(std::tuple(found.images(), found.classes(), found.median_side()), std::tuple(40, 2, 20));
  EXPECT_THAT(said, ElementsAre());
  EXPECT_THAT(load().summary, ElementsAre("Read data: 32 training, 4 validation and 4 test images, split at random",
                                          "Classes: green (20), red (20)"));
  write_image(folder / "data/blue/1.png", tinted_noise(2, 0));
  EXPECT_THAT(load().summary, Contains("No test image, and so in no test figure: blue"));
}

TEST_F(ImageSets, AreDecodedOnceAndAgainWhenTheyChange) {
  const std::string fingerprint = load().fingerprint;
  EXPECT_EQ(load().fingerprint, fingerprint);
  EXPECT_THAT(said, ElementsAre(HasSubstr("Decoding 40 images")));

  const Path changed = folder / "data/red/0.png";
  const std::string original = read_file(changed);
  const auto time = fs::last_write_time(changed);
  write_file(changed, encode_png(tinted_noise(0, 999)));
  fs::last_write_time(changed, time);
  EXPECT_THAT(fingerprint_difference(fingerprint, load().fingerprint), HasSubstr("an image has changed"));
  EXPECT_THAT(said.back(), HasSubstr("Decoding 1 image "));

  write_file(changed, original);
  fs::resize_file(cache_file(), fs::file_size(cache_file()) / 3);
  EXPECT_EQ(load().fingerprint, fingerprint);
  EXPECT_THAT(said.back(), HasSubstr("Decoding 40 images"));
}

TEST_F(ImageSets, NoDamageToTheCacheChangesAnything) {
  const ImageSet sound = load();
  const std::string whole = read_file(cache_file());
  std::mt19937 random(1);
  for (int round = 0; round < 30; ++round) {
    // Every other round hits the table at the end.
    const std::size_t at = whole.size() - 1 - random() % (round % 2 == 0 ? whole.size() : 1600);
    FileHandle(cache_file(), O_WRONLY).write_at(at, Bytes{static_cast<std::uint8_t>(whole[at] ^ 1)});
    const ImageSet set = load();
    EXPECT_EQ(std::pair(set.fingerprint, set.seen()), std::pair(sound.fingerprint, sound.seen()));
    for (int record = 0; record < 40; ++record) {
      ASSERT_EQ(pixels_of(set, record), read_square(set.path_of(record), kInput).pixels);
    }
    ASSERT_TRUE(read_file(cache_file()) == whole) << "it is mended";
  }
}

TEST_F(ImageSets, AFewBrokenFilesAreLeftOutAndManyAreRefused) {
  write_file(folder / "data/red/cut.png", read_file(folder / "data/red/0.png").substr(0, 99));
  write_file(folder / "data/red/caf\xe9.jpg", "");
  for (int time = 0; time < 2; ++time) {
    const ImageSet set = load();
    EXPECT_THAT(sizes_of(set), ElementsAre(32, 4, 4));
    EXPECT_EQ(set.summary.back(), "Left out 2 as unreadable: red/caf\\xe9.jpg, red/cut.png");
    EXPECT_EQ(set.left_out.at(1).reason, "as unreadable: it is cut short");
  }
  EXPECT_EQ(said.size(), 1);
  fs::create_symlink("absent.png", folder / "data/red/link.png");
  EXPECT_THAT([&] { load(); }, fails_with("link.png (No such file"));
}

TEST_F(ImageSets, WhatCannotTrainIsNamed) {
  write_colour_classes(folder / "given/train", 3);
  write_colour_classes(folder / "given/val", 1, 50);
  write_colour_classes(folder / "given/test", 1, 60);
  EXPECT_THAT([&] { load("given", {.given = {.split_seed = 1}}); },
              fails_with<UsageError>("--split-seed would have no"));
  write_image(folder / "given/test/blue/1.png", tinted_noise(2, 0));
  EXPECT_THAT([&] { load("given"); }, fails_with("the class 'blue'"));
  write_colour_classes(folder / "few", 2);
  EXPECT_THAT([&] { load("few"); }, fails_with("too few images"));
  for (int index = 0; index < 8; ++index)
    write_image(folder / fmt::format("blank/{}/{}.png", index % 2, index), {1, 1, {9, 9, 9}});
  EXPECT_THAT([&] { load("blank"); }, fails_with("blank or alike"));
}

TEST_F(ImageSets, TheFingerprintHasTheGroups) {
  const auto fingerprint = [&](int far) {
    std::string text = "path,label,split,place\n";
    for (int index = 0; index < 12; index += 2)
      text += fmt::format("red/{}.png,{},{},{}\n", index, index % 4, index / 4, index == far);
    write_file(folder / "data/metadata.csv", text);
    return load().fingerprint;
  };
  const std::string before = fingerprint(8);
  EXPECT_THAT(fingerprint_difference(before, fingerprint(10)), HasSubstr("the groups"));
}

TEST_F(ImageSets, CopiesStayInOnePart) {
  copy_anew("data", "data-too");
  fs::copy(folder / "data-too", folder / "data", fs::copy_options::recursive);
  const ImageSet set = load();
  EXPECT_THAT(sizes_of(set), ElementsAre(64, 8, 8));
  std::map<std::uint64_t, std::set<int>> parts;
  for (int part = 0; part < 3; ++part) {
    for (const StoredExample& example : set.parts[part]) parts[example.identity.pixels].insert(part);
  }
  EXPECT_TRUE(std::ranges::all_of(parts, [](const auto& each) { return each.second.size() == 1; }));
}

TEST_F(ImageSets, GivenTestImagesThatRepeatTrainingOnesAreCountedAndLeftOut) {
  copy_anew("data", "given/train");
  fs::copy(folder / "data", folder / "given/test", fs::copy_options::recursive);
  EXPECT_THAT([&] { load("given"); }, fails_with("each test image"));
  write_colour_classes(folder / "new", 3, 100);
  copy_anew("new", "given/test");
  for (const int rules : {1, 2}) {
    const ImageSet set = load("given", {.rules = rules});
    const int repeats = rules == 1 ? 36 : 40;  // the first rules still score a copy of a validation image
    EXPECT_THAT(sizes_of(set), ElementsAre(36, 4, 46 - repeats));
    EXPECT_EQ(set.seen_left_out, repeats);
    EXPECT_THAT(set.summary.back(), HasSubstr(fmt::format("Left out {} from testing", repeats)));
  }
}

TEST_F(ImageSets, ARunIsTestedOnlyOnWhatItHasNotSeen) {
  copy_anew("data", "renamed");
  fs::copy(folder / "data", folder / "moved", fs::copy_options::recursive);
  const auto tested = [](const ImageSet& set) {
    std::set<std::uint64_t> pictures;
    for (const StoredExample& example : set.part(Part::test)) pictures.insert(example.identity.pixels);
    return pictures;
  };
  for (const int rules : {1, 2}) {
    const TrainedOn run = train(rules);
    const ImageSet own = load_for(run, "moved");
    const ImageSet renamed = load_for(run, "renamed");
    EXPECT_EQ(std::tuple(own.is_own, renamed.is_own, renamed.seen_left_out), std::tuple(true, false, 36));
    EXPECT_EQ(tested(renamed), tested(own));
  }
  TrainedOn old = train(1);
  write_colour_classes(folder / "parts/train_set", 10, 100);
  write_colour_classes(folder / "parts/test_set", 10, 200);
  EXPECT_THAT(sizes_of(load_for(old, "parts")), ElementsAre(20, 0, 20)) << "other data is read by the new rules";
  old.seen.clear();
  old.unrecorded = 40;
  write_image(folder / "data/red/new.png", tinted_noise(0, 999));
  EXPECT_THAT([&] { load_for(old, "data"); }, fails_with("which of them it held out"));
}

TEST_F(ImageSets, OtherDataTakesTheRunsClassesAndMayBeTiny) {
  const TrainedOn run = train();
  write_image(folder / "other/red/1.png", tinted_noise(0, 999));
  const ImageSet tested = load_for(run, "other");
  EXPECT_THAT(sizes_of(tested), ElementsAre(0, 0, 1));
  EXPECT_EQ(std::pair(tested.parts[2].at(0).label, tested.schema.input.resize), std::pair(1, 8));
  EXPECT_THAT(sizes_of(load_for(run, "other", Purpose::repair)), ElementsAre(1, 0, 0));
  fs::rename(folder / "other/red", folder / "other/pink");
  EXPECT_THAT([&] { load_for(run, "other"); }, fails_with("the class 'pink', which the run was not"));
}

TEST_F(ImageSets, TheLevelsKeepANarrowOrAWhiteImageVisible) {
  for (int index = 0; index < 10; ++index) {
    const std::string name = fmt::format("{}/{}.png", index % 2, index);
    write_stripes<std::uint16_t>(folder / "narrow" / name, PNG_FORMAT_LINEAR_Y, {2000, 2060}, 2000 + 5 * index);
    write_stripes<std::uint16_t>(folder / "wide" / name, PNG_FORMAT_LINEAR_Y, {257, 51400}, 1000 * index);
    write_stripes<std::uint8_t>(folder / "white" / name, PNG_FORMAT_GA, {255, 0, 255, 255}, 20 * index);
    write_stripes<std::uint8_t>(folder / "black" / name, PNG_FORMAT_GA, {0, 0, 0, 255}, 20 * index);
  }
  for (const auto& [name, first, second] :
       {std::tuple("narrow", 0, 255), {"wide", 1, 200}, {"white", 0, 255}, {"black", 255, 0}}) {
    const ImageSet set = load(name);
    const Bytes pixels = pixels_of(set, 0);
    EXPECT_EQ((std::array<int, 2>{pixels[0], pixels[3]}), (std::array{first, second})) << name;
    EXPECT_EQ(read_square(set.path_of(0), set.schema.input).pixels, pixels) << "prediction sees the same";
  }
}

}  // namespace
}  // namespace infoflow
