// A listing in a form that tests can compare.
#pragma once

#include <fmt/format.h>

#include "ifm/data/files/listing.h"

namespace infoflow {

// Such as "a.png cat 1 0": the name, the class, the cue and the part.
inline std::vector<std::string> lines_of(const Listing& listing) {
  std::vector<std::string> lines;
  lines.reserve(listing.images.size());
  for (const ListedImage& image : listing.images) {
    lines.push_back(fmt::format("{} {} {} {}", image.name, listing.schema.label.values[image.label], image.cue,
                                image.part ? static_cast<int>(*image.part) : -1));
  }
  return lines;
}

}  // namespace infoflow
