// libpng reports errors through a callback that must not return. Ours throws.
#include <png.h>

#include <cstring>
#include <memory>

#include "engine/error.h"
#include "ifm/data/files/raster.h"

namespace infoflow {
namespace {

void read_bytes(png_structp png, png_bytep to, png_size_t count) {
  auto& rest = *static_cast<std::string_view*>(png_get_io_ptr(png));
  require(count <= rest.size(), "it is cut short");
  memcpy(to, rest.data(), count);
  rest.remove_prefix(count);
}

int orientation_of(png_structp png, png_infop info) {
  png_bytep exif = nullptr;
  png_uint_32 size = 0;
  png_get_eXIf_1(png, info, &size, &exif);
  png_textp texts = nullptr;
  const int count = png_get_text(png, info, &texts, nullptr);
  std::string_view xmp;
  for (const png_text& text : std::span(texts, count)) {
    if (std::string_view(text.key) == "XML:com.adobe.xmp") xmp = text.text;
  }
  return orientation_in({reinterpret_cast<const char*>(exif), size}, xmp);
}

}  // namespace

Raster decode_png(std::string_view bytes, const RasterRequest& request) {
  const bool is_whole = bytes.ends_with("IEND\xae\x42\x60\x82");
  const auto throw_error = [](png_structp, png_const_charp message) { throw std::runtime_error(message); };
  png_structp png =
      png_create_read_struct(PNG_LIBPNG_VER_STRING, nullptr, throw_error, [](png_structp, png_const_charp) {});
  png_infop info = png_create_info_struct(png);
  const std::shared_ptr<void> cleanup(nullptr, [&](void*) { png_destroy_read_struct(&png, &info, nullptr); });
  png_set_read_fn(png, &bytes, read_bytes);
  png_read_info(png, info);
  Raster raster = empty_raster(png_get_image_height(png, info), png_get_image_width(png, info), 0);
  raster.format = "PNG";
  raster.is_deep = png_get_bit_depth(png, info) > 8;
  png_set_expand(png);
  if (!raster.is_deep) png_set_gray_to_rgb(png);
  const int passes = png_set_interlace_handling(png);
  png_read_update_info(png, info);
  raster.channels = png_get_channels(png, info);
  if (request.header_only) return raster;

  const std::size_t pitch = png_get_rowbytes(png, info);
  std::vector<std::uint8_t> rows(pitch * raster.height);
  for (int row = 0; row < passes * raster.height; ++row) png_read_row(png, &rows[row % raster.height * pitch], nullptr);
  if (is_whole) png_read_end(png, info);  // the orientation may follow the pixels
  raster.orientation = orientation_of(png, info);
  if (raster.is_deep) {
    raster.deep.resize(raster.samples());
    for (std::size_t i = 0; i < raster.deep.size(); ++i) raster.deep[i] = 256 * rows[2 * i] + rows[2 * i + 1];
  } else {
    raster.bytes = std::move(rows);
  }
  return raster;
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
