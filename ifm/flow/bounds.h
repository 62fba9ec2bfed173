// Lower bounds F on mutual information, as differentiable fp32 scalars.
#pragma once

#include "engine/tensor.h"
#include "kernels/objective.h"

namespace infoflow {

using kernels::Bound;

// F, from the fp32 scores[..., 2] of joint and marginal pairs.
Tensor information_bound(const Tensor& scores, Bound bound);
// InfoNCE, from the scores[..., K, K] of each x with each z. The joint pairs are on the diagonal.
Tensor info_nce(const Tensor& scores);

}  // namespace infoflow
