// Images that are decoded once, and kept on disk as squares of one size. docs/data.md describes the file.
#pragma once

#include <memory>

#include "ifm/data/files/listing.h"

namespace infoflow {

class ImageCache {
 public:
  // Decodes, in parallel, the files that are new or have changed. Its records are in the listing's order. A few files
  // may be broken, and many are refused.
  ImageCache(const Listing& listing, const Preprocessing& input, const ImageSetRequest& request);

  Path path_of(int record) const { return root_ / names_[record]; }
  // Why the file cannot be read, or nothing.
  const std::string& failure(int record) const { return failures_[record]; }
  Identity identity(int record) const { return entries_[record].identity; }
  // The CRC-32 of the file.
  std::uint64_t checksum(int record) const { return entries_[record].checksum; }
  // Mends a record that is damaged. Any thread may call this.
  void read(int record, std::span<std::uint8_t> pixels) const;

 private:
  // One for each record, after all of the pixels. That of a broken file is all zeros.
  struct Entry {
    std::uint64_t stamp = 0, checksum = 0;
    Identity identity;
    std::uint64_t seal = 0;  // the hash of the rest

    std::uint64_t hash() const;
  };

  std::vector<Entry> stored_entries() const;
  void rebuild(const std::vector<std::uint64_t>& stamps, const ImageSetRequest& request);
  // Empty, with a failure noted, if the file is broken.
  std::vector<std::uint8_t> decode(int record, std::uint64_t stamp);
  void require_few_failures() const;

  Path root_, path_;
  std::vector<std::string> names_, failures_;
  Preprocessing input_;
  std::uint64_t record_bytes_;
  std::vector<Entry> entries_;
  std::unique_ptr<FileHandle> file_;
};

}  // namespace infoflow
