// A set of images, which knows each by its file and by its pixels.
#pragma once

#include <unordered_set>

#include "ifm/data/schema.h"

namespace infoflow {

class Pictures {
 public:
  void add(const Identity& identity) { hashes_.insert({identity.file, identity.pixels}); }
  bool has(const Identity& identity) const {
    return hashes_.contains(identity.file) || hashes_.contains(identity.pixels);
  }

 private:
  std::unordered_set<std::uint64_t> hashes_;
};

}  // namespace infoflow
