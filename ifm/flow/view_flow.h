// The information-flow loss across two views of each image. The features at a position of one view must pick the other
// view's summary out of those of the whole batch, so they must keep whatever tells images apart and survives a view.
#pragma once

#include "engine/layers.h"

namespace infoflow {

struct ViewFlowOptions {
  int samples = 16;                 // positions in each view; a map with no more than this gives all
  std::vector<int> critic = {128};  // hidden widths of the two projections
  float temperature = 0.2F;         // divides their cosines
};

class ViewFlow : public Module {
 public:
  ViewFlow(Initializer& initializer, int channels, int summary_channels, ViewFlowOptions options = {});

  // InfoNCE's F, in nats and at most log(images). Both maps hold each image's first view, and then each one's second.
  // A view's summary is the mean of `last`, which may be `map` itself.
  Tensor operator()(const Tensor& map, const Tensor& last, const Draw& draw) const;

 private:
  ViewFlowOptions options_;
  Mlp positions_, summaries_;
};

}  // namespace infoflow
