#include "ifm/data/image.h"

#include <utility>

#include "engine/error.h"
#include "ifm/data/files/raster.h"

namespace infoflow {
namespace {

constexpr off_t kLargestFile = 2'000'000'000;

template <class Decode>
Image decoded_file(const Path& path, const Decode& decode) {
  const std::string bytes = read_image_file(path);
  try {
    return decode(bytes);
  } catch (const std::runtime_error& error) {
    fail("cannot decode {}: {}", path.string(), error.what());
  }
}

}  // namespace

Image decode_image(std::string_view bytes, const DecodeOptions& options) {
  return to_image(decode_raster(bytes, {.least_side = options.least_side}), options);
}

std::string read_image_file(const Path& path) {
  const struct stat status = status_of(path);
  require(S_ISREG(status.st_mode), "{} is not a file", path.native());
  require(status.st_size <= kLargestFile, "{} is larger than {} bytes, the limit for an image", path.native(),
          kLargestFile);
  return read_file(path);
}

Image read_image(const Path& path, const DecodeOptions& options) {
  return decoded_file(path, [&](std::string_view bytes) { return decode_image(bytes, options); });
}

Image decode_square(std::string_view bytes, const Preprocessing& input) {
  DecodeOptions options{.background = input.background, .deep_black = input.deep_black, .deep_white = input.deep_white};
  if (input.fit == Preprocessing::Fit::centre) {
    options.least_side = 2 * input.resize;
    return central_square(decode_image(bytes, options), input.resize);
  }
  // Every pixel is decoded: a JPEG's own reduction, even to eight times the square, moves a probability by over 0.01.
  Raster raster = decode_raster(bytes);
  const int orientation = std::exchange(raster.orientation, 1);  // the square is quicker to turn
  const Image stored = to_image(std::move(raster), options);
  return upright(stretched_square(stored, input.resize, transposes(orientation)), orientation);
}

Image read_square(const Path& path, const Preprocessing& input) {
  return decoded_file(path, [&](std::string_view bytes) { return decode_square(bytes, input); });
}

}  // namespace infoflow
