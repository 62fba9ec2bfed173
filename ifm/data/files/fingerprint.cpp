#include "ifm/data/files/fingerprint.h"

#include <fmt/format.h>

#include <sstream>

#include "engine/checksum.h"
#include "ifm/data/files/hash.h"
#include "ifm/data/files/image_set.h"

namespace infoflow {
namespace {

enum Field : std::uint8_t { kImages, kContent, kLabelsAndParts, kGroups };

std::vector<std::string> fields_of(const std::string& fingerprint) {
  std::istringstream text(fingerprint);
  std::vector<std::string> fields;
  for (std::string field; std::getline(text, field, '-');) fields.push_back(field);
  fields.resize(kGroups + 1);
  return fields;
}

}  // namespace

std::string fingerprint_of(const Listing& listing, const ImageCache& cache) {
  std::vector<std::uint64_t> files;
  std::vector<int> facts;
  std::vector<int> cues;
  for (const ListedImage& image : listing.images) {
    files.push_back(listing.rules >= 2 ? image.identity.file : cache.checksum(image.record));
    facts.insert(facts.end(), {image.label, static_cast<int>(image.part.value_or(Part::train))});
    cues.push_back(image.cue);
  }
  if (listing.rules < 2) return fmt::format("{}-{:08x}-{:08x}", files.size(), checksum_of(files), checksum_of(facts));
  return fmt::format("{}-{:016x}-{:016x}-{:016x}", files.size(), hash_of(files), hash_of(facts), hash_of(cues));
}

std::string fingerprint_difference(const std::string& then, const std::string& now) {
  const std::vector<std::string> before = fields_of(then);
  const std::vector<std::string> after = fields_of(now);
  if (before[kLabelsAndParts].empty() || after[kLabelsAndParts].empty()) return "its digits or its textures differ";
  if (before[kImages] != after[kImages])
    return fmt::format("it had {} images, and has {}", before[kImages], after[kImages]);
  if (before[kContent] != after[kContent]) return "an image has changed, or has been renamed";
  if (before[kGroups] == after[kGroups]) return "a label or the split has changed";
  return "an attribute has changed, and so have the groups";
}

}  // namespace infoflow
