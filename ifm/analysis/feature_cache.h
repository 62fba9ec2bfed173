// A frozen backbone's features on disk, by the hash of each image's pixels. docs/data.md describes the file.
#pragma once

#include <unordered_map>

#include "ifm/network.h"

namespace infoflow {

// Changes with anything that changes an image's features: the weights, the preprocessing and the arithmetic.
std::uint64_t backbone_key(const Network& network, const Settings& settings, const Preprocessing& input);

// Processes may share one file, and each sees what was there when it opened it.
class FeatureCache {
 public:
  // `chosen_folder` is empty for the user's own cache folder.
  FeatureCache(const Path& chosen_folder, std::uint64_t key, int columns);

  // Returns false if the image is absent, or if its record is damaged.
  bool read(std::uint64_t pixels, std::span<float> values) const;
  // `values` has a row for each of the images.
  void add(const std::vector<std::uint64_t>& pixels, std::span<const float> values) const;

 private:
  std::uint64_t record_bytes() const;

  int columns_;
  Path path_;
  FileHandle file_;
  std::unordered_map<std::uint64_t, std::uint64_t> offsets_;
};

}  // namespace infoflow
