// Independence cross-entropy (Jacobsen, Behrmann, Zemel and Bethge, 2019). A bijective network maps the image to the
// logits and to nuisance variables, and a second classifier learns the label from those. The network minimises
//
//   cross-entropy + bits per dimension under a Gaussian latent - weight * the second classifier's cross-entropy,
//
// so that all that predicts the label must move into the logits.
#include <numbers>
#include <utility>

#include "engine/scope.h"
#include "ifm/methods/methods.h"

namespace infoflow {
namespace {

class Ice final : public Method {
 public:
  explicit Ice(const MethodContext& context)
      : settings_(context.settings),
        dtype_(context.dtype),
        values_(3 * context.schema.input.size * context.schema.input.size),
        pixel_step_(1.0F / static_cast<float>(255 * context.schema.input.deviation[0])),
        nuisance_classifier_(context.initializer, values_, {512, 512}, context.schema.classes(), 0.0F) {
    require<UsageError>(dynamic_cast<const BijectiveModel*>(&context.model) != nullptr,
                        "--method ice needs a bijective model: use --model fi-revnet");
    add_child("nuisance", nuisance_classifier_);
    optimizer_ = std::make_unique<Optimizer>(
        parameters(),
        OptimizerOptions{.rule = Rule::adamax, .learning_rate = {static_cast<float>(settings_.critic_rate)}}, dtype_);
    std::vector<float> mask(values_, 1.0F);
    std::fill_n(mask.begin(), context.schema.classes(), 0.0F);
    without_logits_ = Tensor::from(mask, {values_}, context.initializer.device());
  }

  std::vector<Term> terms(const Model& model, const Batch& batch, const StepCounter& counter) override {
    const Device device = batch.images.device();
    // The noise makes the pixels continuous, as a density needs.
    const Tensor noise = random_uniform({random_stream(settings_.seed, "dequantisation"), counter.tensor(), device},
                                        batch.images.shape(), -pixel_step_ / 2, pixel_step_ / 2);
    const ModelOutput output = model.forward(noise + batch.images, {.training = true});
    const Scope scope("ice");
    const Tensor nats = affine(mean(output.latent * output.latent), 0.5F,
                               0.5F * std::log(2 * std::numbers::pi_v<float>) - std::log(pixel_step_)) -
                        affine(output.log_determinant, 1.0F / static_cast<float>(values_));
    const Tensor nuisance = cast(output.latent * without_logits_, dtype_);
    seen_ = {nuisance.detach(), batch.labels};
    return {classification_term(output.logits, batch.labels),
            {{"bits", "per dimension of the 8-bit image"},
             {affine(nats, std::numbers::log2e_v<float>), Tensor::scalar(1.0F, device)}},
            {{"nuisance", "its classifier's cross-entropy, in nats: log(classes) when it learns nothing"},
             {cross_entropy(nuisance_classifier_(nuisance), batch.labels),
              Tensor::scalar(static_cast<float>(-settings_.nuisance_weight), device)}}};
  }

  void update(const StepCounter& counter) override {
    const Scope scope("nuisance");
    // The network's loss has left gradients that would make this classifier worse.
    for (const NamedTensor& parameter : parameters()) clear_gradient(*parameter.tensor);
    const Batch seen = std::exchange(seen_, {});
    for (int round = 0; round < settings_.nuisance_steps; ++round) {
      backward(cross_entropy(nuisance_classifier_(seen.images), seen.labels));
      optimizer_->step(counter);
    }
  }

 private:
  const Settings& settings_;
  DType dtype_;
  int values_;  // of an image
  float pixel_step_;
  Mlp nuisance_classifier_;
  Tensor without_logits_;
  Batch seen_;  // this step's nuisance variables and labels
};

// Found by a search on validation data. Longer runs drift back to the texture.
void set_defaults(Settings& settings) {
  settings.model = "fi-revnet";
  settings.optimizer = "adamax";
  settings.schedule = "cosine";
  settings.weight_decay = 0;
  settings.clip = 10;
  settings.critic_rate = 1e-4;
  settings.validations = 15;  // the game between the two networks makes the accuracy swing
}

}  // namespace

const MethodEntry kIce{"ice", set_defaults, construct<Ice>};

}  // namespace infoflow
