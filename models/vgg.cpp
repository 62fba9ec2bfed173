// VGG with batch norm (Simonyan and Zisserman, 2015), under the names of torchvision's vgg11_bn and vgg16_bn.
// The head is one linear layer on the mean of the last map, in place of their 120 million weights.
#include <utility>

#include "engine/scope.h"
#include "models/zoo.h"

namespace infoflow {
namespace {

constexpr int kDefaultWidth = 64;
constexpr std::array kWidthFactors{1, 2, 4, 8, 8};
constexpr std::array kUnitsOf11{1, 1, 2, 2, 2};
constexpr std::array kUnitsOf16{2, 2, 3, 3, 3};

struct Unit {
  std::string conv_name, norm_name;
  Conv2d conv;
  BatchNorm2d norm;
  Tensor bias;  // the norm would cancel it, so it stays zero, and is only in the files
  bool pool;

  Unit(Initializer& initializer, int index, int channels, int filters, bool pooled)
      : conv_name(fmt::format("features.{}", index)),
        norm_name(fmt::format("features.{}", index + 1)),
        conv(initializer, channels, filters, {.height = 3, .width = 3, .padding = 1}, false),
        norm(initializer, filters),
        bias(initializer.constant({filters}, 0.0F)),
        pool(pooled) {}
};

class Vgg final : public Model {
 public:
  Vgg(Initializer& initializer, const ModelOptions& options, int layers) {
    add_tap("input", 3);
    int index = 0;  // in PyTorch's sequence, which also counts the ReLUs and the pools
    for (std::size_t stage = 0; stage < kWidthFactors.size(); ++stage, ++index) {
      const int filters = kWidthFactors[stage] * (options.width > 0 ? options.width : kDefaultWidth);
      int channels = taps().back().channels;
      for (int left = (layers == 11 ? kUnitsOf11 : kUnitsOf16)[stage]; left > 0; --left, index += 3) {
        Unit& unit = units_.emplace_back(initializer, index, channels, filters, left == 1);
        add_child(unit.conv_name, unit.conv);
        add_buffer({unit.conv_name + ".bias", &unit.bias});
        add_child(unit.norm_name, unit.norm);
        channels = filters;
      }
      add_tap(fmt::format("block{}", stage + 1), filters);
    }
    add_head("classifier", initializer, {taps().back().channels}, options.classes);
  }

  ModelOutput forward(const Tensor& images, const ForwardOptions& options) const override {
    ModelOutput output{.taps = {images}};
    Tensor x = images;
    for (const Unit& unit : units_) {
      const Scope scope(taps()[output.taps.size()].name);
      x = unit.norm.after(unit.conv, x, {.training = options.training, .slope = 0.0F, .pool = unit.pool});
      if (unit.pool) output.taps.push_back(x);
    }
    classify(global_average_pool(x), output);
    return output;
  }

  // Moves each bias into its norm's mean, and drops timm's head, which has other names than torchvision's.
  void adopt(TensorMap& weights) const override {
    std::erase_if(weights, [](const auto& entry) {
      return entry.first.starts_with("pre_logits.") || entry.first.starts_with("head.");
    });
    for (const Unit& unit : units_) {
      const auto bias = weights.find(unit.conv_name + ".bias");
      const auto mean = weights.find(unit.norm_name + ".running_mean");
      if (bias == weights.end() || mean == weights.end() || bias->second.shape != mean->second.shape) continue;
      for (std::size_t channel = 0; channel < mean->second.values.size(); ++channel) {
        mean->second.values[channel] -= std::exchange(bias->second.values[channel], 0.0F);
      }
    }
  }

 private:
  std::deque<Unit> units_;
};

}  // namespace

std::unique_ptr<Model> make_vgg(Initializer& initializer, const ModelOptions& options, int layers) {
  return std::make_unique<Vgg>(initializer, options, layers);
}

}  // namespace infoflow
