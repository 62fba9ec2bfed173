#include "ifm/analysis/audit/edits.h"

#include <algorithm>
#include <cmath>

#include "ifm/data/data_url.h"

namespace infoflow::audit {
namespace {

using Colour = std::array<float, 3>;

constexpr int kBorderCells = 3;
constexpr float kUsualBrightness = 118, kUsualContrast = 52;

float grey_of(const Colour& colour) { return 0.299F * colour[0] + 0.587F * colour[1] + 0.114F * colour[2]; }

Colour colour_at(const Image& image, std::int64_t y, std::int64_t x) {
  Colour colour{};
  std::copy_n(&image.pixels[3 * (y * image.width + x)], 3, colour.begin());
  return colour;
}

// `paint` takes a pixel's row, column and colour, and gives its new colour.
template <class Paint>
Image painted(const Image& image, const Paint& paint) {
  Image result{.height = image.height, .width = image.width};
  result.pixels.reserve(image.pixels.size());
  for (int y = 0; y < image.height; ++y) {
    for (int x = 0; x < image.width; ++x) {
      for (const float value : paint(y, x, colour_at(image, y, x))) {
        result.pixels.push_back(static_cast<std::uint8_t>(std::clamp(value + 0.5F, 0.0F, 255.0F)));
      }
    }
  }
  return result;
}

struct Moments {
  Colour mean{};
  float contrast = 0;
};

Moments moments_of(const Image& image) {
  const double pixels = 1.0 * image.height * image.width;
  std::array<double, 3> means{};
  double square = 0;
  for (int y = 0; y < image.height; ++y) {
    for (int x = 0; x < image.width; ++x) {
      const Colour colour = colour_at(image, y, x);
      for (int channel = 0; channel < 3; ++channel) means[channel] += colour[channel] / pixels;
      square += grey_of(colour) * grey_of(colour) / pixels;
    }
  }
  Moments moments;
  std::ranges::copy(means, moments.mean.begin());
  moments.contrast = static_cast<float>(std::sqrt(std::max(0.0, square - std::pow(grey_of(moments.mean), 2))));
  return moments;
}

Image with_tones(const Image& image, const Moments& wanted) {
  const Moments own = moments_of(image);
  const float gain = wanted.contrast / std::max(own.contrast, 1.0F);
  return painted(image, [&](int, int, Colour colour) {
    for (float& value : colour) value = grey_of(wanted.mean) + gain * (value - grey_of(own.mean));
    return colour;
  });
}

// The brightness stays.
Image with_cast(const Image& image, const Colour& wanted) {
  const Colour own = moments_of(image).mean;
  return painted(image, [&](int, int, Colour colour) {
    for (int channel = 0; channel < 3; ++channel) {
      colour[channel] += wanted[channel] - grey_of(wanted) - (own[channel] - grey_of(own));
    }
    return colour;
  });
}

Image in_grey(const Image& image) {
  return painted(image, [](int, int, const Colour& colour) {
    const float grey = grey_of(colour);
    return Colour{grey, grey, grey};
  });
}

// A fill of the image's own mean colour would still tell of what it covers.
constexpr Colour kBlank{kUsualBrightness, kUsualBrightness, kUsualBrightness};

Image blanked(const Canvas& own) {
  return painted(own.image, [&](int y, int x, const Colour& colour) {
    return own.mask.covers(own.image, y, x) ? kBlank : colour;
  });
}

// The donor's subject stays behind.
Image pasted(const Canvas& own, const Canvas& donor) {
  const Colour filler = moments_of(donor.image).mean;
  return painted(own.image, [&](int y, int x, const Colour& colour) {
    if (!own.mask.covers(own.image, y, x)) return colour;
    const auto row = static_cast<int>(std::int64_t{y} * donor.image.height / own.image.height);
    const auto column = static_cast<int>(std::int64_t{x} * donor.image.width / own.image.width);
    return donor.mask.covers(donor.image, row, column) ? colour_at(donor.image, row, column) : filler;
  });
}

}  // namespace

Mask border_mask() {
  Mask mask{.side = Thumbnail::kSide};
  const auto is_outer = [&](int at) { return at < kBorderCells || at >= mask.side - kBorderCells; };
  for (int cell = 0; cell < Thumbnail::kCells; ++cell) {
    mask.cells.push_back(is_outer(cell / mask.side) || is_outer(cell % mask.side));
  }
  return mask;
}

Image hidden(Edit edit, const Canvas& own, const Floor& floor) {
  const Image& image = own.image;
  switch (edit) {
    case Edit::quality:
      return decode_image(encode_jpeg(image, floor.quality));
    case Edit::size:
      return stretched_square(image, floor.side);
    case Edit::shape:
      return central_square(image, std::min(image.height, image.width));
    case Edit::tones:
      return with_tones(image, {.mean = kBlank, .contrast = kUsualContrast});
    case Edit::colour:
      return in_grey(image);
    case Edit::detail:
      return stretched_square(image, floor.view_side / 2);
    default:
      return blanked(own);
  }
}

bool can_swap(Edit edit) {
  return std::ranges::count(std::array{Edit::tones, Edit::colour, Edit::border, Edit::place, Edit::scene}, edit) > 0;
}

Image swapped(Edit edit, const Canvas& own, const Canvas& donor) {
  if (edit == Edit::tones) return with_tones(own.image, moments_of(donor.image));
  if (edit == Edit::colour) return with_cast(own.image, moments_of(donor.image).mean);
  return pasted(own, donor);
}

}  // namespace infoflow::audit
