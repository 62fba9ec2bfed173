// From a model's coarse map to the pixels of the image that it was asked about.
#pragma once

#include "engine/safetensors.h"
#include "ifm/data/image.h"

namespace infoflow {

// A value for each pixel of the upright `image`, of which the model saw what `input` keeps. It is 1 at the map's
// peak, and 0 where the map is least or speaks against the class. It is NaN where the model does not look.
HostTensor heat_over(const Image& image, const HostTensor& map, const Preprocessing& input);

}  // namespace infoflow
