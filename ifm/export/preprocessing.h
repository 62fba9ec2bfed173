// From images of any size to the network's input, with the same bytes on the way as ifm/data/resize.cpp gives.
#pragma once

#include "ifm/data/schema.h"
#include "ifm/export/file.h"

namespace infoflow::onnx {

// Bytes or, if the run has chosen levels of its own for deep images, their samples in fp32.
Port image_port(const Preprocessing& input);
// fp32 [batch, size, size, 3].
Value preprocess(const Port& image, const Preprocessing& input);

}  // namespace infoflow::onnx
