#include "ifm/cache_folder.h"

#include <cstdlib>

#include "engine/error.h"

namespace infoflow {

Path cache_folder(const Path& chosen) {
  if (!chosen.empty()) return chosen;
  if (const char* cache = std::getenv("XDG_CACHE_HOME"); cache != nullptr && *cache != 0) {
    return Path(cache) / "infoflow";
  }
  const char* home = std::getenv("HOME");
  require(home != nullptr && *home != 0, "HOME is not set, so name a cache folder with --cache");
  return Path(home) / ".cache/infoflow";
}

}  // namespace infoflow
