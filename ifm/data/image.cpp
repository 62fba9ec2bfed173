// libjpeg and libpng report errors through callbacks that must not return. Ours throw.
// clang-format off
#include <cstdio>  // before jpeglib.h, which needs FILE
#include <jpeglib.h>
#include <jerror.h>
// clang-format on
#include <libexif/exif-data.h>
#include <png.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>

#include "engine/checksum.h"
#include "engine/error.h"
#include "ifm/data/image.h"

namespace infoflow {
namespace {

constexpr std::uint64_t kMostPixels = 200'000'000;
constexpr off_t kLargestFile = 2'000'000'000;

void require_size(std::uint32_t height, std::uint32_t width) {
  require(std::uint64_t{height} * width <= kMostPixels, "it has {}x{} pixels, and the limit is {}", width, height,
          kMostPixels);
}

Image blank_image(std::uint32_t height, std::uint32_t width) {
  require_size(height, width);
  return {static_cast<int>(height), static_cast<int>(width),
          std::vector<std::uint8_t>(std::size_t{3} * height * width)};
}

const unsigned char* as_bytes(std::string_view text) { return reinterpret_cast<const unsigned char*>(text.data()); }

[[noreturn]] void throw_jpeg_error(j_common_ptr state) {
  std::array<char, JMSG_LENGTH_MAX> message{};
  state->err->format_message(state, message.data());
  throw std::runtime_error(message.data());
}

// libjpeg only warns of lost data, and fills it with grey.
void on_jpeg_message(j_common_ptr state, int level) {
  const int code = state->err->msg_code;
  const bool harmless = code == JWRN_EXTRANEOUS_DATA || code == JWRN_JFIF_MAJOR || code == JWRN_NOT_SEQUENTIAL ||
                        code == JWRN_ADOBE_XFORM;
  if (level < 0 && !harmless) throw_jpeg_error(state);
}

Image decode_jpeg(std::string_view bytes, unsigned least_side) {
  jpeg_error_mgr errors{};
  jpeg_decompress_struct state{.err = jpeg_std_error(&errors)};
  errors.error_exit = throw_jpeg_error;
  errors.emit_message = on_jpeg_message;
  jpeg_create_decompress(&state);
  const std::shared_ptr<jpeg_decompress_struct> cleanup(&state, jpeg_destroy_decompress);
  jpeg_mem_src(&state, as_bytes(bytes), bytes.size());
  jpeg_read_header(&state, TRUE);
  const bool cmyk = state.num_components == 4;
  state.out_color_space = cmyk ? JCS_CMYK : JCS_RGB;
  require_size(state.image_height, state.image_width);
  const unsigned shorter = std::min(state.image_height, state.image_width);
  state.scale_num = state.scale_denom = 1;
  while (least_side > 0 && state.scale_denom < 8 && shorter >= 2 * state.scale_denom * least_side)
    state.scale_denom *= 2;
  jpeg_calc_output_dimensions(&state);
  Image image = blank_image(state.output_height, state.output_width);
  jpeg_start_decompress(&state);
  std::vector<std::uint8_t> inks(cmyk ? 4 * image.width : 0);
  for (std::uint8_t* row = image.pixels.data(); state.output_scanline < state.output_height; row += 3 * image.width) {
    std::uint8_t* target = cmyk ? inks.data() : row;
    jpeg_read_scanlines(&state, &target, 1);
    // Writers follow Photoshop, and store the inks inverted.
    for (int i = 0; cmyk && i < 3 * image.width; ++i) {
      row[i] = (inks[i / 3 * 4 + i % 3] * inks[i / 3 * 4 + 3] + 127) / 255;
    }
  }
  return image;
}

int exif_orientation(std::string_view jpeg) {
  const std::unique_ptr<ExifData, void (*)(ExifData*)> exif(exif_data_new_from_data(as_bytes(jpeg), jpeg.size()),
                                                            exif_data_unref);
  const ExifEntry* entry = exif ? exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  return entry != nullptr && entry->size >= 2 ? exif_get_short(entry->data, exif_data_get_byte_order(exif.get())) : 1;
}

Image upright(Image stored, int orientation) {
  if (orientation < 2 || orientation > 8) return stored;
  const bool transposed = orientation >= 5;
  const bool flip_x = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool flip_y = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  Image image = transposed ? blank_image(stored.width, stored.height) : blank_image(stored.height, stored.width);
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

Image decode_png(std::string_view bytes, bool on_white) {
  const auto throw_error = [](png_structp, png_const_charp message) { throw std::runtime_error(message); };
  png_structp png =
      png_create_read_struct(PNG_LIBPNG_VER_STRING, nullptr, throw_error, [](png_structp, png_const_charp) {});
  png_infop info = png_create_info_struct(png);
  const std::shared_ptr<void> cleanup(nullptr, [&](void*) { png_destroy_read_struct(&png, &info, nullptr); });
  png_set_read_fn(png, &bytes, [](png_structp reader, png_bytep to, png_size_t count) {
    auto& rest = *static_cast<std::string_view*>(png_get_io_ptr(reader));
    require(count <= rest.size(), "it is cut short");
    memcpy(to, rest.data(), count);
    rest.remove_prefix(count);
  });
  png_read_info(png, info);
  Image image = blank_image(png_get_image_height(png, info), png_get_image_width(png, info));
  png_set_expand(png);
  png_set_scale_16(png);
  png_set_gray_to_rgb(png);
  png_set_gamma(png, 1, 1);  // so that blending does not depend on the file's colour metadata
  const png_color_16 white{0, 255, 255, 255, 255};
  on_white ? png_set_background(png, &white, PNG_BACKGROUND_GAMMA_SCREEN, 0, 1) : png_set_strip_alpha(png);
  const int passes = png_set_interlace_handling(png);
  png_read_update_info(png, info);
  for (int row = 0; row < passes * image.height; ++row) {
    png_read_row(png, &image.pixels[row % image.height * 3 * image.width], nullptr);
  }
  return image;
}

}  // namespace

Image decode_image(std::string_view bytes, const DecodeOptions& options) {
  if (bytes.starts_with("\x89PNG")) return decode_png(bytes, options.on_white);
  require(bytes.starts_with("\xff\xd8"), "it is neither a JPEG nor a PNG");
  return upright(decode_jpeg(bytes, options.least_side), exif_orientation(bytes));
}

Image read_image(const Path& path, const DecodeOptions& options, std::uint32_t* checksum) {
  const struct stat status = status_of(path);
  require(S_ISREG(status.st_mode), "{} is not a file", path.string());
  require(status.st_size <= kLargestFile, "{} is larger than {} bytes, the limit for an image", path.string(),
          kLargestFile);
  const std::string bytes = read_file(path);
  if (checksum != nullptr) *checksum = checksum_of(bytes);
  try {
    return decode_image(bytes, options);
  } catch (const std::runtime_error& error) {
    fail("cannot decode {}: {}", path.string(), error.what());
  }
}

std::string encode_png(const Image& image) {
  png_image png{.version = PNG_IMAGE_VERSION,
                .width = static_cast<png_uint_32>(image.width),
                .height = static_cast<png_uint_32>(image.height),
                .format = PNG_FORMAT_RGB};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(png);
  std::string bytes(size, '\0');
  require(png_image_write_to_memory(&png, bytes.data(), &size, 0, image.pixels.data(), 0, nullptr) != 0,
          "cannot encode a PNG");
  bytes.resize(size);
  return bytes;
}

}  // namespace infoflow
