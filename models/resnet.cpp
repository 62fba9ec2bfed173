// ResNet-18 and ResNet-50 (He, Zhang, Ren and Sun, 2016), with torchvision's and timm's names and strides.
#include "engine/scope.h"
#include "models/pretrained.h"
#include "models/zoo.h"

namespace infoflow {
namespace {

constexpr int kDefaultWidth = 64;
constexpr std::array kBlocksOf18{2, 2, 2, 2};
constexpr std::array kBlocksOf50{3, 4, 6, 3};
constexpr int kExpansion = 4;  // of a bottleneck

struct ConvNorm {
  Conv2d conv;
  BatchNorm2d norm;

  ConvNorm(Initializer& initializer, int channels, int filters, int side, int stride)
      : conv(initializer, channels, filters, {.height = side, .width = side, .stride = stride, .padding = side / 2},
             false),
        norm(initializer, filters) {}
  Tensor operator()(const Tensor& x, const NormOptions& options) const { return norm.after(conv, x, options); }
};

class Block : public Module {
 public:
  Block(Initializer& initializer, int channels, int width, int stride, bool bottleneck)
      : outputs(bottleneck ? kExpansion * width : width) {
    if (bottleneck) path_.emplace_back(initializer, channels, width, 1, 1);
    path_.emplace_back(initializer, bottleneck ? width : channels, width, 3, stride);
    path_.emplace_back(initializer, width, outputs, bottleneck ? 1 : 3, 1);
    for (std::size_t index = 0; index < path_.size(); ++index) {
      add_child(fmt::format("conv{}", index + 1), path_[index].conv);
      add_child(fmt::format("bn{}", index + 1), path_[index].norm);
    }
    if (stride == 1 && channels == outputs) return;
    downsample_ = std::make_unique<ConvNorm>(initializer, channels, outputs, 1, stride);
    add_child("downsample.0", downsample_->conv);
    add_child("downsample.1", downsample_->norm);
  }

  Tensor operator()(const Tensor& x, bool training) const {
    const Tensor shortcut = downsample_ ? (*downsample_)(x, {.training = training}) : x;
    Tensor y = x;
    for (const ConvNorm& unit : path_) {
      y = unit(y, {.training = training, .slope = 0.0F, .residual = &unit == &path_.back() ? shortcut : Tensor()});
    }
    return y;
  }

  int outputs;

 private:
  std::deque<ConvNorm> path_;
  std::unique_ptr<ConvNorm> downsample_;
};

class ResNet final : public Model {
 public:
  ResNet(Initializer& initializer, const ModelOptions& options, int layers, bool small_stem)
      : width_(options.width > 0 ? options.width : kDefaultWidth),
        small_stem_(small_stem),
        stem_(initializer, 3, width_, small_stem ? 3 : 7, small_stem ? 1 : 2) {
    add_tap("input", 3);
    add_child("conv1", stem_.conv);
    add_child("bn1", stem_.norm);
    add_tap("stem", width_);
    int channels = width_;
    for (std::size_t stage = 0; stage < stages_.size(); ++stage) {
      const std::string name = fmt::format("layer{}", stage + 1);
      for (int index = 0; index < (layers == 18 ? kBlocksOf18 : kBlocksOf50)[stage]; ++index) {
        const int stride = stage > 0 && index == 0 ? 2 : 1;
        const Block& block = stages_[stage].emplace_back(initializer, channels, width_ << stage, stride, layers == 50);
        add_child(fmt::format("{}.{}", name, index), block);
        channels = block.outputs;
      }
      add_tap(name, channels);
    }
    add_head("fc", initializer, {channels}, options.classes);
  }

  ModelOutput forward(const Tensor& images, const ForwardOptions& options) const override {
    ModelOutput output{.taps = {images, stem(images, options.training)}};
    for (const std::deque<Block>& blocks : stages_) {
      const Scope scope(taps()[output.taps.size()].name);
      Tensor x = output.taps.back();
      for (const Block& block : blocks) x = block(x, options.training);
      output.taps.push_back(x);
    }
    classify(global_average_pool(output.taps.back()), output);
    return output;
  }

  // From the names of Hugging Face's ResNetModel and ResNetForImageClassification.
  void adopt(TensorMap& weights) const override {
    rename_prefix(weights, "resnet.", "");
    rename_prefix(weights, "classifier.1.", "fc.");
    const auto rename_unit = [&](const std::string& theirs, const std::string& conv, const std::string& norm) {
      rename_prefix(weights, theirs + ".convolution.", conv + '.');
      rename_prefix(weights, theirs + ".normalization.", norm + '.');
    };
    rename_unit("embedder.embedder", "conv1", "bn1");
    for (std::size_t stage = 0; stage < stages_.size(); ++stage) {
      for (std::size_t block = 0; block < stages_[stage].size(); ++block) {
        const std::string theirs = fmt::format("encoder.stages.{}.layers.{}", stage, block);
        const std::string ours = fmt::format("layer{}.{}", stage + 1, block);
        rename_unit(theirs + ".shortcut", ours + ".downsample.0", ours + ".downsample.1");
        for (const int unit : {0, 1, 2}) {
          rename_unit(fmt::format("{}.layer.{}", theirs, unit), fmt::format("{}.conv{}", ours, unit + 1),
                      fmt::format("{}.bn{}", ours, unit + 1));
        }
      }
    }
  }

 private:
  Tensor stem(const Tensor& images, bool training) const {
    const Scope scope("stem");
    const Tensor x = stem_(images, {.training = training, .slope = 0.0F});
    return small_stem_ ? x : max_pool2d(x, {.height = 3, .width = 3, .stride = 2, .padding = 1});
  }

  int width_;
  bool small_stem_;
  ConvNorm stem_;
  std::array<std::deque<Block>, 4> stages_;
};

}  // namespace

std::unique_ptr<Model> make_resnet(Initializer& initializer, const ModelOptions& options, int layers, bool small_stem) {
  return std::make_unique<ResNet>(initializer, options, layers, small_stem);
}

}  // namespace infoflow
