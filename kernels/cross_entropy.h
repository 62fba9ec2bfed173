// The softmax cross-entropy, and the accuracy, of logits[rows, classes] against i32 labels[rows].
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

struct LabelledLogits {
  In logits, labels;
  In weights;              // optional, fp32 [rows]: factors on the rows' losses
  float smoothing = 0.0F;  // the share of each target that is spread evenly over all classes

  void views(auto&& visit) { visit(logits, labels, weights); }

  INFOFLOW_HD int rows() const { return labels.count; }
  INFOFLOW_HD int classes() const { return logits.count / labels.count; }
  INFOFLOW_HD int label(int row) const { return labels.as<int>()[row]; }
  INFOFLOW_HD bool names_a_class(int row) const { return label(row) >= 0 && label(row) < classes(); }
  INFOFLOW_HD float weight(int row) const { return weights ? weights.as()[row] : 1.0F; }
};

struct CrossEntropyForward {
  static constexpr const char* name = "cross_entropy_forward";
  LabelledLogits batch;
  Out losses;  // fp32 [rows], weighted
  Out mean;    // optional

  void views(auto&& visit) {
    batch.views(visit);
    visit(losses, mean);
  }

  // A label that names no class gives NaN, unless its row has no weight.
  template <class Lanes>
  INFOFLOW_HD float row_loss(int row, Lanes lanes) const {
    if (batch.weight(row) == 0.0F) return 0.0F;
    if (!batch.names_a_class(row)) return NAN;
    const int classes = batch.classes();
    const Softmax softmax(batch.logits, row * classes, classes, lanes);
    float logit = batch.logits.load(row * classes + batch.label(row));
    if (batch.smoothing > 0.0F) {
      // The surprise is linear in the logit, so its mean over the target is that of the target's mean logit.
      float total = 0.0F;
      for (int c = lanes.index(); c < classes; c += lanes.count()) total += batch.logits.load(row * classes + c);
      logit += batch.smoothing * (lanes.sum(total) / static_cast<float>(classes) - logit);
    }
    return batch.weight(row) * softmax.surprise(logit);
  }
};

// Repeats the softmax, so that it need not wait for the forward pass.
struct CrossEntropyBackward {
  static constexpr const char* name = "cross_entropy_backward";
  LabelledLogits batch;
  In dloss;  // of the mean, or of each row's loss
  Sink dlogits;

  void views(auto&& visit) {
    batch.views(visit);
    visit(dloss, dlogits);
  }

  template <class Lanes>
  INFOFLOW_HD void compute_row(int row, Lanes lanes) const {
    const int classes = batch.classes();
    const int label = batch.label(row);
    const float drow = dloss.count > 1 ? dloss.as()[row] : *dloss.as() / static_cast<float>(batch.rows());
    const float scale = batch.weight(row) * drow;
    const float spread = batch.smoothing / static_cast<float>(classes);
    const Softmax softmax(batch.logits, row * classes, classes, lanes);
    for (int c = lanes.index(); c < classes; c += lanes.count()) {
      const float target = c == label ? 1.0F - batch.smoothing + spread : spread;
      dlogits.put(row * classes + c, scale * (softmax.probability(batch.logits.load(row * classes + c)) - target));
    }
  }
};

// The share of rows whose label is the first class with the largest logit. Weights and smoothing play no part.
struct Accuracy {
  static constexpr const char* name = "accuracy";
  LabelledLogits batch;
  Out share;

  void views(auto&& visit) {
    batch.views(visit);
    visit(share);
  }

  // A row that holds a NaN is wrong.
  template <class Lanes>
  INFOFLOW_HD bool is_right(int row, Lanes lanes) const {
    if (!batch.names_a_class(row)) return false;
    const int classes = batch.classes();
    const int label = batch.label(row);
    const float own = batch.logits.load(row * classes + label);
    float defeats = 0.0F;
    for (int c = lanes.index(); c < classes; c += lanes.count()) {
      const float other = batch.logits.load(row * classes + c);
      const bool wins = c < label ? own > other : own >= other;
      defeats += wins ? 0.0F : 1.0F;
    }
    return lanes.sum(defeats) == 0.0F;
  }
  INFOFLOW_HD void finish(int right) const {
    *share.as() = static_cast<float>(right) / static_cast<float>(batch.rows());
  }
};

}  // namespace infoflow::kernels
