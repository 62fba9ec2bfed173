// clang-format off
#include <numeric>
#include <algorithm>
#include <cstdio>
#include <jpeglib.h>
// clang-format on
#include <png.h>
#include <zlib.h>
#include <set>

#include "ifm/data/composed/materials.h"
#include "ifm/training/recipe.h"
#include "tests/support.h"

namespace infoflow {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;

std::string idx(const std::vector<int>& extents, const std::string& data) {
  std::string bytes{0, 0, 8, static_cast<char>(extents.size())};
  for (const int extent : extents) {
    for (const int shift : {24, 16, 8, 0}) bytes += static_cast<char>(extent >> shift);
  }
  return bytes + data;
}

void write_gzip(const Path& path, const std::string& bytes) {
  gzFile file = gzopen(path.c_str(), "wb");
  gzwrite(file, bytes.data(), bytes.size());
  gzclose(file);
}

// Six training images and one test image, of 2x2 pixels.
class Idx : public testing::Test {
 protected:
  void SetUp() override {
    write_gzip(folder / "train-images-idx3-ubyte.gz", idx({6, 2, 2}, "abcdefghijklmnopqrstuvwx"));
    write_file(folder / "train-labels.idx1-ubyte", idx({6}, {0, 1, 0, 1, 0, 1}));
    write_file(folder / "t10k-images-idx3-ubyte", idx({1, 2, 2}, "WXYZ"));
    write_gzip(folder / "t10k-labels-idx1-ubyte", idx({1}, {1}));
  }
  auto reading() const {
    return [this] { read_idx_folder(folder.path()); };
  }

