// Images that show the same picture, found without comparing every pair.
#pragma once

#include "ifm/analysis/audit/collection.h"
#include "ifm/analysis/audit/looks.h"

namespace infoflow::audit {

struct CopySet {
  std::vector<int> items;  // at least two, in order
  bool is_exact = false;   // all have the same pixels
  bool crosses_parts = false, differs_in_label = false;
};

// Those that differ in label come first, and then those that cross the parts.
std::vector<CopySet> find_copies(const std::vector<Item>& items, const std::vector<Thumbnail>& thumbnails,
                                 const FeatureTable& features, Device device);

// For each item, the first of those that it is tied to by a copy or by its family.
std::vector<int> units_of(const std::vector<Item>& items, const std::vector<CopySet>& copies);

}  // namespace infoflow::audit
