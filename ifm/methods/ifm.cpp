// Information flow maximisation (Shen, Li and Liu, 2019): loss = cross-entropy - weight * the sum of the flows' F.
#include "ifm/methods/balance.h"
#include "ifm/methods/flows.h"

namespace infoflow {
namespace {

const SettingGroup kIfmSettings{.title = "Information flow", .settings = {&kIfmWeight}};
const SettingGroup kIfmFlows = flow_settings();

class Ifm final : public Method {
 public:
  explicit Ifm(const MethodContext& context) : Method(context), flows_(context) {
    add_child("flows", flows_);
    optimizers_.push_back(flows_.make_optimizer(context.dtype()));
  }

  Loss loss(const Batch& batch, const StepCounter& counter) override {
    const ModelOutput output = network_.forward(batch, {.training = true});
    std::vector<Term> terms = flows_.terms(output.taps, counter);
    terms.insert(terms.begin(), classification(output.logits, batch));
    return {.logits = output.logits, .terms = terms};
  }

  std::vector<NamedMap> maps(const Tensor& images) const override {
    return flows_.score_maps(network_.forward({.images = images}).taps);
  }

 private:
  Flows flows_;
};

// Found by a search on validation data; docs/method.md says what each choice does.
Overrides defaults(const Settings& settings) {
  const bool has_searched_flows = settings[kModel] == "cnn4" && settings[kTaps].empty();
  return {{"ifm-weight", is_pretrained(settings) ? "1" : "30"},
          {"flow-weights", has_searched_flows ? "1,1,3,1" : ""},
          {"learning-rate", "0.01"},
          {"schedule", "cosine"},
          {"weight-decay", "0.15"}};
}

}  // namespace

extern const MethodEntry kIfm{.name = "ifm",
                              .summary = "Maximises the mutual information between neighbouring layers",
                              .backbone = MethodEntry::Backbone::reshapes,
                              .model = "cnn4",
                              .settings = {&kBalanceSettings, &kIfmSettings, &kIfmFlows},
                              .defaults = defaults,
                              .make = construct<Ifm>};

}  // namespace infoflow