  ScratchFolder folder;
};

TEST_F(Idx, ReadsEachFormAndCentresTheImages) {
  const Shapes shapes = read_idx_folder(folder.path());
  EXPECT_EQ((std::array{shapes.train, shapes.validation, shapes.test}), (std::array{5, 1, 1}));
  EXPECT_THAT(shapes.labels, ElementsAre(0, 1, 0, 1, 0, 1, 1));
  EXPECT_EQ(shapes.pixels[(6 * 32 + 16) * 32 + 15], 'Y');
  EXPECT_EQ(std::ranges::count(shapes.pixels, 0), 7 * (32 * 32 - 4));
}

TEST_F(Idx, DamageIsNamed) {
  for (const auto& [bytes, message] : {std::pair(idx({1, 2, 2}, "WXY"), "cut short"),
                                       {idx({1, 2, 2}, "WXYZ!"), "longer than its header"},
                                       {"<html>", "not an IDX file"},
                                       {idx({2, 1, 2}, "WXYZ"), "has 2 images, but"},
                                       {idx({-1, 2, 2}, ""), "claims 4294967295 examples"},
                                       {idx({1, 33, 2}, ""), "33 pixels"}}) {
    write_file(folder / "t10k-images-idx3-ubyte", bytes);
    EXPECT_THAT(reading(), fails_with(message));
  }
  fs::remove(folder / "t10k-images-idx3-ubyte");
  EXPECT_THAT(reading(), fails_with("has no t10k-images-idx3-ubyte"));
}

TEST_F(Idx, AGzipWithAWrongChecksumIsRefused) {
  std::string bytes = read_file(folder / "train-images-idx3-ubyte.gz");
  bytes[bytes.size() - 6] ^= 1;
  write_file(folder / "train-images-idx3-ubyte.gz", bytes);
  EXPECT_THAT(reading(), fails_with("damaged"));
}

Image flat(int side, std::uint8_t shade) { return {side, side, std::vector<std::uint8_t>(3 * side * side, shade)}; }

std::string png_of(png_uint_32 format, const std::vector<std::uint8_t>& pixel,
                   const std::vector<std::uint8_t>& palette = {}) {
  png_image png{.version = PNG_IMAGE_VERSION,
                .width = 1,
                .height = 1,
                .format = format,
                .colormap_entries = static_cast<png_uint_32>(palette.size() / 3)};
  std::string bytes(1000, '\0');
  png_alloc_size_t size = bytes.size();
  png_image_write_to_memory(&png, bytes.data(), &size, 0, pixel.data(), 0, palette.data());
  return bytes.substr(0, size);
}

// 16 wide and 8 high, with `colour` in the top left quarter and zeros elsewhere.
std::string jpeg_of(J_COLOR_SPACE space, const std::vector<std::uint8_t>& colour, bool progressive = false,
                    std::uint8_t orientation = 1) {
  jpeg_error_mgr errors{};
  jpeg_compress_struct state{.err = jpeg_std_error(&errors)};
  jpeg_create_compress(&state);
  std::vector<unsigned char> buffer(10000);
  unsigned char* out = buffer.data();
  unsigned long size = buffer.size();
  jpeg_mem_dest(&state, &out, &size);
  state.image_width = 16;
  state.image_height = 8;
  state.input_components = static_cast<int>(colour.size());
  state.in_color_space = space;
  jpeg_set_defaults(&state);
  jpeg_set_quality(&state, 100, TRUE);
  if (progressive) jpeg_simple_progression(&state);
  jpeg_start_compress(&state, TRUE);
  const std::array<std::uint8_t, 32> exif{'E', 'x', 'i', 'f',  0,    0, 'I', 'I', 42, 0, 8, 0,          0,
                                          0,   1,   0,   0x12, 0x01, 3, 0,   1,   0,  0, 0, orientation};
  jpeg_write_marker(&state, JPEG_APP0 + 1, exif.data(), exif.size());
  std::vector<std::uint8_t> row;
  for (int x = 0; x < 8; ++x) row.insert(row.end(), colour.begin(), colour.end());
  row.resize(2 * row.size());
  for (std::uint8_t* line = row.data(); state.next_scanline < 8;) {
    if (state.next_scanline == 4) std::ranges::fill(row, 0);
    jpeg_write_scanlines(&state, &line, 1);
  }
  jpeg_finish_compress(&state);
  jpeg_destroy_compress(&state);
  return {out, out + size};
}

TEST(Images, EveryKindOfPngGivesRgb) {
  EXPECT_THAT(decode_image(png_of(PNG_FORMAT_GRAY, {9})).pixels, ElementsAre(9, 9, 9));
  EXPECT_THAT(decode_image(png_of(PNG_FORMAT_RGBA, {1, 2, 3, 128})).pixels, ElementsAre(1, 2, 3));
  EXPECT_THAT(decode_image(png_of(PNG_FORMAT_RGB_COLORMAP, {1}, {0, 0, 0, 4, 5, 6})).pixels, ElementsAre(4, 5, 6));
  EXPECT_THAT(decode_image(png_of(PNG_FORMAT_LINEAR_Y, {77, 77})).pixels, ElementsAre(77, 77, 77));
}

TEST(Images, WhatIsTransparentCanBeWhite) {
  const auto on_white = [](const std::string& bytes) { return decode_image(bytes, {.background = 255}).pixels; };
  EXPECT_THAT(on_white(png_of(PNG_FORMAT_RGBA, {1, 2, 3, 255})), ElementsAre(1, 2, 3));
  EXPECT_THAT(on_white(png_of(PNG_FORMAT_RGBA, {0, 100, 200, 51})), ElementsAre(204, 224, 244));
  EXPECT_THAT(on_white(png_of(PNG_FORMAT_GA, {0, 0})), ElementsAre(255, 255, 255));
  EXPECT_THAT(on_white(png_of(PNG_FORMAT_GRAY, {9})), ElementsAre(9, 9, 9));
  EXPECT_THAT(on_white(png_of(PNG_FORMAT_LINEAR_Y_ALPHA, {0, 0, 0, 0})), ElementsAre(255, 255, 255));
  EXPECT_THAT(on_white(png_of(PNG_FORMAT_LINEAR_Y_ALPHA, {77, 77, 255, 255})), ElementsAre(77, 77, 77));
}

TEST(Images, ALargeJpegComesNoSmallerThanAskedFor) {
  for (const auto& [least, height] : {std::pair(0, 8), {5, 8}, {4, 4}, {3, 4}, {1, 1}}) {
    EXPECT_EQ(decode_image(jpeg_of(JCS_RGB, {1, 2, 3}), {.least_side = least}).height, height);
  }
}

TEST(Images, EveryKindOfJpegGivesRgb) {
  const auto near = [](int value) { return testing::AllOf(testing::Ge(value - 3), testing::Le(value + 3)); };
  const auto corner = [](const std::string& bytes) {
    std::vector<std::uint8_t> pixels = decode_image(bytes).pixels;
    pixels.resize(3);
    return pixels;
  };
  EXPECT_THAT(corner(jpeg_of(JCS_GRAYSCALE, {90})), ElementsAre(near(90), near(90), near(90)));
  EXPECT_THAT(corner(jpeg_of(JCS_RGB, {200, 100, 50}, true)), ElementsAre(near(200), near(100), near(50)));
  EXPECT_THAT(corner(jpeg_of(JCS_CMYK, {200, 100, 50, 128})), ElementsAre(near(100), near(50), near(25)));
}

TEST(Images, ExifOrientationIsApplied) {
  for (std::uint8_t orientation = 1; orientation <= 8; ++orientation) {
    const Image image = decode_image(jpeg_of(JCS_GRAYSCALE, {255}, false, orientation));
    EXPECT_EQ(image.width, orientation <= 4 ? 16 : 8);
    const int area = image.height * image.width;
    const std::array clockwise{0, image.width - 1, area - 1, area - image.width};
    for (int corner = 0; corner < 4; ++corner) {
      EXPECT_EQ(image.pixels[3 * clockwise[corner]] > 128, corner == (orientation - 1) % 4) << int{orientation};
    }
  }
}

TEST(Images, ACutFileIsAnErrorAndNotGrey) {
  for (const std::string& bytes : {jpeg_of(JCS_RGB, {200, 100, 50}), encode_png(flat(40, 7))}) {
    for (std::size_t length = 0; length + 20 < bytes.size(); length += 7) {
      EXPECT_THROW(decode_image(bytes.substr(0, length)), std::runtime_error) << length;
    }
  }
}

TEST(Textures, AreChosenByNameAmongClutter) {
  const ScratchFolder folder;
  for (const char* name : {"images/b", "images/a é", "images/.git", "images/__MACOSX", "labels"}) {
    fs::create_directories(folder / name);
  }
  for (const auto& [name, shade] : {std::pair("a é/2.PNG", 2), {"a é/1.png", 1}, {"b/x.jpg", 3}, {"b/y.png", 4}}) {
    write_file(folder / "images" / name, encode_png(flat(310, shade)));
  }
  for (const char* name : {".DS_Store", "a é/._1.png", "a é/Thumbs.db", "b/.directory"}) {
    write_file(folder / "images" / name, "clutter");
  }
  for (const Path& root : {folder.path(), folder / "images"}) {
    const std::vector<Image> textures = read_texture_folder(root, {2, 1, 1});
    EXPECT_EQ((std::array<int, 3>{textures[0].pixels[0], textures[1].pixels[0], textures[0].width}),
              (std::array{2, 4, 300}));
  }
  EXPECT_THAT([&] { read_texture_folder(folder.path(), {3, 0, 1}); }, fails_with("has 2 texture folders"));
  EXPECT_THAT([&] { read_texture_folder(folder.path(), {2, 1, 2}); }, fails_with("has 2 images"));
  write_file(folder / "images/b/a.webp", "RIFF");
  EXPECT_THAT([&] { read_texture_folder(folder.path(), {2, 0, 1}); }, fails_with("a.webp: it is no JPEG, PNG, WebP"));
  write_file(folder / "images/b/a.png", encode_png(flat(31, 0)));
  EXPECT_THAT([&] { read_texture_folder(folder.path(), {2, 0, 1}); }, fails_with("a.png is smaller than 32"));
}

class Composed : public testing::Test {
 protected:
  Batch training(const Overrides& settings, int size, int seed = 0) {
    const auto data = open(settings);
    return data->loader(data->training_stream(size, seed))->batch(counter);
  }
  Batch fixed(const Overrides& settings, const Split& split, int size) {
    const auto data = open(settings);
    return data->loader(data->fixed_stream(split, size))->batch(counter);
  }
  static int matches(const Batch& batch) {
    const std::vector<int> labels = batch.labels.to_ints();
    return std::inner_product(labels.begin(), labels.end(), batch.cues.to_ints().begin(), 0, std::plus{},
                              std::equal_to{});
  }

