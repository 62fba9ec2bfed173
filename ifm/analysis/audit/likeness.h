// Whether two thumbnails show the same photograph, though one may be compressed, scaled, mirrored or a little cropped.
#pragma once

#include "ifm/analysis/audit/looks.h"

namespace infoflow::audit {

bool are_near_copies(const Thumbnail& one, const Thumbnail& other);

}  // namespace infoflow::audit
