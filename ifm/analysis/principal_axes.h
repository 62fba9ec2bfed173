// A rotation of features that sets their strongest directions apart. It changes neither a linear model's logits nor
// the length of its weights, so a penalised fit has the same answer there. But the fit takes far fewer steps, since
// each direction can have its own step size, and few rows need only as many columns.
#pragma once

#include "engine/tensor.h"

namespace infoflow {

// The strongest directions of centred features[rows, columns], as [count, columns]. They are orthonormal, but for some
// that may be zero. Each iteration brings them closer to the true ones.
Tensor leading_axes(const Tensor& features, int count, int iterations);

class PrincipalAxes {
 public:
  // Of centred features[rows, columns].
  explicit PrincipalAxes(const Tensor& features);

  // Each row's coordinates along the axes, and then what is left of the row, unless the axes span all rows.
  Tensor rotated(const Tensor& features) const;
  // The weights[classes, columns] that give the same logits as these do on rotated features.
  Tensor original(const Tensor& weights) const;

 private:
  bool spans_rows_;
  Tensor axes_;  // [axes, columns]: orthonormal, but for some that may be zero
};

}  // namespace infoflow
