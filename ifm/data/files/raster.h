// An image as its file stores it, and the decoders that give one.
#pragma once

#include "ifm/data/image.h"

namespace infoflow {

struct Raster {
  int height = 0, width = 0;
  int channels = 3;  // grey or RGB, and then alpha if the number is even
  bool is_deep = false;
  int orientation = 1;      // as EXIF numbers them
  std::string_view format;  // such as "PNG"
  int quality = 0;          // of a JPEG: about the setting, from 1 to 100, with which libjpeg would give its tables
  std::vector<std::uint8_t> bytes;
  std::vector<float> deep;  // in place of `bytes`, with an alpha of up to 65535

  bool has_alpha() const { return channels % 2 == 0; }
  std::size_t samples() const { return static_cast<std::size_t>(height) * width * channels; }
};

struct RasterRequest {
  bool header_only = false;
  int least_side = 0;  // as in DecodeOptions
};

// By the content. Throws the reason, without the file's name.
Raster decode_raster(std::string_view bytes, const RasterRequest& request = {});
// Upright, in 8-bit RGB.
Image to_image(Raster raster, const DecodeOptions& options);
Image upright(Image stored, int orientation);
inline bool transposes(int orientation) { return orientation >= 5 && orientation <= 8; }

// libvips could read these two, but takes six times as long over a small file, and 40 ms to start.
Raster decode_jpeg(std::string_view bytes, const RasterRequest& request);
Raster decode_png(std::string_view bytes, const RasterRequest& request);
Raster decode_with_vips(std::string_view bytes, const RasterRequest& request);

// One with no samples yet. Refuses a size past the limit.
Raster empty_raster(std::uint32_t height, std::uint32_t width, int channels);
// `exif` is a TIFF header and what follows it. Either may be empty.
int orientation_in(std::string_view exif, std::string_view xmp);

}  // namespace infoflow
