#include "engine/layers.h"

namespace infoflow {

Linear::Linear(Initializer& initializer, const Shape& inputs, int outputs) {
  Shape shape = inputs;
  shape.insert(shape.begin(), outputs);
  weight = initializer.uniform(shape, count_elements(inputs));
  bias = initializer.uniform({outputs}, count_elements(inputs));
  add_parameter({.name = "weight", .tensor = &weight, .flat_in_file = true});
  add_parameter({"bias", &bias});
}

Tensor Linear::operator()(const Tensor& x) const {
  if (weight.rank() == 2) return linear(x, weight, bias);
  return linear(x.reshape({x.extent(0), -1}), weight.reshape({weight.extent(0), -1}), bias);
}

Conv2d::Conv2d(Initializer& initializer, int channels, int filters, const Window& window, bool has_bias)
    : weight(initializer.uniform({filters, window.height, window.width, channels}, window.taps() * channels)),
      window_(window) {
  add_parameter({"weight", &weight});
  if (!has_bias) return;
  bias = initializer.uniform({filters}, window.taps() * channels);
  add_parameter({"bias", &bias});
}

Tensor Conv2d::operator()(const Tensor& x, Moments* moments) const {
  const Tensor y =
      conv2d(x, weight, {.stride = window_.stride, .padding = window_.padding, .moments = bias ? nullptr : moments});
  return bias ? y + bias : y;
}

Tensor Conv2d::activated(const Tensor& x, float slope) const {
  return add_leaky_relu(conv2d(x, weight, {.stride = window_.stride, .padding = window_.padding}), bias, slope);
}

BatchNorm2d::BatchNorm2d(const Initializer& initializer, int channels)
    : weight(initializer.constant({channels}, 1.0F)),
      bias(initializer.constant({channels}, 0.0F)),
      running{.mean = initializer.constant({channels}, 0.0F), .variance = initializer.constant({channels}, 1.0F)} {
  add_parameter({"weight", &weight});
  add_parameter({"bias", &bias});
  add_running_moments(running, weight);
}

Tensor BatchNorm2d::operator()(const Tensor& x, NormOptions options) const {
  options.training = options.training && !weight.is_frozen();
  return batch_norm(x, weight, bias, running, options);
}

Tensor BatchNorm2d::after(const Conv2d& conv, const Tensor& x, NormOptions options) const {
  const Tensor y = conv(x, options.training && !weight.is_frozen() ? &options.known : nullptr);
  options.reuse_input = true;
  return (*this)(y, options);
}

Mlp::Mlp(Initializer& initializer, int inputs, const std::vector<int>& hidden, int outputs, float slope)
    : slope_(slope) {
  for (std::size_t index = 0; index <= hidden.size(); ++index) {
    const int width = index < hidden.size() ? hidden[index] : outputs;
    layers_.emplace_back(initializer, Shape{inputs}, width);
    add_child(std::to_string(2 * index), layers_.back());
    inputs = width;
  }
}

Tensor Mlp::operator()(const Tensor& x) const {
  Tensor hidden = x;
  for (const Linear& layer : layers_) {
    hidden =
        &layer == &layers_.back() ? layer(hidden) : add_leaky_relu(linear(hidden, layer.weight), layer.bias, slope_);
  }
  return hidden;
}

}  // namespace infoflow