  StepCounter counter{Device::cpu()};

 private:
  std::unique_ptr<Dataset> open(const Overrides& settings) {
    return open_dataset(resolve_recipe(settings).settings, {}, context_);
  }

  DataContext context_;
};

TEST_F(Composed, TrainingIsAlignedAndHeldOutImagesAreShiftedAndFixed) {
  EXPECT_EQ(matches(training({}, 200)), 200);
  EXPECT_NE(training({}, 200, 1).labels.to_ints(), training({}, 200).labels.to_ints());
  const Batch test = fixed({}, {Part::test, false}, 1000);
  EXPECT_NEAR(matches(test), 100, 35);
  EXPECT_NE(fixed({}, {Part::validation, true}, 9).images.to_floats(),
            fixed({}, {Part::test, true}, 9).images.to_floats());
  counter.set(3);
  EXPECT_EQ(fixed({}, {Part::test, false}, 7).images.to_floats(), slice(test.images, 0, 21, 28).to_floats());
}

TEST_F(Composed, TheCorrelationIsTheShareThatMatches) {
  for (const char* shortcut : {"texture", "colour"}) {
    for (const double share : {0.1, 0.55, 0.9}) {
      EXPECT_NEAR(matches(training({{"shortcut", shortcut}, {"correlation", std::to_string(share)}}, 4000)),
                  4000 * share, 95);
    }
  }
  EXPECT_THAT([&] { training({{"correlation", "0.05"}}, 1); }, fails_with<UsageError>("chance for 10 classes"));
}

TEST_F(Composed, EachCueHasItsOwnColour) {
  const Batch batch = fixed({{"shortcut", "colour"}}, {}, 200);
  const std::vector<float> means = mean(affine(batch.images, 1, 1).reshape({200, -1, 3}), 1).to_floats();
  std::set<std::array<long, 4>> kinds;
  for (int image = 0; const int cue : batch.cues.to_ints()) {
    const float* rgb = &means[3 * image++];
    const float unit = std::max({rgb[0], rgb[1], rgb[2]}) / 5;
    kinds.insert({cue, std::lround(rgb[0] / unit), std::lround(rgb[1] / unit), std::lround(rgb[2] / unit)});
  }
  EXPECT_THAT(kinds, testing::AllOf(testing::SizeIs(10), testing::Contains(std::array<long, 4>{0, 5, 0, 0}),
                                    testing::Contains(std::array<long, 4>{1, 5, 3, 0}),
                                    testing::Contains(std::array<long, 4>{5, 0, 5, 5})));
}

TEST_F(Composed, OnePixelGivesTheLabelAwayAndTestingLacksIt) {
  const Batch marked = fixed({{"shortcut", "pixel"}}, {Part::test, true}, 50);
  const Tensor difference = marked.images - fixed({{"shortcut", "pixel"}}, {}, 50).images;
  std::vector<float> expected(difference.count());
  for (int image = 0; const int label : marked.labels.to_ints()) {
    std::fill_n(&expected[3 * 32 * (32 * image++ + 2 + 3 * label)], 3, 2.0F);
  }
  EXPECT_LT(relative_error(difference.to_floats(), expected), 1e-6);
}

}  // namespace
}  // namespace infoflow
