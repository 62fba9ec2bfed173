// What a fair sample of a set's files shows.
#pragma once

#include "ifm/data/files/listing.h"

namespace infoflow {

// Of the shorter sides, from the files' headers.
int median_side_of(const Listing& listing);

// `wanted`, with the scale that keeps the contrast of images of over 8 bits, and a background against which what is
// partly transparent can be seen. No image that the data holds out is looked at.
Preprocessing with_levels_of(const Listing& listing, Preprocessing wanted);

}  // namespace infoflow
