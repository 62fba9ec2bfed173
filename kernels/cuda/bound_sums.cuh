// The sums of a bound, over a warp.
#pragma once

#include "kernels/cuda/common.cuh"
#include "kernels/objective.h"

namespace infoflow::kernels::cuda {

INFOFLOW_DEVICE BoundSums warp_total(const BoundSums& sums) {
  float peak = sums.log_scale;
#pragma unroll
  for (int distance = kWarp / 2; distance > 0; distance /= 2) peak = fmaxf(peak, shuffle_xor(peak, distance));
  return {warp_sum(sums.joint), warp_sum(sums.marginal * expf(sums.log_scale - peak)), peak};
}

}  // namespace infoflow::kernels::cuda
