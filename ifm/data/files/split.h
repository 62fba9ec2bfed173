// Draws the held-out parts that the data does not give.
#pragma once

#include "ifm/data/files/listing.h"

namespace infoflow {

// Fills each missing held-out part with a tenth of each group's training images, chosen by their names and the seed.
// A family, and the copies of one picture, go to one part. Returns the parts that it filled.
std::vector<Part> complete_split(Listing& listing, int seed);

}  // namespace infoflow
