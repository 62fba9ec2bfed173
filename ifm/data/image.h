// Image files, and pixels on the host.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "engine/files.h"
#include "ifm/data/schema.h"

namespace infoflow {

// 8-bit RGB.
struct Image {
  int height = 0, width = 0;
  std::vector<std::uint8_t> pixels;
};

struct DecodeOptions {
  std::optional<int> background;              // the grey behind what is transparent; without it, alpha is dropped
  double deep_black = 0, deep_white = 65535;  // as in Preprocessing
  int least_side = 0;  // if set, a JPEG may come smaller by a power of two, down to this shorter side
};

// A JPEG, PNG, WebP, TIFF, BMP, GIF, HEIC or AVIF, by its content, upright and in RGB.
Image decode_image(std::string_view bytes, const DecodeOptions& options = {});
Image read_image(const Path& path, const DecodeOptions& options = {});
// The bytes of a file that is not too large to be an image.
std::string read_image_file(const Path& path);
std::string encode_png(const Image& image);

// Scales the shorter side to `side`, with antialiasing, and keeps the central square.
Image central_square(const Image& image, int side);
// Scales both sides to `side`, as Pillow's bilinear filter does to the upright image.
Image stretched_square(const Image& image, int side, bool lies_on_its_side = false);

// A square of `input.resize`, as training and prediction both see it.
Image decode_square(std::string_view bytes, const Preprocessing& input);
Image read_square(const Path& path, const Preprocessing& input);

}  // namespace infoflow
