// Where in the picture the class can be read, whatever the rest of it shows: a stamp, a tag or a ruler.
#pragma once

#include <optional>

#include "ifm/analysis/audit/halves.h"
#include "ifm/analysis/audit/looks.h"
#include "ifm/analysis/feature_table.h"

namespace infoflow::audit {

struct Place {
  enum class Reading : std::uint8_t {
    colours,  // each cell of a thumbnail as it is, which suits a solid patch
    marks     // less its neighbours, which suits writing and whatever is faint or thin
  };

  Reading reading = Reading::colours;
  std::string name;         // such as "The top left corner"
  bool is_compact = false;  // it lies in one ninth of the picture, or along one edge
  std::vector<float> map;   // for each cell, the share of its variance that the class explains
  std::vector<bool> mask;   // the cells that cover it, with a margin
  std::vector<int> spots;   // the most telling of a thumbnail's values
};

// Nothing, if the class can be read about as well anywhere.
std::optional<Place> find_place(const std::vector<Thumbnail>& thumbnails, const Half& half, Place::Reading reading);

// A row for each thumbnail, and a column for each spot.
FeatureTable read_place(const std::vector<Thumbnail>& thumbnails, const Place& place);

}  // namespace infoflow::audit
