// Independence cross-entropy (Jacobsen, Behrmann, Zemel and Bethge, 2019). A bijective network maps the image to the
// logits and to nuisance variables, and a second classifier learns the label from those. The network minimises
//
//   cross-entropy + bits per dimension under a Gaussian latent + weight * a term against the second classifier,
//
// so that all that predicts the label must move into the logits.
#include <numbers>
#include <utility>

#include "engine/scope.h"
#include "ifm/methods/balance.h"
#include "ifm/methods/flows.h"
#include "ifm/methods/nuisance.h"
#include "ifm/settings/descent.h"

namespace infoflow {
namespace {

constexpr const char* kScaledModel = "fi-revnet-scaled";

const Setting<std::string> kNuisanceClassifier(
    {.name = "nuisance-classifier",
     .help = "Whether it reads the whole latent, as published, or each position alone. It brings its own defaults",
     .fallback = "flat",
     .choices = one_of({"flat", "pooled"})});
const Setting<double> kNuisanceWeight({.name = "nuisance-weight",
                                       .help = "The weight of the network's term against the nuisance classifier",
                                       .fallback = "5",
                                       .most = 1e6});
const Setting<int> kNuisanceSteps({.name = "nuisance-steps",
                                   .help = "Updates of the nuisance classifier in each step",
                                   .fallback = "1",
                                   .least = 1,
                                   .most = 100});
const SettingGroup kIceSettings{.title = "Independence cross-entropy",
                                .settings = {&kNuisanceClassifier, &kNuisanceWeight, &kNuisanceSteps, &kCriticRate}};

std::unique_ptr<NuisanceClassifier> make_classifier(const MethodContext& context) {
  require<UsageError>(dynamic_cast<const BijectiveModel*>(&context.network.model()) != nullptr,
                      "--method ice needs a bijective model: use --model fi-revnet-scaled or fi-revnet");
  return context.settings[kNuisanceClassifier] == "flat" ? make_flat_classifier(context)
                                                         : make_pooled_classifier(context);
}

class Ice final : public Method {
 public:
  explicit Ice(const MethodContext& context)
      : Method(context),
        values_(3 * data_.schema().input.size * data_.schema().input.size),
        pixel_step_(1.0F / static_cast<float>(255 * data_.schema().input.deviation[0])),
        nuisance_classifier_(make_classifier(context)) {
    add_child("nuisance", *nuisance_classifier_);
    const OptimizerOptions options =
        nuisance_classifier_->optimizer_options(static_cast<float>(settings_[kCriticRate]));
    optimizers_.push_back(std::make_unique<Optimizer>(parameters(), options, context.dtype()));
    std::vector<float> mask(values_, 1.0F);
    std::fill_n(mask.begin(), data_.schema().classes(), 0.0F);
    without_logits_ = Tensor::from(mask, {values_}, context.device());
  }

  Loss loss(const Batch& batch, const StepCounter& counter) override {
    const Device device = batch.images.device();
    // The noise makes the pixels continuous, as a density needs.
    const Draw draw{
        .random = rank_stream(settings_[kSeed], "dequantisation"), .step = counter.tensor(), .device = device};
    const Tensor noise = random_uniform(draw, batch.images.shape(), -pixel_step_ / 2, pixel_step_ / 2);
    const ModelOutput output = network_.forward({.images = noise + batch.images}, {.training = true});
    const Scope scope("ice");
    const Tensor nats = affine(mean(output.latent * output.latent), 0.5F,
                               0.5F * std::log(2 * std::numbers::pi_v<float>) - std::log(pixel_step_)) -
                        affine(output.log_determinant, 1.0F / static_cast<float>(values_));
    const Tensor nuisance = cast(output.latent * without_logits_, network_.target().dtype);
    seen_ = {.features = nuisance.detach(), .labels = batch.labels};
    const Term label = classification(output.logits, batch);
    const Term bits{
        .info = {.name = "bits", .unit = "per dimension of the 8-bit image"},
        .loss = {.value = affine(nats, std::numbers::log2e_v<float>), .weight = Tensor::scalar(1.0F, device)}};
    const Term adversary =
        nuisance_classifier_->opposition(nuisance, batch.labels, static_cast<float>(settings_[kNuisanceWeight]));
    return {.logits = output.logits, .terms = {label, bits, adversary}};
  }

  void update(const StepCounter& counter) override {
    const Scope scope("nuisance");
    // The network's loss has left gradients that would make this classifier worse.
    for (const NamedTensor& parameter : parameters()) clear_gradient(*parameter.tensor);
    const Batch seen = std::exchange(seen_, {});
    for (int round = 0; round < settings_[kNuisanceSteps]; ++round) {
      backward(cross_entropy((*nuisance_classifier_)(seen.features), seen.labels));
      Method::update(counter);
    }
  }

 private:
  int values_;  // of an image
  float pixel_step_;
  std::unique_ptr<NuisanceClassifier> nuisance_classifier_;
  Tensor without_logits_;
  Batch seen_;  // this step's nuisance variables and labels
};

// Found by a search on validation data. The game between the two networks makes the accuracy swing, so it is validated
// often. The pooled classifier ruins a network whose logits are not scaled.
Overrides defaults(const Settings& settings) {
  Overrides common{
      {"optimizer", "adamax"}, {"schedule", "cosine"}, {"weight-decay", "0"}, {"clip", "10"}, {"validations", "15"}};
  const bool is_pooled =
      settings.has(kNuisanceClassifier) ? settings[kNuisanceClassifier] == "pooled" : settings[kModel] == kScaledModel;
  if (!is_pooled) return common;
  return merged(common, {{"nuisance-classifier", "pooled"},
                         {"nuisance-weight", "50"},
                         {"critic-rate", "0.02"},
                         {"learning-rate", "0.003"},
                         {"batch", "32"},
                         {"steps", "2000"},
                         {"validations", "10"}});
}

}  // namespace

extern const MethodEntry kIce{.name = "ice",
                              .summary = "Independence cross-entropy, on a bijective network",
                              .backbone = MethodEntry::Backbone::reshapes,
                              .model = kScaledModel,
                              .settings = {&kBalanceSettings, &kIceSettings},
                              .defaults = defaults,
                              .make = construct<Ice>};

}  // namespace infoflow
