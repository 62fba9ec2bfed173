#include "ifm/methods/solving.h"

#include "ifm/settings/descent.h"

namespace infoflow {

const Setting<double> kPenalty({.name = "penalty",
                                .help = "The L2 penalty of a head that is solved for; 0 chooses it by cross-validation",
                                .fallback = "0",
                                .most = 1e9,
                                .why_idle = [](const Settings& settings) {
                                  const bool refits = method_of(settings).backbone == MethodEntry::Backbone::refits;
                                  return descends(settings) && !refits ? "the head is trained by steps" : "";
                                }});

const SettingGroup kSolverSettings{
    .title = "Solving for a head", .settings = {&kSolver, &kPenalty}, .why_idle = [](const Settings& settings) {
      return settings[kFreeze] == "all" ? "" : "the backbone is not frozen";
    }};

FitRequest fit_request(const Settings& settings, const PhaseContext& context) {
  return {.classes = context.inference.data().schema().classes(),
          .penalty = settings[kPenalty],
          .seed = settings[kSeed],
          .poll = context.watch.poll};
}

}  // namespace infoflow
