#include "ifm/data/files/raster.h"

#include <libexif/exif-data.h>

#include <algorithm>
#include <cmath>
#include <memory>

#include "engine/error.h"

namespace infoflow {
namespace {

constexpr std::uint64_t kMostPixels = 200'000'000;

// `black` and `white` are the samples that become 0 and 255.
template <class Sample>
std::vector<std::uint8_t> to_rgb(const Raster& raster, const std::vector<Sample>& samples, double black, double white,
                                 std::optional<int> background) {
  const double scale = 255 / (white - black);
  const double opaque = raster.is_deep ? 65535 : 255;
  const bool blends = raster.has_alpha() && background;
  const double behind = background.value_or(0);
  const int colour_step = raster.channels >= 3 ? 1 : 0;
  std::vector<std::uint8_t> rgb(std::size_t{3} * raster.height * raster.width);
  const Sample* from = samples.data();
  for (std::size_t to = 0; to < rgb.size(); to += 3, from += raster.channels) {
    const double alpha = blends ? from[raster.channels - 1] * (1 / opaque) : 1;
    for (int channel = 0; channel < 3; ++channel) {
      const double scaled = (from[channel * colour_step] - black) * scale;
      const double value = scaled > 0 ? std::min(scaled, 255.0) : 0;  // NaN too is black
      rgb[to + channel] = static_cast<std::uint8_t>(behind + 0.5 + alpha * (value - behind));
    }
  }
  return rgb;
}

}  // namespace

Image upright(Image stored, int orientation) {
  if (orientation < 2 || orientation > 8) return stored;
  const bool transposed = transposes(orientation);
  const bool flip_x = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool flip_y = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  Image image{
      .height = stored.height, .width = stored.width, .pixels = std::vector<std::uint8_t>(stored.pixels.size())};
  if (transposed) std::swap(image.height, image.width);
  for (int y = 0; y < stored.height; ++y) {
    for (int x = 0; x < stored.width; ++x) {
      const int row = flip_y ? stored.height - 1 - y : y;
      const int column = flip_x ? stored.width - 1 - x : x;
      const int to = transposed ? column * image.width + row : row * image.width + column;
      std::copy_n(&stored.pixels[3 * (y * stored.width + x)], 3, &image.pixels[3 * to]);
    }
  }
  return image;
}

Raster decode_raster(std::string_view bytes, const RasterRequest& request) {
  require(!bytes.empty(), "it is empty");
  if (bytes.starts_with("\xff\xd8")) return decode_jpeg(bytes, request);
  if (bytes.starts_with("\x89PNG")) return decode_png(bytes, request);
  return decode_with_vips(bytes, request);
}

Image to_image(Raster raster, const DecodeOptions& options) {
  Image image{.height = raster.height, .width = raster.width};
  if (raster.is_deep) {
    image.pixels = to_rgb(raster, raster.deep, options.deep_black, options.deep_white, options.background);
  } else if (raster.channels != 3) {
    image.pixels = to_rgb(raster, raster.bytes, 0, 255, options.background);
  } else {
    image.pixels = std::move(raster.bytes);
  }
  return upright(std::move(image), raster.orientation);
}

Raster empty_raster(std::uint32_t height, std::uint32_t width, int channels) {
  require(std::uint64_t{height} * width <= kMostPixels, "it has {}x{} pixels, and the limit is {}", width, height,
          kMostPixels);
  return {.height = static_cast<int>(height), .width = static_cast<int>(width), .channels = channels};
}

int orientation_in(std::string_view exif, std::string_view xmp) {
  if (!exif.empty()) {
    const std::string block = std::string("Exif\0\0", 6).append(exif);
    const std::unique_ptr<ExifData, void (*)(ExifData*)> data(
        exif_data_new_from_data(reinterpret_cast<const unsigned char*>(block.data()), block.size()), exif_data_unref);
    const ExifEntry* entry = data ? exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
    if (entry != nullptr && entry->size >= 2) return exif_get_short(entry->data, exif_data_get_byte_order(data.get()));
  }
  for (const std::string_view opening : {"tiff:Orientation=\"", "<tiff:Orientation>"}) {
    const std::size_t at = xmp.find(opening);
    if (at != std::string_view::npos && at + opening.size() < xmp.size()) return xmp[at + opening.size()] - '0';
  }
  return 1;
}

}  // namespace infoflow
