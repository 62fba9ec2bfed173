// Convolutions and matrix products through oneDNN. Primitives are cached by shape.
#pragma once

#include "kernels/convolution.h"
#include "kernels/gemm.h"

namespace infoflow::kernels::cpu::onednn {

// Whether oneDNN multiplies with wider instructions than our kernels do, such as AMX.
bool is_wider(DType dtype);

// For ConvForward (without its moments), ConvBackwardData, ConvBackwardWeight and Gemm.
template <class Call>
std::int64_t workspace_floats(const Call& call);
template <class Call>
void run(const Call& call);

}  // namespace infoflow::kernels::cpu::onednn
