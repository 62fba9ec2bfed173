// Spectral decoupling (Pezeshki and others, 2021): a penalty on squared logits, so that one strong cue cannot
// saturate the loss and starve the others of gradient.
#include "ifm/methods/methods.h"

namespace infoflow {
namespace {

class SpectralDecoupling final : public Method {
 public:
  explicit SpectralDecoupling(const MethodContext& context)
      : weight_(static_cast<float>(context.settings.logit_penalty / 2)) {}

  std::vector<Term> terms(const Model& model, const Batch& batch, const StepCounter& /*counter*/) override {
    const Tensor logits = cast(model.forward(batch.images, {.training = true}).logits, DType::f32);
    return {classification_term(logits, batch.labels),
            {{"logits", "their mean square"}, {mean(logits * logits), Tensor::scalar(weight_, logits.device())}}};
  }

 private:
  float weight_;
};

}  // namespace

const MethodEntry kSd{"sd", [](Settings& /*settings*/) {}, construct<SpectralDecoupling>};

}  // namespace infoflow
