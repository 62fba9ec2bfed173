#include "ifm/flow/bounds.h"

#include <cmath>

#include "engine/ops/support.h"

namespace infoflow {

Tensor information_bound(const Tensor& scores, Bound bound) {
  require(scores && scores.dtype() == DType::f32 && scores.extent(-1) == 2,
          "information_bound needs fp32 scores of [..., 2], not {}", to_string(scores.shape()));
  Tensor value = ops::empty_floats(scores, {});
  const Tensor normalizer = ops::empty_floats(scores, {2});
  launch(scores.device(),
         kernels::BoundForward{
             .bound = bound, .scores = scores.in(), .value = value.out(), .normalizer = normalizer.out()});
  record_backward(value, {scores}, [=](const Tensor& dvalue) {
    const kernels::In needed = takes_log_of_mean(bound) ? normalizer.in() : kernels::In{};
    launch(scores.device(), kernels::BoundBackward{.bound = bound,
                                                   .scores = scores.in(),
                                                   .normalizer = needed,
                                                   .dvalue = dvalue.in(),
                                                   .dscores = gradient_sink(scores)});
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
