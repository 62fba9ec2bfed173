// Whether training may mirror a set's images. That helps with photographs, and ruins letters, arrows and slanted lines.
#pragma once

#include "ifm/data/source.h"

namespace infoflow {

struct MirrorVerdict {
  bool is_harmless = false;
  std::string reason;
};

// Trains a small network briefly, with no mirroring, and sees whether it still knows the mirrored validation images.
MirrorVerdict try_mirroring(const Settings& settings, const Dataset& data, const Watch& watch);

}  // namespace infoflow
