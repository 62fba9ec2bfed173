// One file over HTTP or HTTPS.
#pragma once

#include <cstdint>
#include <map>

#include "engine/files.h"

namespace infoflow {

struct DownloadRequest {
  std::string address;
  std::string token;        // for the address's own host alone, and not for one that it redirects to
  long patience_seconds{};  // for a server that has stopped sending
  std::function<void(std::uint64_t done, std::uint64_t total)> progress;
};

struct DownloadReply {
  std::string failure;  // empty if the whole file came
  long status = 0;      // HTTP's; zero if no server answered
  // By their names in lower case. A redirect's headers stay, unless a later reply has the same ones.
  std::map<std::string, std::string> headers;
};

// Asks for the headers alone.
DownloadReply ask_for_headers(const DownloadRequest& request);
// Throws only if the file cannot be written, or if `progress` throws.
DownloadReply download(const DownloadRequest& request, const Path& to);

}  // namespace infoflow
