// What an image's file says of it, without decoding its pixels.
#pragma once

#include <string>

namespace infoflow::audit {

struct FileFacts {
  int height = 0, width = 0;  // as stored
  std::size_t bytes = 0;
  int quality = 0;     // of a JPEG, or else 0
  std::string format;  // such as "PNG, 16 bits, with alpha"
  std::string camera;  // EXIF's make and model, or nothing
};

FileFacts read_file_facts(std::string_view bytes);

}  // namespace infoflow::audit
