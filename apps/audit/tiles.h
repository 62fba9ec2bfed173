// An audit's images with their captions, as HTML.
#pragma once

#include "ifm/analysis/audit/copies.h"

namespace infoflow::audit {

struct TileOptions {
  std::string note;  // under the label
  bool is_marked = false;
  bool keeps_shape = false;  // it comes from the file, and is not the square that a model sees
  int side = 128;
};

// Its label is its caption, and its name shows under the pointer.
std::string tile(const Collection& collection, int item, const TileOptions& options);
// `kind` is a further class of the style sheet.
std::string sheet(const std::string& tiles, std::string_view kind = "");

// At most so many, spread evenly over the list.
std::vector<int> spread_over(const std::vector<int>& items, std::size_t most);
// At most so many, with as many labels and parts as they can have.
std::vector<int> telling_members(const Collection& collection, const CopySet& set, std::size_t most);

}  // namespace infoflow::audit
