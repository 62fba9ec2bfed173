// Bilinear resizing whose triangle widens as the image shrinks, as in Pillow and so in torchvision.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "ifm/data/image.h"

namespace infoflow {
namespace {

// Pillow's precision. A network can tell a grey level's difference, so stretching rounds exactly as Pillow does.
constexpr int kWeightBits = 22;
constexpr int kHalf = 1 << (kWeightBits - 1);

// For each of `side` outputs, `taps` neighbouring inputs and their weights.
struct Filter {
  int taps;
  std::vector<int> first;
  std::vector<float> weights;
  std::vector<int> whole_weights;  // in units of 2^-kWeightBits

  // The outputs are the middle of the `scaled` that all of the inputs would give.
  Filter(int inputs, std::int64_t scaled, int side) {
    const double step = static_cast<double>(inputs) / static_cast<double>(scaled);
    const double reach = std::max(step, 1.0);
    const double margin = std::nearbyint(static_cast<double>(scaled - side) / 2);
    taps = std::min(inputs, static_cast<int>(std::ceil(2 * reach)));
    for (int output = 0; output < side; ++output) {
      const double centre = (margin + output + 0.5) * step - 0.5;
      first.push_back(std::clamp(static_cast<int>(std::floor(centre - reach)) + 1, 0, inputs - taps));
      const auto weight = [&](int tap) { return std::max(0.0, 1 - std::abs(first.back() + tap - centre) / reach); };
      double total = 0;
      for (int tap = 0; tap < taps; ++tap) total += weight(tap);
      for (int tap = 0; tap < taps; ++tap) {
        const double share = weight(tap) / total;
        weights.push_back(static_cast<float>(share));
        whole_weights.push_back(static_cast<int>(std::lround(share * (1 << kWeightBits))));
      }
    }
  }
};

using Pixel = float __attribute__((vector_size(16)));  // the fourth lane is the next pixel's red, and is not used

using WholePixel = int __attribute__((vector_size(16)));

// Before AVX2, x86-64 cannot be counted on to multiply vectors of 32-bit integers.
#if defined(__x86_64__) && !defined(__clang__)
#define INFOFLOW_WIDE_CLONE [[gnu::target_clones("avx2", "default")]]
#else
#define INFOFLOW_WIDE_CLONE
#endif

INFOFLOW_WIDE_CLONE Image scaled_across(const Image& image, const Filter& columns) {
  constexpr std::size_t kRows = 4;  // at a time, so that no sum waits for the one before
  const std::size_t height = image.height;
  const std::size_t side = columns.first.size();
  const std::size_t in_length = 3 * image.width;
  const int taps = columns.taps;
  Image scaled{
      .height = image.height, .width = static_cast<int>(side), .pixels = std::vector<std::uint8_t>(3 * side * height)};
  std::vector<int> in(kRows * in_length + 1);
  std::vector<int> out(kRows * (3 * side + 1));
  for (std::size_t top = 0; top < height; top += kRows) {
    const std::size_t count = std::min(kRows, height - top);
    std::copy_n(&image.pixels[top * in_length], count * in_length, in.data());
    for (std::size_t x = 0; x < side; ++x) {
      std::array<WholePixel, kRows> sums{};
      const int* from = &in[3 * columns.first[x]];
      const int* weights = &columns.whole_weights[x * taps];
      for (int tap = 0; tap < taps; ++tap, from += 3) {
        for (std::size_t row = 0; row < kRows; ++row) {
          WholePixel pixel;
          memcpy(&pixel, from + row * in_length, sizeof(pixel));
          sums[row] += weights[tap] * pixel;
        }
      }
      for (std::size_t row = 0; row < kRows; ++row) {
        const WholePixel rounded = (sums[row] + kHalf) >> kWeightBits;
        memcpy(&out[row * (3 * side + 1) + 3 * x], &rounded, sizeof(rounded));
      }
    }
    for (std::size_t row = 0; row < count; ++row) {
      std::transform(&out[row * (3 * side + 1)], &out[row * (3 * side + 1) + 3 * side],
                     &scaled.pixels[3 * (top + row) * side], [](int value) { return std::min(value, 255); });
    }
  }
  return scaled;
}

INFOFLOW_WIDE_CLONE Image scaled_down(const Image& image, const Filter& rows) {
  const std::size_t side = rows.first.size();
  const std::size_t length = 3 * image.width;
  Image scaled{
      .height = static_cast<int>(side), .width = image.width, .pixels = std::vector<std::uint8_t>(length * side)};
  std::vector<int> line(length);
  for (std::size_t y = 0; y < side; ++y) {
    std::ranges::fill(line, kHalf);
    for (int tap = 0; tap < rows.taps; ++tap) {
      const int weight = rows.whole_weights[y * rows.taps + tap];
      if (weight == 0) continue;
      const std::uint8_t* from = &image.pixels[(rows.first[y] + tap) * length];
      for (std::size_t i = 0; i < length; ++i) line[i] += weight * from[i];
    }
    std::ranges::transform(line, &scaled.pixels[y * length], [](int sum) { return std::min(sum >> kWeightBits, 255); });
  }
  return scaled;
}

}  // namespace

Image central_square(const Image& image, int side) {
  if (image.height == side && image.width == side) return image;
  const int shorter = std::min(image.height, image.width);
  const Filter rows(image.height, std::int64_t{image.height} * side / shorter, side);
  const Filter columns(image.width, std::int64_t{image.width} * side / shorter, side);
  const int left = columns.first.front();
  const int length = 3 * (columns.first.back() + columns.taps - left);
  Image square{.height = side, .width = side, .pixels = std::vector<std::uint8_t>(3 * side * side)};
  std::vector<float> line(length + 1);
  std::vector<float> row(3 * side + 1);
  for (int y = 0; y < side; ++y) {
    std::ranges::fill(line, 0.0F);
    for (int tap = 0; tap < rows.taps; ++tap) {
      const float weight = rows.weights[y * rows.taps + tap];
      const std::uint8_t* from = &image.pixels[3 * ((rows.first[y] + tap) * image.width + left)];
      for (int i = 0; weight > 0 && i < length; ++i) line[i] += weight * static_cast<float>(from[i]);
    }
    for (int x = 0; x < side; ++x) {
      Pixel sum{0.5F, 0.5F, 0.5F, 0.5F};  // rounds
      for (int tap = 0; tap < columns.taps; ++tap) {
        Pixel pixel;
        memcpy(&pixel, &line[3 * (columns.first[x] - left + tap)], sizeof(pixel));
        sum += columns.weights[x * columns.taps + tap] * pixel;
      }
      memcpy(&row[3 * x], &sum, sizeof(sum));
    }
    std::copy_n(row.begin(), 3 * side, &square.pixels[3 * y * side]);
  }
  return square;
}

Image stretched_square(const Image& image, int side, bool lies_on_its_side) {
  if (image.height == side && image.width == side) return image;
  const Filter rows(image.height, side, side);
  const Filter columns(image.width, side, side);
  // Each pass rounds, so their order shows. Pillow starts with the height if that shrinks far more than the width.
  const int height = lies_on_its_side ? image.width : image.height;
  const int width = lies_on_its_side ? image.height : image.width;
  const bool height_first = height > side && height - side > 2 * (width - side);
  return height_first != lies_on_its_side ? scaled_across(scaled_down(image, rows), columns)
                                          : scaled_down(scaled_across(image, columns), rows);
}

}  // namespace infoflow
