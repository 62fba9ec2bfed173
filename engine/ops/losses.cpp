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

}  // namespace infoflow
