// Heat, drawn over the image that it belongs to.
#pragma once

#include "engine/safetensors.h"
#include "ifm/data/image.h"

namespace infoflow {

// `heat` is from `heat_over`. What the model does not see is pale.
Image overlaid(const Image& image, const HostTensor& heat);

}  // namespace infoflow
