// Eight convolutions and a linear layer, made to learn small images from scratch in few passes. It pools early, sees
// whitened patches, starts near the identity and ends in a maximum, as in Page (2019) and Jordan (2024).
#include "engine/scope.h"
#include "models/zoo.h"

namespace infoflow {
namespace {

constexpr int kDefaultWidth = 64;
constexpr int kStages = 3;
constexpr Window kWindow{.height = 3, .width = 3, .padding = 1};
constexpr int kPatchValues = 3 * 3 * 3;
constexpr float kSlope = 0.1F;
constexpr float kFeatureScale = 0.5F;  // maxima are large, and would make the first logits too sure

// Multiplies the mean, the slope and the curve of three neighbouring values by a gain each.
float amplifier(const std::array<float, 3>& gains, int row, int column) {
  constexpr std::array<std::array<float, 3>, 3> kCosines{{{1, 1, 1}, {1, 0, -1}, {1, -2, 1}}};
  constexpr std::array<float, 3> kSquaredLengths{3, 2, 6};
  float sum = 0.0F;
  for (int k = 0; k < 3; ++k) sum += gains[k] * kCosines[k][row] * kCosines[k][column] / kSquaredLengths[k];
  return sum;
}

// In photographs, fine detail and colour vary far less than brightness does. This matrix on a patch's
// [row, column, channel] roughly evens them out, with no look at the data. It is symmetric, and loses nothing.
Tensor whitening(Device device) {
  constexpr std::array<float, 3> kSpaceGains{1, 3, 6};
  constexpr std::array<float, 3> kColourGains{1, 3, 5};
  std::vector<float> values;
  for (int to = 0; to < kPatchValues; ++to) {
    for (int from = 0; from < kPatchValues; ++from) {
      values.push_back(amplifier(kSpaceGains, to / 9, from / 9) * amplifier(kSpaceGains, to / 3 % 3, from / 3 % 3) *
                       amplifier(kColourGains, to % 3, from % 3));
    }
  }
  return Tensor::from(values, {kPatchValues, kPatchValues}, device);
}

Tensor with_repeated_ends(const Tensor& x, int axis) {
  return concatenate({slice(x, axis, 0, 1), x, slice(x, axis, x.extent(axis) - 1, x.extent(axis))}, axis);
}

class Stem : public Module {
 public:
  Stem(Initializer& initializer, int filters)
      : conv_(initializer, 3, filters, kWindow, false),
        norm_(initializer, filters),
        whitening_(whitening(initializer.device())) {
    add_child("conv", conv_);
    add_child("bn", norm_);
    add_buffer({"whitening", &whitening_});
  }

  Tensor operator()(const Tensor& images, bool training) const {
    const Scope scope("stem");
    // Whitening the filters gives the same as whitening every patch, and costs next to nothing.
    const Tensor filters = linear(conv_.weight.reshape({-1, kPatchValues}), whitening_).reshape(conv_.weight.shape());
    // A border of zeros would be a sharp edge, which whitening makes louder than the picture.
    const Tensor padded = with_repeated_ends(with_repeated_ends(images, 1), 2);
    NormOptions options{.training = training, .slope = kSlope, .pool = true, .reuse_input = true};
    const Tensor y = conv2d(padded, filters, {.moments = training ? &options.known : nullptr});
    return norm_(y, options);
  }

 private:
  Conv2d conv_;
  BatchNorm2d norm_;
  Tensor whitening_;
};

// Its first filters start as copies of one channel each, so that the network learns as fast as a shallow one.
class Unit : public Module {
 public:
  Unit(Initializer& initializer, int channels, int filters)
      : conv_(initializer, channels, filters, kWindow, false), norm_(initializer, filters) {
    const int patch = kWindow.taps() * channels;
    const int centre = kWindow.taps() / 2 * channels;
    std::vector<float> weights = conv_.weight.to_floats();
    std::fill_n(weights.begin(), channels * patch, 0.0F);
    for (int channel = 0; channel < channels; ++channel) weights[channel * patch + centre + channel] = 1.0F;
    conv_.weight.assign(weights);
    add_child("conv", conv_);
    add_child("bn", norm_);
  }

  Tensor operator()(const Tensor& x, NormOptions options) const {
    options.slope = kSlope;
    return norm_.after(conv_, x, options);
  }

 private:
  Conv2d conv_;
  BatchNorm2d norm_;
};

// One unit. If that widens the map, it also pools it, and a residual pair follows.
class Stage : public Module {
 public:
  Stage(Initializer& initializer, int channels, int filters) : widens_(filters > channels) {
    add_child("0", units_.emplace_back(initializer, channels, filters));
    if (!widens_) return;
    for (const char* name : {"1", "2"}) add_child(name, units_.emplace_back(initializer, filters, filters));
  }

  Tensor operator()(const Tensor& x, bool training) const {
    Tensor y = units_[0](x, {.training = training, .pool = widens_});
    if (!widens_) return y;
    return units_[2](units_[1](y, {.training = training}), {.training = training, .residual = y});
  }

 private:
  bool widens_;
  std::deque<Unit> units_;
};

class ResNet9 final : public Model {
 public:
  ResNet9(Initializer& initializer, int width, int classes) : stem_(initializer, width) {
    add_tap("input", 3);
    add_child("stem", stem_);
    add_tap("stem", width);
    for (int stage = 0; stage < kStages; ++stage) {
      const std::string name = fmt::format("layer{}", stage + 1);
      add_child(name, stages_.emplace_back(initializer, taps().back().channels, width << stage));
      add_tap(name, width << stage);
    }
    add_head("fc", initializer, {taps().back().channels}, classes);
  }

  ModelOutput forward(const Tensor& images, const ForwardOptions& options) const override {
    ModelOutput output{.taps = {images, stem_(images, options.training)}};
    for (const Stage& stage : stages_) {
      const Scope scope(taps()[output.taps.size()].name);
      output.taps.push_back(stage(output.taps.back(), options.training));
    }
    const MapShape map = output.taps.back().map_shape();
    const Tensor maxima = max_pool2d(output.taps.back(), {.height = map.height, .width = map.width});
    classify(affine(maxima, kFeatureScale).reshape({map.images, map.channels}), output);
    return output;
  }

 private:
  Stem stem_;
  std::deque<Stage> stages_;
};

}  // namespace

std::unique_ptr<Model> make_resnet9(Initializer& initializer, const ModelOptions& options) {
  return std::make_unique<ResNet9>(initializer, options.width > 0 ? options.width : kDefaultWidth, options.classes);
}

}  // namespace infoflow
