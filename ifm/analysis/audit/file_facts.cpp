#include "ifm/analysis/audit/file_facts.h"

#include <fmt/format.h>
#include <libexif/exif-data.h>

#include <array>
#include <memory>

#include "ifm/data/files/names.h"
#include "ifm/data/files/raster.h"

namespace infoflow::audit {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t kLargestExif = 1 << 16;

// Every format holds EXIF as a TIFF block, and a TIFF file is one. Most have it near the start, and WebP at the end.
std::string_view exif_block(std::string_view bytes) {
  const std::size_t tail = bytes.size() - std::min(bytes.size(), kLargestExif);
  for (const std::string_view region : {bytes.substr(0, 2 * kLargestExif), bytes.substr(tail)}) {
    const std::size_t at = std::min(region.find("II*\0"sv), region.find("MM\0*"sv));
    if (at != std::string_view::npos) return region.substr(at, kLargestExif);
  }
  return {};
}

std::string text_of(const ExifData& data, ExifTag tag) {
  ExifEntry* entry = exif_content_get_entry(data.ifd[EXIF_IFD_0], tag);
  if (entry == nullptr) return "";
  std::array<char, 64> buffer{};
  const std::string_view text = exif_entry_get_value(entry, buffer.data(), buffer.size());
  return as_utf8(text.substr(0, text.find_last_not_of(' ') + 1));
}

std::string camera_in(std::string_view exif) {
  if (exif.empty()) return "";
  const std::string block = std::string("Exif\0\0"sv).append(exif);
  const std::unique_ptr<ExifData, void (*)(ExifData*)> data(
      exif_data_new_from_data(reinterpret_cast<const unsigned char*>(block.data()), block.size()), exif_data_unref);
  if (!data) return "";
  const std::string make = text_of(*data, EXIF_TAG_MAKE);
  const std::string model = text_of(*data, EXIF_TAG_MODEL);
  if (model.empty() || model.starts_with(make)) return model.empty() ? make : model;
  return fmt::format("{} {}", make, model);
}

}  // namespace

FileFacts read_file_facts(std::string_view bytes) {
  const Raster header = decode_raster(bytes, {.header_only = true});
  return {.height = header.height,
          .width = header.width,
          .bytes = bytes.size(),
          .quality = header.quality,
          .format = fmt::format("{}{}{}", header.format, header.is_deep ? ", over 8 bits" : "",
                                header.has_alpha() ? ", with alpha" : ""),
          .camera = camera_in(exif_block(bytes))};
}

}  // namespace infoflow::audit
