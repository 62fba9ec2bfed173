#include "ifm/methods/nuisance.h"

namespace infoflow {
namespace {

constexpr int kFlatWidth = 512;
constexpr int kPooledWidth = 32;
// It keeps the pooled classifier from growing so sure that its gradient tells the network nothing.
constexpr float kPooledDecay = 1.0F;

int image_side(const MethodContext& context) { return context.data.schema().input.size; }

class FlatClassifier final : public NuisanceClassifier {
 public:
  explicit FlatClassifier(const MethodContext& context)
      : mlp_(context.initializer(), 3 * image_side(context) * image_side(context), {kFlatWidth, kFlatWidth},
             context.data.schema().classes(), 0.0F) {
    for (const NamedTensor& parameter : mlp_.parameters()) add_parameter(parameter);
  }

  Tensor operator()(const Tensor& nuisance) const override { return mlp_(nuisance); }

  Term opposition(const Tensor& nuisance, const Tensor& labels, float weight) const override {
    return {
        .info = {.name = "nuisance",
                 .unit = "its classifier's cross-entropy, in nats: log(classes) when it learns nothing"},
        .loss = {.value = cross_entropy(mlp_(nuisance), labels), .weight = Tensor::scalar(-weight, nuisance.device())}};
  }

  OptimizerOptions optimizer_options(float learning_rate) const override {
    return {.rule = Rule::adamax, .learning_rate = {.peak = learning_rate}};
  }

 private:
  Mlp mlp_;
};

class PooledClassifier final : public NuisanceClassifier {
 public:
  // Each level halves the side, and sets aside a map of its tap's shape. The latent has them from the deepest on,
  // after the last tap itself.
  explicit PooledClassifier(const MethodContext& context) {
    const std::vector<TapInfo>& taps = context.network.model().taps();
    const int deepest = static_cast<int>(taps.size()) - 1;
    int end = 0;
    for (int level = deepest; level > 0; --level) {
      const int side = image_side(context) >> level;
      const int channels = taps[level].channels;
      const int begin = end;
      end += (level == deepest ? 2 : 1) * side * side * channels;
      levels_.push_back({.begin = begin,
                         .end = end,
                         .channels = channels,
                         .mlp = std::make_unique<Mlp>(context.initializer(), channels, std::vector{kPooledWidth},
                                                      context.data.schema().classes(), 0.0F)});
      add_child(taps[level].name, *levels_.back().mlp);
    }
  }

  Tensor operator()(const Tensor& nuisance) const override {
    const int images = nuisance.extent(0);
    Tensor total;
    for (const Level& level : levels_) {
      const Tensor positions = slice(nuisance, 1, level.begin, level.end).reshape({images, -1, level.channels});
      const Tensor logits = mean((*level.mlp)(positions), 1).reshape({images, -1});
      total = total ? total + logits : logits;
    }
    return total;
  }

  // A cross-entropy has no upper limit, so raising it rewards a network for misleading its adversary. This one is
  // lowered, and is least for an even guess.
  Term opposition(const Tensor& nuisance, const Tensor& labels, float weight) const override {
    return {.info = {.name = "nuisance",
                     .unit = "its classifier's cross-entropy to an even guess, in nats: log(classes) at best"},
            .loss = {.value = cross_entropy((*this)(nuisance), labels, {.smoothing = 1.0F}),
                     .weight = Tensor::scalar(weight, nuisance.device())}};
  }

  OptimizerOptions optimizer_options(float learning_rate) const override {
    return {.rule = Rule::adamw, .learning_rate = {.peak = learning_rate}, .weight_decay = kPooledDecay};
  }

 private:
  struct Level {
    int begin, end;  // in the latent
    int channels;
    std::unique_ptr<Mlp> mlp;
  };

  std::vector<Level> levels_;
};

}  // namespace

std::unique_ptr<NuisanceClassifier> make_flat_classifier(const MethodContext& context) {
  return std::make_unique<FlatClassifier>(context);
}

std::unique_ptr<NuisanceClassifier> make_pooled_classifier(const MethodContext& context) {
  return std::make_unique<PooledClassifier>(context);
}

}  // namespace infoflow
