// Spectral decoupling (Pezeshki and others, 2021): a penalty on squared logits, so that one strong cue cannot
// saturate the loss and starve the others of gradient.
#include "ifm/methods/balance.h"
#include "ifm/methods/method.h"

namespace infoflow {
namespace {

const Setting<double> kLogitPenalty(
    {.name = "logit-penalty", .help = "The weight of half the mean squared logit", .fallback = "0.1", .most = 1e6});
const SettingGroup kSdSettings{.title = "Spectral decoupling", .settings = {&kLogitPenalty}};

class SpectralDecoupling final : public Method {
 public:
  using Method::Method;

  Loss loss(const Batch& batch, const StepCounter& /*counter*/) override {
    const Tensor logits = cast(network_.forward(batch, {.training = true}).logits, DType::f32);
    const Tensor weight = Tensor::scalar(static_cast<float>(settings_[kLogitPenalty] / 2), logits.device());
    return {.logits = logits,
            .terms = {classification(logits, batch),
                      {.info = {.name = "logits", .unit = "their mean square"},
                       .loss = {.value = mean(logits * logits), .weight = weight}}}};
  }
};

}  // namespace

extern const MethodEntry kSd{.name = "sd",
                             .summary = "Spectral decoupling: a penalty on large logits",
                             .settings = {&kBalanceSettings, &kSdSettings},
                             .make = construct<SpectralDecoupling>};

}  // namespace infoflow
