// Information flow maximisation (Shen, Li and Liu, 2019): loss = cross-entropy - weight * the sum of the flows' F.
#include "ifm/methods/flows.h"
#include "ifm/methods/methods.h"

namespace infoflow {
namespace {

class Ifm final : public Method {
 public:
  explicit Ifm(const MethodContext& context) : flows_(context) {
    add_child("flows", flows_);
    optimizer_ = flows_.make_optimizer(context.dtype);
  }

  std::vector<Term> terms(const Model& model, const Batch& batch, const StepCounter& counter) override {
    const ModelOutput output = model.forward(batch.images, {.training = true});
    std::vector<Term> all = flows_.terms(output.taps, counter);
    all.insert(all.begin(), classification_term(output.logits, batch.labels));
    return all;
  }

  std::vector<NamedMap> maps(const Model& model, const Tensor& images) const override {
    return flows_.score_maps(model.forward(images, {}).taps);
  }

 private:
  Flows flows_;
};

// Found by a search on validation data; docs/method.md says what each choice does.
void set_defaults(Settings& settings) {
  use_neighbouring_flows(settings);
  settings.ifm_weight = 30;
  settings.flow_weights = {1, 1, 3, 1};
  settings.learning_rate = 0.01;
  settings.schedule = "cosine";
  settings.weight_decay = 0.15;
}

}  // namespace

const MethodEntry kIfm{"ifm", set_defaults, construct<Ifm>};

}  // namespace infoflow
