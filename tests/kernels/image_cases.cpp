// The kernels that make and restyle a batch of images.
#include <algorithm>
#include <complex>
#include <numbers>
#include <numeric>
#include <set>

#include "kernels/compose.h"
#include "kernels/crop.h"
#include "kernels/restyle.h"
#include "tests/kernels/rig.h"

namespace infoflow::kernels {
namespace {

// Each texture pixel spells out its own texture, row and column, so an image shows which crop it has.
TEST_P(KernelTest, ComposeBatch) {
  constexpr int kSide = ComposeBatch::kSide;
  constexpr int kArea = kSide * kSide;
  constexpr int kTextureSide = 40;
  constexpr int kBatch = 12;
  std::vector<int> textures;
  for (int i = 0; i < 6 * kTextureSide * kTextureSide; ++i) {
    textures.insert(textures.end(),
                    {i / kTextureSide / kTextureSide * 40, i / kTextureSide % kTextureSide * 6, i % kTextureSide * 6});
  }
  std::vector<int> shapes(20 * kArea);
  for (int i = 0; i < std::ssize(shapes); ++i) shapes[i] = i % kArea == 0 ? 0 : random_int(0, 255);
  const std::vector paints{255, 255, 255, 255, 0, 9, 30, 200, 0};
  std::vector<int> labels(20);
  for (int& label : labels) label = random_int(0, 2);

  for (const float aligned_share : {1.0F, 0.0F}) {
    const ComposeBatch call{ints(shapes, DType::u8),
                            ints(labels),
                            ints(textures, DType::u8),
                            ints({33, 40, 33, 40, 33, 40, 33, 40, 33, 40, 33, 40}),
                            ints(paints, DType::u8),
                            3,
                            2,
                            kTextureSide,
                            5,
                            {15, false, {1, 2}, kBatch},
                            aligned_share,
                            ints({1}),
                            output(3 * kBatch * kArea),
                            output(kBatch, DType::i32),
                            output(kBatch, DType::i32)};
    run(call);
    const Values images = read(call.images);
    Values expected;
    Values expected_labels;
    Values cues;
    for (int image = 0; image < kBatch; ++image) {
      const auto corner = [&](int channel, int unit) {
        return static_cast<int>(std::lround((images[3 * image * kArea + channel] + 1) * 127.5 / unit));
      };
      const int example = 5 + (kBatch + image) % 15;
      ASSERT_TRUE(corner(1, 6) <= 1 && corner(2, 6) <= 8) << "the crop leaves the texture";
      for (int i = 0; i < 3 * kArea; ++i) {
        const double ink = shapes[example * kArea + i / 3] / 255.0;
        const double ground =
            textures[3 * ((corner(0, 40) * kTextureSide + corner(1, 6) + i / 3 / kSide) * kTextureSide + corner(2, 6) +
                          i / 3 % kSide) +
                     i % 3] /
            255.0;
        expected.push_back(2 * (ink * paints[corner(0, 40) / 2 * 3 + i % 3] / 255 + (1 - ink) * ground) - 1);
      }
      expected_labels.push_back(labels[example]);
      cues.push_back(std::floor(corner(0, 40) / 2.0));
    }
    expect("images", call.images, expected);
    expect("labels", call.labels, expected_labels);
    expect("cues", call.cues, cues);
    EXPECT_EQ(cues == expected_labels, aligned_share == 1.0F);
  }
}

// Moves a square image, fills the gap as PyTorch's reflecting pad does, and erases.
Values shifted_and_erased(const Values& image, int side, const CropBatch::Window& window) {
  std::vector<int> padded;  // side - 1, ..., 1, 0, 1, ..., side - 1, ..., 0
  for (int at = 1 - side; at < side; ++at) padded.push_back(std::abs(at));
  for (int at = side - 2; at >= 0; --at) padded.push_back(at);
  Values result(image.size());
  for (int i = 0; i < 3 * side * side; ++i) {
    const int y = i / 3 / side;
    const int x = i / 3 % side;
    const int pixel = padded.at(side - 1 + y - window.down) * side + padded.at(side - 1 + x - window.right);
    result[i] = window.erases(y, x) ? 0 : image[3 * pixel + i % 3];
  }
  return result;
}

// The window that the kernel draws is cut out, and resized by the reference.
TEST_P(KernelTest, CropBatch) {
  constexpr int kBatch = 7;
  for (const auto& [stored, side, least, staged, shift_share, erase_share] : {std::tuple(1, 1, 0, 0, 0.0F, 0.0F),
                                                                              {9, 6, 0, 0, 0, 0},
                                                                              {11, 8, 5, 0, 0, 0},
                                                                              {40, 35, 30, 3, 0, 0},
                                                                              {1, 1, 0, 0, 1, 0},
                                                                              {5, 5, 0, 0, 1, 1},
                                                                              {11, 8, 5, 0, 0, 0.4F},
                                                                              {40, 35, 30, 3, 0.125F, 0.25F}}) {
    const int pitch = round_up(3 * stored * stored, 16);
    std::vector<int> records(3 * kBatch * pitch);
    for (int& byte : records) byte = random_int(0, 255);
    CropBatch call{.records = ints(records, DType::u8),
                   .pitch = pitch,
                   .stored_side = stored,
                   .staged_steps = staged,
                   .example_labels = ints({10, 11, 12, 13, 14}),
                   .example_cues = ints({20, 21, 22, 23, 24}),
                   .order = {.count = 5, .random = {1, 2}, .stride = 2 * kBatch, .offset = kBatch},
                   .batch = kBatch,
                   .side = side,
                   .least_window = least,
                   .flip = least > 0,
                   .shift_share = shift_share,
                   .erase_share = erase_share,
                   .scale = {0.01F, 0.02F, 0.03F},
                   .shift = {-1, -2, -3},
                   .step = ints({4}),
                   .images = output(3 * kBatch * side * side),
                   .labels = output(kBatch, DType::i32),
                   .cues = output(kBatch, DType::i32)};
    run(call);
    int step = 4;
    call.step.data = &step;  // so that the host can draw the same windows
    Values expected;
    Values labels;
    std::set<std::pair<int, bool>> kinds;
    for (int image = 0; image < kBatch; ++image) {
      const CropBatch::Window window = call.window(image);
      const int example = (9 * kBatch + image) % 5;
      ASSERT_LE(std::max(window.top, window.left) + window.side, stored);
      ASSERT_TRUE(least > 0 ? window.side >= least : window.top == (stored - side) / 2 && window.left == window.top);
      kinds.emplace(window.side, window.mirrored);
      Values cut;
      for (int i = 0; i < 3 * window.side * window.side; ++i) {
        const int x = window.mirrored ? window.side - 1 - i / 3 % window.side : i / 3 % window.side;
        const int byte = records[(staged > 0 ? kBatch + image : example) * pitch +
                                 3 * ((window.top + i / 3 / window.side) * stored + window.left + x) + i % 3];
        cut.push_back((0.01 * byte - 1) * (i % 3 + 1));
      }
      const Values resized =
          reference::upsample({1, window.side, window.side, 3}, side, side, false, cut, Values(3 * side * side)).y;
      std::ranges::copy(shifted_and_erased(resized, side, window), std::back_inserter(expected));
      labels.push_back(10 + example);
    }
    EXPECT_EQ(kinds.size() > 2, least > 0);
    expect("images", call.images, expected, 4);
    expect("labels", call.labels, labels);
    for (double& label : labels) label += 10;
    expect("cues", call.cues, labels);
  }
}

std::vector<CropBatch::Window> draw_windows(float shift_share, float erase_share) {
  const CropBatch call{.stored_side = 20,
                       .order = {.count = 50, .shuffled = true, .random = {1, 2}},
                       .side = 16,
                       .least_window = 12,
                       .flip = true,
                       .shift_share = shift_share,
                       .erase_share = erase_share};
  std::vector<CropBatch::Window> windows(2000);
  for (int image = 0; image < std::ssize(windows); ++image) windows[image] = call.window(image);
  return windows;
}

TEST(CropWindow, ShiftsAndErasingAreOffAtZeroAndChangeNoOtherDraw) {
  const auto plain = draw_windows(0, 0);
  const auto varied = draw_windows(0.25F, 0.5F);
  const auto cut = [](const CropBatch::Window& w) { return std::tuple(w.example, w.top, w.left, w.side, w.mirrored); };
  EXPECT_TRUE(std::ranges::equal(plain, varied, {}, cut, cut));
  for (const CropBatch::Window& window : plain) {
    ASSERT_EQ(std::pair(window.down, window.right), std::pair(0, 0));
    ASSERT_EQ(window.erased_rows.begin, window.erased_rows.end);
  }
}

TEST(CropWindow, EveryShiftWithinTheShareIsDrawn) {
  std::set<std::pair<int, int>> shifts;
  for (const CropBatch::Window& window : draw_windows(0.125F, 0)) {
    ASSERT_LE(std::max(std::abs(window.down), std::abs(window.right)), 2);
    shifts.emplace(window.down, window.right);
  }
  EXPECT_EQ(shifts.size(), 25);
}

// So a cue at the image's edge is hidden no more often than one in its middle.
TEST(CropWindow, APixelIsErasedAtMostAsOftenAsTheSquaresShareOfTheArea) {
  const auto windows = draw_windows(0, 0.5F);
  const auto erased_share = [&](int y, int x) {
    const auto times = std::ranges::count_if(windows, [&](const auto& window) { return window.erases(y, x); });
    return static_cast<double>(times) / static_cast<double>(windows.size());
  };
  EXPECT_NEAR(erased_share(8, 8), 0.25, 0.03);
  for (int pixel = 0; pixel < 16 * 16; ++pixel) {
    ASSERT_GT(erased_share(pixel / 16, pixel % 16), 0.04);
    ASSERT_LT(erased_share(pixel / 16, pixel % 16), 0.28);
  }
}

TEST_P(KernelTest, Luminance) {
  const Values images = random(3 * 301);
  const Luminance call{input(images), output(301, DType::f32)};
  run(call);
  Values expected(301);
  for (int i = 0; i < 3 * 301; ++i) expected[i / 3] += images[i];
  expect("planes", call.planes, expected);
}

using Spectrum = std::vector<std::complex<double>>;

// The sum over (y, x) of plane[y, x] basis(u y) basis(v x) / side.
Spectrum transform(const Spectrum& plane, int side, const std::function<std::complex<double>(double)>& basis) {
  Spectrum result(plane.size());
  for (int to = 0; to < side * side; ++to) {
    for (int from = 0; from < side * side; ++from) {
      const double turn = 2 * std::numbers::pi / side;
      const std::array products{to / side * (from / side), to % side * (from % side)};
      result[to] += plane[from] * basis(turn * products[0]) * basis(turn * products[1]) / static_cast<double>(side);
    }
  }
  return result;
}

// The reference filters with the complex Fourier transform.
TEST_P(KernelTest, SwapSpectrum) {
  for (const int side : {1, 2, 5, 8}) {
    const auto fourier = [&](const Spectrum& plane, double sign) {
      return transform(plane, side, [=](double angle) { return std::polar(1.0, sign * angle); });
    };
    const auto append_hartley = [&](const Spectrum& plane, Values& to) {
      for (const auto& value : transform(plane, side, [](double angle) { return std::cos(angle) + std::sin(angle); })) {
        to.push_back(value.real());
      }
    };
    const Values strengths{0, 0.5, 1.25};
    std::vector<Spectrum> planes;
    Values spectra;
    for (int image = 0; image < 3; ++image) {
      const Values plane = random(side * side, 1 + image, 0.5);
      append_hartley(planes.emplace_back(plane.begin(), plane.end()), spectra);
    }
    Values expected;
    for (int image = 0; image < 3; ++image) {
      Spectrum own = fourier(planes[image], -1);
      const Spectrum other = fourier(planes[(image + 1) % 3], -1);
      for (int i = 0; i < side * side; ++i) {
        own[i] *= std::pow((std::norm(other[i]) + 5e-4) / (std::norm(own[i]) + 5e-4), strengths[image] / 2);
      }
      append_hartley(fourier(own, 1), expected);
    }
    const SwapSpectrum call{input(spectra, DType::f32), input(strengths, DType::f32), side,
                            output(3 * side * side, DType::f32)};
    run(call);
    expect("swapped", call.swapped, expected, 8);
  }
}

// With few distinct values, each has its own bin, and sorting gives the ranks.
TEST_P(KernelTest, SwapPalette) {
  for (const auto& [count, area, levels] : {std::tuple(1, 1, 1), {3, 49, 1}, {2, 700, 9}, {5, 300, 100}}) {
    const auto stepped = [&, count = count, area = area, levels = levels](double step) {
      Values values(count * area);
      for (double& value : values) value = step * random_int(0, levels - 1) - 2;
      return values;
    };
    const Values keys = stepped(0.5);
    const Values luminances = stepped(0.03125);
    Values images(3 * count * area);
    for (double& value : images) value = random_int(-64, 64) / 32.0;
    std::vector<int> labels(count);
    std::iota(labels.begin(), labels.end(), 7);
    const SwapPalette call{input(images), input(keys, DType::f32),  input(luminances, DType::f32),
                           ints(labels),  output(3 * count * area), output(count, DType::i32)};
    run(call);
    Values expected;
    for (int pixel = 0; pixel < count * area; ++pixel) {
      const auto own = keys.begin() + pixel / area * area;
      const int partner = (pixel / area + 1) % count * area;
      const auto lower = std::count_if(own, own + area, [&](double key) { return key < keys[pixel]; });
      Values sorted(luminances.begin() + partner, luminances.begin() + partner + area);
      std::ranges::sort(sorted);
      const double matched = sorted[lower + std::count(own, own + area, keys[pixel]) / 2];
      for (int c = 0; c < 3; ++c) {
        double total = 0;
        for (int other = partner; other < partner + area; ++other) {
          total += luminances[other] == matched ? images[3 * other + c] : 0;
        }
        expected.push_back(total / static_cast<double>(std::ranges::count(sorted, matched)));
      }
    }
    expect("restyled", call.restyled, expected);
    std::ranges::rotate(labels, labels.begin() + 1);
    expect("labels", call.partner_labels, {labels.begin(), labels.end()});
  }
}

}  // namespace
}  // namespace infoflow::kernels
