// What was read, in words.
#pragma once

#include "ifm/data/files/image_set.h"

namespace infoflow {

// Fills in the description and the summary, and makes all of the set's text UTF-8. `drawn` are the parts that the data
// did not give.
void describe(ImageSet& set, const Listing& listing, const ImageSetRequest& request, const std::vector<Part>& drawn);

}  // namespace infoflow
