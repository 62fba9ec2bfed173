// One backbone with two heads. Each image gets the texture statistics of another, so the two cues disagree: the
// model's own head learns the image's label, from its shape, and a second head learns the other's, from the texture.
#include "engine/scope.h"
#include "ifm/methods/balance.h"
#include "ifm/methods/flows.h"
#include "ifm/methods/restyle.h"
#include "ifm/methods/swaps.h"
#include "ifm/methods/views.h"
#include "ifm/settings/descent.h"

namespace infoflow {
namespace {

// Past 1, an image's own strongest frequencies become its weakest, so their strength tells nothing of its label.
constexpr float kWeakestSwap = 0.3F;
constexpr float kStrongestSwap = 1.6F;

constexpr const char* kTexture = "texture";

const Setting<double> kTextureWeight({.name = "texture-weight",
                                      .help = "The weight of the texture head's cross-entropy",
                                      .fallback = "0.2",
                                      .most = 1e6});
const SettingGroup kDualSettings{.title = "Two heads", .settings = {&kTextureWeight, &kIfmWeight}};
const SettingGroup kDualFlows =
    flow_settings([](const Settings& settings) { return settings[kIfmWeight] == 0 ? "--ifm-weight is 0" : ""; });

class Dual final : public Method {
 public:
  explicit Dual(const MethodContext& context) : Method(context), swaps_(context, optimizers_) {
    add_child("texture_head", network_.head(kTexture));
    // It learns as the model's own head does.
    ParameterGroup head = with_factors(network_.trainable(), settings_).back();
    head.parameters = parameters();
    optimizers_.push_back(
        std::make_unique<Optimizer>(std::vector{head}, optimizer_options(settings_), context.dtype()));
    add_child("swaps", swaps_);
    if (settings_[kIfmWeight] == 0) return;
    flows_ = std::make_unique<Flows>(context);
    add_child("flows", *flows_);
    optimizers_.push_back(flows_->make_optimizer(context.dtype()));
  }

  Loss loss(const Batch& given, const StepCounter& counter) override {
    const Swaps::Result swapped = swaps_(given, counter);
    const Batch batch = with_views(swapped.batch, settings_, counter);
    const Device device = batch.images.device();
    require<UsageError>(batch.images.extent(0) > 1, "--method dual needs two or more images in a rank's batch");
    const Draw draw{.random = rank_stream(settings_[kSeed], "restyle"), .step = counter.tensor(), .device = device};
    const Tensor strengths = random_uniform(draw, {batch.images.extent(0)}, kWeakestSwap, kStrongestSwap);
    const Restyled restyled = restyle(batch.images, batch.labels, strengths);
    const ModelOutput output = network_.forward({.images = restyled.images}, {.training = true});
    std::vector<Term> terms = flows_ ? flows_->terms(output.taps, counter) : std::vector<Term>{};
    const Scope scope("heads");
    const Batch partners{.labels = restyled.texture_labels,
                         .weights = batch.weights ? rotate(batch.weights, 0, 1) : Tensor()};
    Term texture = classification(network_.head(kTexture)(output.features), partners, kTexture);
    texture.loss.weight = Tensor::scalar(static_cast<float>(settings_[kTextureWeight]), device);
    terms.insert(terms.begin(), {classification(output.logits, batch), texture});
    terms.insert(terms.end(), swapped.terms.begin(), swapped.terms.end());
    return {.logits = output.logits, .labels = batch.labels, .terms = terms};
  }

  std::vector<NamedMap> maps(const Tensor& images) const override {
    return flows_ ? flows_->score_maps(network_.forward({.images = images}).taps) : std::vector<NamedMap>{};
  }

 private:
  Swaps swaps_;
  std::unique_ptr<Flows> flows_;
};

// Found by a search on validation data. Weaker decay lets the shape head pick up what is left of the texture.
Overrides defaults(const Settings& /*settings*/) {
  return {{"ifm-weight", "0"},    {"swap", "patches"},    {"steps", "3000"},
          {"batch", "64"},        {"optimizer", "adamw"}, {"learning-rate", "0.005"},
          {"schedule", "cosine"}, {"warmup", "3.3333%"},  {"weight-decay", "1.5"}};
}

}  // namespace

extern const MethodEntry kDual{
    .name = "dual",
    .summary = "Swaps textures between images, and gives shape and texture a head each",
    .backbone = MethodEntry::Backbone::reshapes,
    .model = "cnn4",
    .settings = {&kBalanceSettings, &kDualSettings, &kDualFlows, &kViewSettings, &kSwapSettings},
    .defaults = defaults,
    .heads = {{.name = kTexture,
               .help = "names the texture's class, not the shape's",
               .reads = HeadInfo::Reads::shortcut}},
    .make = construct<Dual>};

}  // namespace infoflow
