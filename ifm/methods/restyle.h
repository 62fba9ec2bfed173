// The augmentation that makes shape and texture disagree, from pixels alone.
#pragma once

#include "engine/ops.h"

namespace infoflow {

struct Restyled {
  Tensor images;          // each with its own shapes, in the texture statistics of the batch's next image
  Tensor texture_labels;  // the label of that one
};

// `images` are square. An image's spectrum moves towards its partner's by its one of the fp32 `strengths`, where 1 is
// all of the way.
Restyled restyle(const Tensor& images, const Tensor& labels, const Tensor& strengths);

}  // namespace infoflow
