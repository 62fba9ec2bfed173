// Tells whether a set of image files is the one that a run was trained on.
#pragma once

#include "ifm/data/files/image_cache.h"

namespace infoflow {

// Its fields, between hyphens: the number of images, their content, their labels and parts, and from rules 2 on their
// groups. The listing is split, and has no broken file.
std::string fingerprint_of(const Listing& listing, const ImageCache& cache);

}  // namespace infoflow
