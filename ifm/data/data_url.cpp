#include "ifm/data/data_url.h"

// clang-format off
#include <cstdio>  // before jpeglib.h, which needs FILE
#include <jpeglib.h>
// clang-format on
#include <openssl/evp.h>

#include <cstdlib>
#include <memory>

#include "engine/error.h"

namespace infoflow {
namespace {

constexpr int kJpegQuality = 80;

std::string data_url(std::string_view type, std::string_view bytes) {
  std::string text(4 * ((bytes.size() + 2) / 3) + 1, '\0');
  text.resize(EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                              reinterpret_cast<const unsigned char*>(bytes.data()), static_cast<int>(bytes.size())));
  return fmt::format("data:image/{};base64,{}", type, text);
}

}  // namespace

std::string encode_jpeg(const Image& image, int quality) {
  jpeg_error_mgr errors{};
  jpeg_compress_struct state{.err = jpeg_std_error(&errors)};
  errors.error_exit = [](j_common_ptr /*state*/) { fail("cannot encode a JPEG"); };
  jpeg_create_compress(&state);
  const std::shared_ptr<jpeg_compress_struct> cleanup(&state, jpeg_destroy_compress);
  unsigned char* bytes = nullptr;
  unsigned long size = 0;
  jpeg_mem_dest(&state, &bytes, &size);
  state.image_height = image.height;
  state.image_width = image.width;
  state.input_components = 3;
  state.in_color_space = JCS_RGB;
  jpeg_set_defaults(&state);
  jpeg_set_quality(&state, quality, TRUE);
  state.optimize_coding = TRUE;
  jpeg_start_compress(&state, TRUE);
  std::vector<std::uint8_t> pixels = image.pixels;  // libjpeg asks for rows that it could write to
  for (std::size_t y = 0; y < state.image_height; ++y) {
    JSAMPROW row = &pixels[3 * y * image.width];
    jpeg_write_scanlines(&state, &row, 1);
  }
  jpeg_finish_compress(&state);
  const std::unique_ptr<unsigned char, void (*)(void*)> owned(bytes, std::free);
  return {reinterpret_cast<const char*>(bytes), size};
}

std::string png_data_url(const Image& image) { return data_url("png", encode_png(image)); }

std::string jpeg_data_url(const Image& image) { return data_url("jpeg", encode_jpeg(image, kJpegQuality)); }

}  // namespace infoflow
