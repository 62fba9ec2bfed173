// The information-flow loss over maps that belong to another autograd, such as PyTorch's.
//
// The loss is one number, so its gradient is known but for a factor. It is computed at once, as far as the sampled
// features. Neither the maps nor a graph then have to be kept: `spread_gradient` does the rest.
#pragma once

#include "engine/borrowed.h"
#include "ifm/information_flow.h"

namespace infoflow {

struct BorrowedMap {
  StridedMap map;
  bool wants_gradient = false;
};

// One flow from each map to the next.
struct BorrowedFlows {
  std::vector<BorrowedMap> maps;
  std::vector<CriticWeights> critics;  // the weights that are `with_gradient` get theirs
  std::vector<float> weights;          // of each F
  FlowOptions options;
  Tensor seed;               // i32, and chooses the positions
  DType dtype = DType::f32;  // of the critics' arithmetic
};

struct BorrowedLoss {
  Tensor loss;                                          // minus the weighted sum of the bounds
  Tensor bounds;                                        // each flow's F
  std::vector<std::vector<SampledGradient>> gradients;  // of each map; none if it wants none
};

BorrowedLoss evaluate(const BorrowedFlows& flows);

}  // namespace infoflow
