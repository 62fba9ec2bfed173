#include "engine/ops/support.h"
#include "kernels/cross_entropy.h"

namespace infoflow {
namespace {

void require_labelled(const char* op, const Tensor& logits, const Tensor& labels) {
  ops::require_floats(op, {logits});
  require(logits.rank() == 2 && labels.dtype() == DType::i32 && labels.count() == logits.extent(0) &&
              labels.device().backend == logits.device().backend,
          "{} needs logits of [rows, classes] and an i32 label for each row, not {} and {}", op,
          to_string(logits.shape()), to_string(labels.shape()));
}

Tensor softmax_loss(const Tensor& logits, const Tensor& labels, const CrossEntropyOptions& options, bool averaged) {
  const auto scored = [=] {
    return kernels::LabelledLogits{
        .logits = logits.in(), .labels = labels.in(), .weights = options.weights.in(), .smoothing = options.smoothing};
  };
  const Tensor losses = ops::empty_floats(logits, {labels.count()});
  const Tensor mean = averaged ? ops::empty_floats(logits, {}) : Tensor();
  launch(logits.device(), kernels::CrossEntropyForward{.batch = scored(), .losses = losses.out(), .mean = mean.out()});
  Tensor result = averaged ? mean : losses;
  record_backward(result, {logits}, [=](const Tensor& dloss) {
    launch(logits.device(),
           kernels::CrossEntropyBackward{.batch = scored(), .dloss = dloss.in(), .dlogits = gradient_sink(logits)});
  });
  return result;
}

}  // namespace

Tensor cross_entropy(const Tensor& logits, const Tensor& labels, const CrossEntropyOptions& options) {
  require_labelled("cross_entropy", logits, labels);
  const Tensor& weights = options.weights;
  require(!weights || (weights.dtype() == DType::f32 && weights.count() == labels.count() &&
                       weights.device().backend == logits.device().backend),
          "cross_entropy needs an fp32 weight for each of the {} rows, on their device, not {}", labels.count(),
          to_string(weights.shape()));
  require(options.smoothing >= 0.0F && options.smoothing <= 1.0F, "label smoothing must be from 0 to 1, not {}",
          options.smoothing);
  return softmax_loss(logits, labels, options, true);
}

Tensor row_cross_entropy(const Tensor& logits, const Tensor& labels) {
  require_labelled("row_cross_entropy", logits, labels);
  return softmax_loss(logits, labels, {}, false);
}

Tensor accuracy(const Tensor& logits, const Tensor& labels) {
  require_labelled("accuracy", logits, labels);
  Tensor share = ops::empty_floats(logits, {});
  launch(logits.device(),
         kernels::Accuracy{.batch = {.logits = logits.in(), .labels = labels.in()}, .share = share.out()});
  return share;
}

}  // namespace infoflow
