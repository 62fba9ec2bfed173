// Weights from the Hugging Face hub, which are downloaded once and kept in the cache.
#pragma once

#include <cstdint>

#include "engine/files.h"

namespace infoflow {

struct HubOptions {
  Path cache;  // empty for the user's cache folder
  // Called often during a download, with counts of bytes. `total` is zero while it is unknown, and equals `done` in the
  // last call. It may throw to stop the download.
  std::function<void(const std::string& name, std::uint64_t done, std::uint64_t total)> progress;
};

// The file that `init` names, which is either a path or `hf:OWNER/NAME`. A download follows HF_ENDPOINT, HF_TOKEN,
// HF_HUB_OFFLINE and HF_HUB_DOWNLOAD_TIMEOUT.
Path weights_file(const std::string& init, const HubOptions& options);

}  // namespace infoflow
