// Four blocks of 3x3 convolution, batch norm, LeakyReLU and 2x2 max-pooling, then a linear layer.
#include "engine/scope.h"
#include "models/zoo.h"

namespace infoflow {
namespace {

constexpr int kDefaultWidth = 32;
constexpr std::array kWidthFactors{1, 2, 4, 4};
constexpr float kSlope = 0.2F;

class Block : public Module {
 public:
  Block(Initializer& initializer, int channels, int filters)
      : conv_(initializer, channels, filters, {.height = 3, .width = 3, .padding = 1}, false),
        norm_(initializer, filters) {
    add_child("conv", conv_);
    add_child("bn", norm_);
  }

  Tensor operator()(const Tensor& x, bool training) const {
    return norm_.after(conv_, x, {.training = training, .slope = kSlope, .pool = true});
  }

 private:
  Conv2d conv_;
  BatchNorm2d norm_;
};

class Cnn4 final : public Model {
 public:
  Cnn4(Initializer& initializer, const ModelOptions& options) {
    add_tap("input", 3);
    for (const int factor : kWidthFactors) {
      const int filters = factor * (options.width > 0 ? options.width : kDefaultWidth);
      const std::string name = fmt::format("blocks.{}", blocks_.size());
      add_child(name, blocks_.emplace_back(initializer, taps().back().channels, filters));
      add_tap(fmt::format("block{}", blocks_.size()), filters);
    }
    const int side = options.side >> blocks_.size();
    add_head("head", initializer, {side, side, taps().back().channels}, options.classes);
  }

  ModelOutput forward(const Tensor& images, const ForwardOptions& options) const override {
    ModelOutput output{.taps = {images}};
    for (const Block& block : blocks_) {
      const Scope scope(taps()[output.taps.size()].name);
      output.taps.push_back(block(output.taps.back(), options.training));
    }
    classify(output.taps.back(), output);
    return output;
  }

 private:
  std::deque<Block> blocks_;
};

}  // namespace

std::unique_ptr<Model> make_cnn4(Initializer& initializer, const ModelOptions& options) {
  return std::make_unique<Cnn4>(initializer, options);
}

}  // namespace infoflow
