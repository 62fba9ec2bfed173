// Our tensor-core kernels for bf16 3x3 convolutions that keep the map's size, on small maps with few channels.
// There a library's kernels are bound by latency, and they cannot take three channels or sum the moments.
#pragma once

#include "kernels/convolution.h"

namespace infoflow::kernels::cuda::direct {

bool handles(const ConvForward& call);
bool handles(const ConvBackwardData& call);
bool handles(const ConvBackwardWeight& call);

int workspace_floats(const ConvForward& call);
int workspace_floats(const ConvBackwardWeight& call);

void run(const ConvForward& call);
void run(const ConvBackwardData& call);
void run(const ConvBackwardWeight& call);

}  // namespace infoflow::kernels::cuda::direct
