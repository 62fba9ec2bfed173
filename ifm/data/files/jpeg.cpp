// libjpeg reports errors through callbacks that must not return. Ours throw.
// clang-format off
#include <cstdio>  // before jpeglib.h, which needs FILE
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <numeric>

#include "ifm/data/files/raster.h"

namespace infoflow {
namespace {

using namespace std::string_view_literals;

[[noreturn]] void throw_error(j_common_ptr state) {
  std::array<char, JMSG_LENGTH_MAX> message{};
  state->err->format_message(state, message.data());
  throw std::runtime_error(message.data());
}

// libjpeg only warns of lost data, and fills it with grey.
void on_message(j_common_ptr state, int level) {
  const int code = state->err->msg_code;
  const bool harmless = code == JWRN_EXTRANEOUS_DATA || code == JWRN_JFIF_MAJOR || code == JWRN_NOT_SEQUENTIAL ||
                        code == JWRN_ADOBE_XFORM;
  if (level < 0 && !harmless) throw_error(state);
}

// What follows `opening` in the first of the saved markers that has it.
std::string_view marker_text(const jpeg_decompress_struct& state, std::string_view opening) {
  for (jpeg_saved_marker_ptr marker = state.marker_list; marker != nullptr; marker = marker->next) {
    const std::string_view text(reinterpret_cast<const char*>(marker->data), marker->data_length);
    if (text.starts_with(opening)) return text.substr(opening.size());
  }
  return {};
}

// From the first two rows of the table for brightness, which are the last to be clipped at a low quality.
int quality_of(const JQUANT_TBL* table) {
  constexpr double kSumAtFifty = 485;
  if (table == nullptr) return 0;
  const double scale = 100 * std::accumulate(table->quantval, table->quantval + 2 * DCTSIZE, 0) / kSumAtFifty;
  return std::max(1, static_cast<int>(std::lround(scale <= 100 ? 100 - scale / 2 : 5000 / scale)));
}

}  // namespace

Raster decode_jpeg(std::string_view bytes, const RasterRequest& request) {
  jpeg_error_mgr errors{};
  jpeg_decompress_struct state{.err = jpeg_std_error(&errors)};
  errors.error_exit = throw_error;
  errors.emit_message = on_message;
  jpeg_create_decompress(&state);
  const std::shared_ptr<jpeg_decompress_struct> cleanup(&state, jpeg_destroy_decompress);
  jpeg_mem_src(&state, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
  jpeg_save_markers(&state, JPEG_APP0 + 1, 0xffff);
  jpeg_read_header(&state, TRUE);
  Raster raster = empty_raster(state.image_height, state.image_width, 3);
  raster.format = "JPEG";
  raster.quality = quality_of(state.quant_tbl_ptrs[0]);
  if (request.header_only) return raster;
  raster.orientation = orientation_in(marker_text(state, "Exif\0\0"sv), marker_text(state, "http://ns.adobe.com/xap/"));

  const bool cmyk = state.num_components == 4;
  state.out_color_space = cmyk ? JCS_CMYK : JCS_RGB;
  const unsigned shorter = std::min(state.image_height, state.image_width);
  const unsigned least = request.least_side;
  state.scale_num = state.scale_denom = 1;
  while (least > 0 && state.scale_denom < 8 && shorter >= 2 * state.scale_denom * least) state.scale_denom *= 2;
  jpeg_start_decompress(&state);
  raster.height = static_cast<int>(state.output_height);
  raster.width = static_cast<int>(state.output_width);
  raster.bytes.resize(raster.samples());
  std::vector<std::uint8_t> inks(cmyk ? 4 * raster.width : 0);
  for (std::uint8_t* row = raster.bytes.data(); state.output_scanline < state.output_height; row += 3 * raster.width) {
    std::uint8_t* target = cmyk ? inks.data() : row;
    jpeg_read_scanlines(&state, &target, 1);
    // Writers follow Photoshop, and store the inks inverted.
    for (int i = 0; cmyk && i < 3 * raster.width; ++i) {
      row[i] = (inks[i / 3 * 4 + i % 3] * inks[i / 3 * 4 + 3] + 127) / 255;
    }
  }
  return raster;
}

}  // namespace infoflow
