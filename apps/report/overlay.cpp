#include "apps/report/overlay.h"

#include <cmath>

#include "apps/report/page.h"

namespace infoflow {
namespace {

// The share of a pixel that shows the heat, and not the image.
constexpr float kOpacity = 0.6F;
constexpr float kPale = 215;

}  // namespace

// The image turns grey, so that none of its own colours can be taken for heat.
Image overlaid(const Image& image, const HostTensor& heat) {
  Image result = heat_image(heat, 0, 1);
  for (std::size_t pixel = 0; pixel < heat.values.size(); ++pixel) {
    const std::uint8_t* colour = &image.pixels[3 * pixel];
    const float grey = static_cast<float>(77 * colour[0] + 150 * colour[1] + 29 * colour[2]) / 256;
    for (std::uint8_t& channel : std::span(&result.pixels[3 * pixel], 3)) {
      const float paint = std::isnan(heat.values[pixel]) ? kPale : static_cast<float>(channel);
      channel = static_cast<std::uint8_t>(std::lround(std::lerp(grey, paint, kOpacity)));
    }
  }
  return result;
}

}  // namespace infoflow
