// Which patches of an image are its scene, and which its subject.
#pragma once

#include "ifm/analysis/audit/collection.h"
#include "ifm/analysis/audit/edits.h"

namespace infoflow::audit {

// The patches that are more like the scene's features than like the subject's. The collection must have scenes.
std::vector<Mask> scene_masks(const Collection& collection, const std::vector<int>& items, const Watch& watch);

}  // namespace infoflow::audit
