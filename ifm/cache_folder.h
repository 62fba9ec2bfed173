// Where whatever can be made or fetched again is kept.
#pragma once

#include "engine/files.h"

namespace infoflow {

// `chosen`, or the user's cache folder if that is empty. It may not exist yet.
Path cache_folder(const Path& chosen);

}  // namespace infoflow
