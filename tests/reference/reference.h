// Naive float64 maths, written from the definitions. Of the kernels it uses only their shape structs.
// Each function gives the forward result, and the gradients for the incoming gradient that it is given.
#pragma once

#include <string>
#include <vector>

#include "kernels/convolution.h"

namespace infoflow::reference {

using Values = std::vector<double>;

struct Differentiated {
  Values y, dx;
};

struct Convolution {
  Values y, dx, dweight;
};
Convolution convolve(const kernels::ConvShape& shape, const Values& x, const Values& weight, const Values& dy);

Differentiated pool(const MapShape& in, const kernels::Window& window, bool maximum, const Values& x, const Values& dy);
Differentiated upsample(const MapShape& in, int height, int width, bool align_corners, const Values& x,
                        const Values& dy);

struct Moments {
  Values mean, variance;
};
Moments moments(const Values& x, int channels);

struct Norm {
  Values y, dx, dgamma, dbeta;
};
// Norm, LeakyReLU, then pooling. With `batch_moments`, `given` must be x's own, and the gradient passes through them.
Norm batch_norm(const MapShape& in, const Values& x, const Moments& given, bool batch_moments, const Values& gamma,
                const Values& beta, double slope, bool pooled, const Values& dy);

struct Mlp {
  std::vector<Values> weights, biases;
};
struct Critic {
  Values scores, dx, dz;
  Mlp gradients;
};
// `round` is applied to each hidden activation, so that a bf16 kernel's gates open and close with these.
Critic critic(const Mlp& mlp, const Values& x, const Values& z, int samples, double slope, double (*round)(double),
              const Values& dscores);

Differentiated bound(const std::string& name, const Values& scores);
// Each row's loss, and the gradient of that with respect to the row's logits.
Differentiated cross_entropy(const Values& logits, const std::vector<int>& labels, double smoothing);

}  // namespace infoflow::reference
