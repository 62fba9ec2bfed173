// Image files, and pixels on the host.
#pragma once

#include <cstdint>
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
  bool on_white = false;  // what is transparent becomes white, as a viewer shows it; otherwise alpha is dropped
  int least_side = 0;     // if set, a JPEG may come smaller by a power of two, down to this shorter side
};

// A JPEG or a PNG, by its content, upright and in RGB.
Image decode_image(std::string_view bytes, const DecodeOptions& options = {});
// `checksum`, if given, receives the CRC-32 of the file.
Image read_image(const Path& path, const DecodeOptions& options = {}, std::uint32_t* checksum = nullptr);
std::string encode_png(const Image& image);

// Scales the shorter side to `side`, with antialiasing, and keeps the central square.
Image central_square(const Image& image, int side);
// That square of a file, as training and prediction both see it.
Image read_square(const Path& path, int side, std::uint32_t* checksum = nullptr);
// A file as a square of `input.resize`, as training and prediction both see it.
Image read_square(const Path& path, const Preprocessing& input);

}  // namespace infoflow
