// Ten kinds of pattern, each shaded between two colours that its index chooses.
#include <algorithm>
#include <cmath>

#include "engine/ops.h"
#include "ifm/data/composed/materials.h"
#include "kernels/upsample.h"

namespace infoflow {
namespace {

constexpr int kSide = 128;
constexpr float kTurn = 6.2831853F;

float fraction(float value) { return value - std::floor(value); }
float wave(float phase) { return 0.5F + 0.5F * std::sin(kTurn * phase); }

struct Pattern {
  RandomStream random;

  float at_cell(float x, float y, int which = 0) const {
    return kernels::uniform(random.bits(static_cast<int>(std::floor(x)), static_cast<int>(std::floor(y)))[which]);
  }
  float noise(float x, float y) const {
    const auto row = [&](float line) { return kernels::blend(at_cell(x, line), at_cell(x + 1, line), fraction(x)); };
    return kernels::blend(row(y), row(y + 1), fraction(y));
  }
  // To the nearest of one random point in each cell.
  float distance(float x, float y) const {
    float nearest = 1.0F;
    for (const float down : {-1.0F, 0.0F, 1.0F}) {
      for (const float across : {-1.0F, 0.0F, 1.0F}) {
        nearest = std::min(nearest, std::hypot(across + at_cell(x + across, y + down, 1) - fraction(x),
                                               down + at_cell(x + across, y + down, 2) - fraction(y)));
      }
    }
    return nearest;
  }

  float shade(int kind, float x, float y) const {
    switch (kind) {
      case 0:  // bands
        return wave(x / 14);
      case 1:  // blotches
        return noise(x / 9, y / 9);
      case 2:  // ripples
        return wave(y / 12 + 0.4F * wave(x / 22));
      case 3:  // bubbles
        return distance(x / 11, y / 11);
      case 4:  // grain
        return 0.6F * noise(x / 3, y / 3) + 0.4F * noise(x / 14, y / 14);
      case 5:  // checks
        return (fraction(x / 26) < 0.5F) == (fraction(y / 26) < 0.5F) ? 0.15F : 0.85F;
      case 6:  // marble
        return wave((x + y) / 30 + 1.5F * noise(x / 16, y / 16));
      case 7:  // tiles
        return at_cell(x / 12 + 0.5F * std::floor(y / 7), y / 7);
      case 8:  // hatching
        return 0.5F * (wave((x + y) / 11) + wave((x - y) / 11));
      default:  // streaks
        return noise(x / 20, y / 2.5F);
    }
  }
};

Image draw_texture(int kind, int index) {
  const Pattern pattern{random_stream(index, fmt::format("synthetic texture {}", kind))};
  const float hue = 0.1F * static_cast<float>(kind * 3 % 10) + 0.37F * static_cast<float>(index);
  Image image{.height = kSide, .width = kSide};
  for (int pixel = 0; pixel < kSide * kSide; ++pixel) {
    const int row = pixel / kSide;
    const auto x = static_cast<float>(pixel % kSide);
    const auto y = static_cast<float>(row);
    const float light = 0.35F + 0.45F * pattern.shade(kind, x, y) + 0.25F * pattern.noise(x / 40 + 99, y / 40);
    for (const float primary : {0.0F, 1.0F / 3, 2.0F / 3}) {
      image.pixels.push_back(static_cast<std::uint8_t>(light * (95.0F + 105.0F * wave(hue + primary))));
    }
  }
  return image;
}

}  // namespace

std::vector<Image> synthetic_textures(const TextureChoice& choice) {
  std::vector<Image> textures(static_cast<std::size_t>(choice.classes) * choice.per_class);
#pragma omp parallel for
  for (int slot = 0; slot < choice.classes * choice.per_class; ++slot) {
    textures[slot] = draw_texture(slot / choice.per_class, choice.index + slot % choice.per_class);
  }
  return textures;
}

}  // namespace infoflow
