// Images that are decoded once, and kept on disk as squares of one size. docs/data.md describes the file.
#pragma once

#include <memory>
#include <vector>

#include "engine/files.h"

namespace infoflow {

class ImageCache {
 public:
  struct Request {
    Path folder;       // empty for the user's own cache folder
    std::string name;  // the same for each use of a data set
    int side;
    std::function<void(const std::string&)> say;
  };

  // Decodes, in parallel, those of the `count` files that are new or have changed. Names any that cannot be read.
  ImageCache(const Request& request, int count, const std::function<Path(int)>& path_of);

  // Any thread may call this.
  void read(int image, std::span<std::uint8_t> pixels) const { file_->read_at(image * record_bytes_, pixels); }
  // Of the files' content.
  std::uint32_t checksum() const { return checksum_; }

 private:
  std::uint64_t record_bytes_;
  std::unique_ptr<FileHandle> file_;
  std::uint32_t checksum_ = 0;
};

// Calls `body` for each index on all threads. Returns the message of each call that threw, in order.
std::vector<std::string> failures_in_parallel(int count, const std::function<void(int)>& body);

}  // namespace infoflow
