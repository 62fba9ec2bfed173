// Pictures that differ from each other as photographs do: in colour, in layout and in detail.
#pragma once

#include <random>

#include "ifm/data/image.h"

namespace infoflow {

// Overlapping boxes, the smaller in front.
inline Image painted_scene(unsigned seed, int side) {
  constexpr int kBoxes = 60;
  std::mt19937 random(seed);
  Image image{.height = side, .width = side, .pixels = std::vector<std::uint8_t>(3 * side * side, random() % 256)};
  for (int box = 0; box < kBoxes; ++box) {
    const auto below = [&](int bound) { return static_cast<int>(random() % bound); };
    const int reach = side / 16 + 2 * side / (box + 4);
    const int row = below(side);
    const int column = below(side);
    const int grey = below(170);
    const std::array colour{grey + below(80), grey + below(80), grey + below(80)};
    for (int y = std::max(0, row - reach); y < std::min(side, row + reach); ++y) {
      for (int x = std::max(0, column - reach); x < std::min(side, column + reach); ++x) {
        std::ranges::copy(colour, &image.pixels[3 * (y * side + x)]);
      }
    }
  }
  return image;
}

// Adds EXIF's model, which must have three letters.
inline std::string with_camera(std::string jpeg, const std::string& model) {
  using namespace std::string_literals;
  const std::string exif = "Exif\0\0II*\0\x08\0\0\0\x01\0\x10\x01\x02\0\x04\0\0\0"s + model + "\0\0\0\0\0"s;
  return jpeg.insert(2, "\xff\xe1\0"s + static_cast<char>(exif.size() + 2) + exif);
}

}  // namespace infoflow
