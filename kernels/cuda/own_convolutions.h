// The convolutions for which our kernels beat cuDNN's deterministic ones. Those are the small maps with few channels,
// where latency rules, where the channels do not fill a tile, or where a long sum has few outputs.
#pragma once

#include "kernels/convolution.h"
#include "kernels/cuda/runtime.h"

namespace infoflow::kernels::cuda {

// Each leaves one part of a sum for each block, in the workspace: the weight's gradient as [parts, weights], or the
// moments' sums as in channel_sums.cuh. `parts` is zero for a call that the kernel does not take.
template <class Call>
struct OwnKernel {
  int (*parts)(const Call& call);
  void (*launch)(const Call& call);
};

// bf16, 3x3 and keeping the map's size, on tensor cores.
extern const OwnKernel<ConvForward> kHaloForward;
extern const OwnKernel<ConvBackwardData> kHaloBackwardData;
extern const OwnKernel<ConvBackwardWeight> kHaloBackwardWeight;

// The same for a first layer, with three channels or fewer.
extern const OwnKernel<ConvForward> kThinForward;
extern const OwnKernel<ConvBackwardWeight> kThinBackwardWeight;

// fp32, with any window.
extern const OwnKernel<ConvBackwardWeight> kFp32BackwardWeight;

}  // namespace infoflow::kernels::cuda
