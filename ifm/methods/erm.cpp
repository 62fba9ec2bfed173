// The baseline, empirical risk minimisation: the classifier's cross-entropy alone.
#include "ifm/methods/balance.h"
#include "ifm/methods/solving.h"
#include "ifm/settings/descent.h"

namespace infoflow {
namespace {

class Erm final : public Method {
 public:
  using Method::Method;

  std::vector<Phase> phases() override {
    if (descends(settings_)) return {descent()};
    return {{.name = "head", .kind = Phase::Kind::fit, .run = [this](const PhaseContext& context) { solve(context); }}};
  }

 private:
  void solve(const PhaseContext& context) const {
    const Embedded& training = context.inference.embed({.part = Part::train});
    FitRequest request = fit_request(settings_, context);
    request.labels = training.labels();
    request.weights = Balance(settings_, data_).weights();
    const LinearHead head = LinearFit(training.features, network_.target().device)(request);
    context.watch.say(fmt::format("Fitted the head with a penalty of {:.3g}", head.penalty));
    network_.set_head(head);
  }
};

}  // namespace

extern const MethodEntry kErm{.name = "erm",
                              .summary = "The plain baseline",
                              .backbone = MethodEntry::Backbone::solves,
                              .settings = {&kBalanceSettings, &kSolverSettings},
                              .make = construct<Erm>};

}  // namespace infoflow
