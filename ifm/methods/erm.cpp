// The baseline, empirical risk minimisation: the classifier's cross-entropy alone.
#include "ifm/methods/methods.h"

namespace infoflow {
namespace {

class Erm final : public Method {
 public:
  explicit Erm(const MethodContext& /*context*/) {}

  std::vector<Term> terms(const Model& model, const Batch& batch, const StepCounter& /*counter*/) override {
    return {classification_term(model.forward(batch.images, {.training = true}).logits, batch.labels)};
  }
};

}  // namespace

const MethodEntry kErm{"erm", [](Settings& /*settings*/) {}, construct<Erm>};

}  // namespace infoflow
