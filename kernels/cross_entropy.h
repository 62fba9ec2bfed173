// The mean softmax cross-entropy of logits[rows, classes] against i32 labels[rows].
#pragma once

#include <cmath>

#include "kernels/view.h"

namespace infoflow::kernels {

// One row's softmax, shared by `lanes` workers. `Lanes` has index(), count(), and max() and sum() across them.
struct Softmax {
  float peak, total = 0.0F;

  template <class Lanes>
  INFOFLOW_HD Softmax(const In& logits, int offset, int classes, Lanes lanes) : peak(logits.load(offset)) {
    for (int c = lanes.index(); c < classes; c += lanes.count()) peak = fmaxf(peak, logits.load(offset + c));
    peak = lanes.max(peak);
    for (int c = lanes.index(); c < classes; c += lanes.count()) total += expf(logits.load(offset + c) - peak);
    total = lanes.sum(total);
  }
  INFOFLOW_HD float probability(float logit) const { return expf(logit - peak) / total; }
  INFOFLOW_HD float surprise(float logit) const { return logf(total) + (peak - logit); }
};

struct CrossEntropyForward {
  static constexpr const char* name = "cross_entropy_forward";
  In logits, labels;
  Out loss;
  Out workspace;

  void views(auto&& visit) { visit(logits, labels, loss, workspace); }

  // A label that names no class gives NaN.
  template <class Lanes>
  INFOFLOW_HD float row_loss(int row, Lanes lanes) const {
    const int classes = logits.count / labels.count;
    const int label = labels.as<int>()[row];
    const Softmax softmax(logits, row * classes, classes, lanes);
    return label >= 0 && label < classes ? softmax.surprise(logits.load(row * classes + label)) : NAN;
  }
};

// Repeats the softmax, so that it need not wait for the forward pass.
struct CrossEntropyBackward {
  static constexpr const char* name = "cross_entropy_backward";
  In logits, labels, dloss;
  Sink dlogits;

  void views(auto&& visit) { visit(logits, labels, dloss, dlogits); }

  template <class Lanes>
  INFOFLOW_HD void compute_row(int row, Lanes lanes) const {
    const int classes = logits.count / labels.count;
    const int label = labels.as<int>()[row];
    const float scale = *dloss.as() / static_cast<float>(labels.count);
    const Softmax softmax(logits, row * classes, classes, lanes);
    for (int c = lanes.index(); c < classes; c += lanes.count()) {
      const float probability = softmax.probability(logits.load(row * classes + c));
      dlogits.put(row * classes + c, scale * (c == label ? probability - 1.0F : probability));
    }
  }
};

}  // namespace infoflow::kernels
