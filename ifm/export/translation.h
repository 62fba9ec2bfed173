// A function of the engine's ops as ONNX, for a batch of any size.
#pragma once

#include <functional>

#include "ifm/export/value.h"

namespace infoflow::onnx {

// `image` is the shape of one image of `input`. Refuses, by name, an op that the result needs and that has no
// translation, or that does not treat each image by itself.
Value translate(const std::function<Tensor(const Tensor&)>& function, const Value& input, Shape image);

}  // namespace infoflow::onnx
