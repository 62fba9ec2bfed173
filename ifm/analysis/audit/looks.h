// A few numbers that describe a whole picture, and a thumbnail that describes each place in it.
#pragma once

#include <array>

#include "ifm/data/image.h"

namespace infoflow::audit {

// Brightness and colour are in grey levels, from 0 to 255.
struct Looks {
  float brightness = 0, contrast = 0, saturation = 0;
  float sharpness = 0;              // the finest detail over coarser detail
  float noise = 0;                  // its deviation, in the smoother parts of the picture
  std::array<float, 6> colour{};    // red less green and blue less yellow, in the dark, middle and light pixels
  std::array<float, 7> exposure{};  // quantiles of the brightness, and how many levels are in use
  std::array<float, 7> border{};    // the outermost pixels' colour and variety, and the widths of flat margins
  std::array<float, 4> shading{};   // how the light falls off across, down and towards the corners
  std::array<float, 12> grain{};    // the detail in each direction, at several scales
};

struct Thumbnail {
  static constexpr int kSide = 32, kCells = kSide * kSide;
  // Red, green and blue, and then the strongest fine detail, which keeps a mark that is smaller than a cell.
  static constexpr int kChannels = 4;

  std::array<std::uint8_t, kCells * kChannels> values{};

  int at(int y, int x, int channel) const { return values[(y * kSide + x) * kChannels + channel]; }
};

inline int luma(int red, int green, int blue) { return (77 * red + 150 * green + 29 * blue + 128) >> 8; }

// Both take a square of at least the thumbnail's side.
Looks looks_of(const Image& square);
Thumbnail thumbnail_of(const Image& square);

}  // namespace infoflow::audit
