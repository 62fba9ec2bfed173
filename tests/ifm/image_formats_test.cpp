// Files that Pillow wrote, against what Pillow makes of them.
#include "tests/image_folders.h"

namespace infoflow {
namespace {

using testing::ElementsAre;

Path fixture(const std::string& name) { return Path(INFOFLOW_FIXTURES) / "formats" / name; }

// The largest difference between a pixel's channels and those of `colour`.
int distance(const Image& image, int y, int x, const std::array<int, 3>& colour) {
  int most = 0;
  for (int channel = 0; channel < 3; ++channel) {
    most = std::max(most, std::abs(image.pixels.at(3 * (y * image.width + x) + channel) - colour[channel]));
  }
  return most;
}

constexpr std::array kRed{200, 40, 20};
constexpr std::array kBlue{30, 60, 200};

TEST(Formats, EachGivesTheSamePicture) {
  for (const std::string suffix : {"webp", "tif", "bmp", "gif", "heic", "avif"}) {
    const Image image = read_image(fixture("flag." + suffix));
    ASSERT_EQ(std::pair(image.height, image.width), std::pair(16, 32)) << suffix;
    const int allowed = suffix == "heic" || suffix == "avif" ? 4 : 0;
    EXPECT_LE(std::max(distance(image, 8, 2, kRed), distance(image, 8, 29, kBlue)), allowed) << suffix;
  }
}

TEST(Formats, ACutFileIsAnErrorThatNamesTheFormat) {
  for (const auto& [suffix, name] :
       {std::pair("webp", "WebP"), {"tif", "TIFF"}, {"bmp", "BMP"}, {"gif", "GIF"}, {"heic", "HEIC"}}) {
    const std::string bytes = read_file(fixture(std::string("flag.") + suffix));
    EXPECT_THAT([&] { decode_image(bytes.substr(0, bytes.size() * 2 / 3)); },
                fails_with(std::string("damaged ") + name));
  }
  EXPECT_THAT([] { decode_image("%PDF-1.4"); }, fails_with("it is no JPEG, PNG, WebP"));
}

TEST(Formats, AreTurnedWhereverTheOrientationStands) {
  const std::string jpeg = read_file(fixture("turned.jpg"));
  std::vector<std::string> files{jpeg.substr(0, 2) + std::string("\xff\xfe\0\4hi", 6) + jpeg.substr(2)};
  for (const char* name : {"turned.jpg", "turned.png", "turned.webp", "turned.tif", "turned-by-xmp.jpg"}) {
    files.push_back(read_file(fixture(name)));
  }
  for (const std::string& bytes : files) {
    const Image image = decode_image(bytes);
    ASSERT_EQ(std::pair(image.height, image.width), std::pair(32, 16)) << bytes.substr(0, 4);
    EXPECT_LE(std::max(distance(image, 2, 8, kRed), distance(image, 29, 8, kBlue)), 4);
  }
}

TEST(Formats, DeepSamplesAndAlphaFollowTheOptions) {
  for (const char* name : {"deep.tif", "float.tif"}) {
    EXPECT_THAT(read_image(fixture(name), {.deep_black = 1000, .deep_white = 1255}).pixels,
                ElementsAre(0, 0, 0, 100, 100, 100, 255, 255, 255));
  }
  EXPECT_THAT(read_image(fixture("clear.webp"), {.background = 255}).pixels, ElementsAre(204, 224, 244));
  EXPECT_THAT(read_image(fixture("clear.webp"), {.background = 0}).pixels, ElementsAre(0, 20, 40));
}

TEST(Squares, AreWhatThePillowRecipesGive) {
  const auto differences = [](Preprocessing::Fit fit, const char* expected) {
    const Image ours = read_square(fixture("large.jpg"), {.resize = 24, .fit = fit});
    const Image pillows = read_image(fixture(expected));
    EXPECT_EQ(ours.pixels.size(), pillows.pixels.size());
    std::vector<int> steps;
    std::ranges::transform(ours.pixels, pillows.pixels, std::back_inserter(steps),
                           [](int a, int b) { return std::abs(a - b); });
    return steps;
  };
  EXPECT_EQ(std::ranges::max(differences(Preprocessing::Fit::stretch, "large-stretch.png")), 0);
  EXPECT_LE(std::ranges::max(differences(Preprocessing::Fit::centre, "large-centre.png")), 1);
}

TEST(Squares, ATurnedImageIsRoundedAsPillowRoundsIt) {
  for (const std::string name : {"noise-3", "noise-5", "noise-6"}) {
    EXPECT_TRUE(read_square(fixture(name + ".png"), {.resize = 24}).pixels ==
                read_image(fixture(name + "-stretch.png")).pixels)
        << name;
  }
}

TEST(Squares, StretchingKeepsEachCornerAtAnySize) {
  std::mt19937 random(1);
  for (int round = 0; round < 50; ++round) {
    Image image{.height = 1 + static_cast<int>(random() % 40), .width = 4 + 2 * static_cast<int>(random() % 40)};
    for (int pixel = 0; pixel < image.height * image.width; ++pixel) {
      const auto& colour = pixel % image.width < image.width / 2 ? kRed : kBlue;
      image.pixels.insert(image.pixels.end(), colour.begin(), colour.end());
    }
    const int side = 4 + static_cast<int>(random() % 40);
    const Image square = stretched_square(image, side);
    EXPECT_EQ(distance(square, 0, 0, kRed) + distance(square, side - 1, side - 1, kBlue), 0) << round;
  }
}

}  // namespace
}  // namespace infoflow
