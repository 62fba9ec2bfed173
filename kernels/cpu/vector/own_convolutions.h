// Our three kinds of convolution.
#pragma once

#include "kernels/convolution.h"
#include "kernels/cpu/vector/ending.h"

namespace infoflow::kernels::cpu::INFOFLOW_ISA {

// For 3x3 filters, with less than half of the direct form's products.
namespace winograd {
bool handles(const ConvShape& shape, DType dtype);
std::int64_t workspace_floats(const ConvForward& call);
std::int64_t workspace_floats(const ConvBackwardData& call);
std::int64_t workspace_floats(const ConvBackwardWeight& call);
void run(const ConvForward& call, const Ending& ending);
void run(const ConvBackwardData& call);
void run(const ConvBackwardWeight& call);
}  // namespace winograd

// A first layer, whose few channels would leave most of a vector empty.
namespace thin {
bool handles(const ConvShape& shape);
std::int64_t workspace_floats(const ConvForward& call);
std::int64_t workspace_floats(const ConvBackwardWeight& call);
void run(const ConvForward& call, const Ending& ending);
void run(const ConvBackwardWeight& call);
}  // namespace thin

// For any window and stride.
namespace direct {
bool handles(const ConvShape& shape);
std::int64_t workspace_floats(const ConvForward& call);
std::int64_t workspace_floats(const ConvBackwardData& call);
std::int64_t workspace_floats(const ConvBackwardWeight& call);
void run(const ConvForward& call, const Ending& ending);
void run(const ConvBackwardData& call);
void run(const ConvBackwardWeight& call);
}  // namespace direct

}  // namespace infoflow::kernels::cpu::INFOFLOW_ISA
