#include <cmath>

#include "engine/ops/support.h"
#include "kernels/cross_entropy.h"

namespace infoflow {

Tensor cross_entropy(const Tensor& logits, const Tensor& labels) {
  ops::require_floats("cross_entropy", {logits});
  require(logits.rank() == 2 && labels.dtype() == DType::i32 && labels.count() == logits.extent(0) &&
              labels.device().backend == logits.device().backend,
          "cross_entropy needs logits of [rows, classes] and an i32 label for each row, not {} and {}",
          to_string(logits.shape()), to_string(labels.shape()));
  Tensor loss = ops::empty_floats(logits, {});
  launch(logits.device(), kernels::CrossEntropyForward{logits.in(), labels.in(), loss.out()});
  record_backward(loss, {logits}, [=](const Tensor& dloss) {
    launch(logits.device(), kernels::CrossEntropyBackward{logits.in(), labels.in(), dloss.in(), gradient_sink(logits)});
  });
  return loss;
}

Tensor information_bound(const Tensor& scores, Bound bound) {
  require(scores && scores.dtype() == DType::f32 && scores.extent(-1) == 2,
          "information_bound needs fp32 scores of [..., 2], not {}", to_string(scores.shape()));
  Tensor value = ops::empty_floats(scores, {});
  const Tensor normalizer = ops::empty_floats(scores, {2});
  launch(scores.device(), kernels::BoundForward{bound, scores.in(), value.out(), normalizer.out()});
  record_backward(value, {scores}, [=](const Tensor& dvalue) {
    const kernels::In needed = takes_log_of_mean(bound) ? normalizer.in() : kernels::In{};
    launch(scores.device(), kernels::BoundBackward{bound, scores.in(), needed, dvalue.in(), gradient_sink(scores)});
  });
  return value;
}

// Each x must pick its own z out of K, so F is log K less that choice's cross-entropy.
Tensor info_nce(const Tensor& scores) {
  const int choices = scores.extent(-1);
  require(scores.extent(-2) == choices, "info_nce needs scores of [..., K, K], not {}", to_string(scores.shape()));
  std::vector<int> own(scores.count() / choices);
  for (int row = 0; row < std::ssize(own); ++row) own[row] = row % choices;
  const Tensor labels = Tensor::from(own, {scores.count() / choices}, scores.device());
  return affine(cross_entropy(scores.reshape({-1, choices}), labels), -1.0F, std::log(static_cast<float>(choices)));
}

}  // namespace infoflow
