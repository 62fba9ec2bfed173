// The two kinds of convolution that beat oneDNN's on this product's shapes.
#pragma once

#include "kernels/convolution.h"
#include "kernels/cpu/vector/simd.h"

namespace infoflow::kernels::cpu::INFOFLOW_ISA {

// Winograd's F(2x2, 3x3), with 16 products where the direct form has 36.
namespace winograd {
bool handles(const ConvShape& shape);
std::int64_t workspace_floats(const ConvForward& call);
std::int64_t workspace_floats(const ConvBackwardData& call);
std::int64_t workspace_floats(const ConvBackwardWeight& call);
void run(const ConvForward& call);
void run(const ConvBackwardData& call);
void run(const ConvBackwardWeight& call);
}  // namespace winograd

// A first layer, whose few channels would leave most of a vector empty, and a strided layer's weight gradient.
namespace thin {
bool handles(const ConvForward& call);
bool handles(const ConvBackwardWeight& call);
std::int64_t workspace_floats(const ConvForward& call);
std::int64_t workspace_floats(const ConvBackwardWeight& call);
void run(const ConvForward& call);
void run(const ConvBackwardWeight& call);
}  // namespace thin

}  // namespace infoflow::kernels::cpu::INFOFLOW_ISA
