// The standard modules, with PyTorch's parameter names and initial values.
#pragma once

#include <deque>

#include "engine/module.h"

namespace infoflow {

class Linear : public Module {
 public:
  // `inputs` is {features}, or {height, width, channels} for a layer that reads a whole map.
  Linear(Initializer& initializer, const Shape& inputs, int outputs);
  Tensor operator()(const Tensor& x) const;
  Shape inputs() const { return {weight.shape().begin() + 1, weight.shape().end()}; }

  Tensor weight, bias;
};

class Conv2d : public Module {
 public:
  Conv2d(Initializer& initializer, int channels, int filters, const Window& window, bool has_bias);
  Tensor operator()(const Tensor& x, Moments* moments = nullptr) const;
  // LeakyReLU of the result, in the same pass as the bias.
  Tensor activated(const Tensor& x, float slope) const;

  Tensor weight, bias;

 private:
  Window window_;
};

class BatchNorm2d : public Module {
 public:
  BatchNorm2d(const Initializer& initializer, int channels);
  // Once frozen, it uses and keeps its running moments even when training.
  Tensor operator()(const Tensor& x, NormOptions options) const;
  // norm(conv(x)), with the moments summed by the convolution.
  Tensor after(const Conv2d& conv, const Tensor& x, NormOptions options) const;

  Tensor weight, bias;
  Moments running;
};

// Linear layers with a LeakyReLU after each but the last. They are named 0, 2, 4 and so on, as in an nn.Sequential.
class Mlp : public Module {
 public:
  Mlp(Initializer& initializer, int inputs, const std::vector<int>& hidden, int outputs, float slope);
  Tensor operator()(const Tensor& x) const;
  const std::deque<Linear>& layers() const { return layers_; }
  float slope() const { return slope_; }

 private:
  std::deque<Linear> layers_;
  float slope_;
};

}  // namespace infoflow
