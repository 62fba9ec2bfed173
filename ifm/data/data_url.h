// An image as an address that holds its own bytes, for a page that needs no other file.
#pragma once

#include "ifm/data/image.h"

namespace infoflow {

// The quality is from 1 to 100.
std::string encode_jpeg(const Image& image, int quality);

// Exact, for small images and for maps.
std::string png_data_url(const Image& image);
// About a tenth of the size, for photographs.
std::string jpeg_data_url(const Image& image);

}  // namespace infoflow
