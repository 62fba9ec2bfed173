// Bilinear resizing whose triangle widens as the image shrinks, as in Pillow and so in torchvision.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "ifm/data/image.h"

namespace infoflow {
namespace {

// For each of `side` outputs, `taps` neighbouring inputs and their weights.
struct Filter {
  int taps;
  std::vector<int> first;
  std::vector<float> weights;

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
      for (int tap = 0; tap < taps; ++tap) weights.push_back(static_cast<float>(weight(tap) / total));
    }
  }
};

using Pixel = float __attribute__((vector_size(16)));  // the fourth lane is the next pixel's red, and is not used

// Each row, scaled to `side` pixels and rounded to bytes. Pillow rounds here too, and a network can tell.
std::vector<std::uint8_t> scale_rows(const Image& image, const Filter& columns, int side) {
  constexpr int kRows = 4;  // at a time, so that no sum waits for the one before
  const int in_pitch = 3 * image.width + 1;
  const int out_pitch = 3 * side + 1;
  std::vector<std::uint8_t> scaled(std::size_t{3} * side * image.height);
  std::vector<float> in(kRows * static_cast<std::size_t>(in_pitch));
  std::vector<float> out(kRows * out_pitch);
  for (std::size_t top = 0; top < static_cast<std::size_t>(image.height); top += kRows) {
    const std::size_t count = std::min<std::size_t>(kRows, image.height - top);
    for (std::size_t row = 0; row < count; ++row) {
      std::copy_n(&image.pixels[3 * (top + row) * image.width], 3 * image.width, &in[row * in_pitch]);
    }
    for (int x = 0; x < side; ++x) {
      std::array<Pixel, kRows> sums;
      sums.fill(Pixel{0.5F, 0.5F, 0.5F, 0.5F});
      const float* from = &in[3 * columns.first[x]];
      const float* weights = &columns.weights[x * columns.taps];
      for (int tap = 0; tap < columns.taps; ++tap, from += 3) {
        for (std::size_t row = 0; row < kRows; ++row) {
          Pixel pixel;
          memcpy(&pixel, from + row * in_pitch, sizeof(pixel));
          sums[row] += weights[tap] * pixel;
        }
      }
      for (int row = 0; row < kRows; ++row) memcpy(&out[row * out_pitch + 3 * x], &sums[row], sizeof(Pixel));
    }
    for (std::size_t row = 0; row < count; ++row) {
      std::copy_n(&out[row * out_pitch], 3 * side, &scaled[3 * (top + row) * side]);
    }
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
  Image square{side, side, std::vector<std::uint8_t>(3 * side * side)};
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

Image stretched_square(const Image& image, int side) {
  if (image.height == side && image.width == side) return image;
  const Filter rows(image.height, side, side);
  const std::vector<std::uint8_t> narrow = scale_rows(image, Filter(image.width, side, side), side);
  const int length = 3 * side;
  Image square{side, side, std::vector<std::uint8_t>(length * side)};
  std::vector<float> line(length);
  for (int y = 0; y < side; ++y) {
    std::ranges::fill(line, 0.5F);  // rounds
    for (int tap = 0; tap < rows.taps; ++tap) {
      const float weight = rows.weights[y * rows.taps + tap];
      const std::uint8_t* from = &narrow[static_cast<std::size_t>(rows.first[y] + tap) * length];
      for (int i = 0; weight > 0 && i < length; ++i) line[i] += weight * static_cast<float>(from[i]);
    }
    std::ranges::copy(line, &square.pixels[y * length]);
  }
  return square;
}

}  // namespace infoflow
