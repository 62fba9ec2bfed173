// What the methods that solve for a linear head share.
#pragma once

#include "ifm/analysis/linear_fit.h"
#include "ifm/methods/method.h"

namespace infoflow {

extern const Setting<double> kPenalty;
// For a method whose backbone is `solves`.
extern const SettingGroup kSolverSettings;

// With the run's classes, penalty and seed, and no rows yet.
FitRequest fit_request(const Settings& settings, const PhaseContext& context);

}  // namespace infoflow
