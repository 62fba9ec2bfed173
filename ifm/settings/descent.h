// The settings of gradient descent, which all methods that take steps share.
#pragma once

#include "engine/optimizer.h"
#include "ifm/settings/setting.h"

namespace infoflow {

extern const Setting<std::string> kSolver, kOptimizer, kSchedule;
extern const Setting<int> kSeed, kSteps, kBatch, kWarmup, kValidations;
extern const Setting<double> kEpochs, kLearningRate, kMomentum, kWeightDecay, kClip, kSmoothing;
extern const Setting<Names> kSelect, kRateFactors, kDecayFactors;
extern const SettingGroup kDescentSettings;

// False if the run only solves for a head on frozen features.
bool descends(const Settings& settings);
// For what only matters to a run that takes steps.
std::string unless_descending(const Settings& settings);
// Zero for a run that takes none.
int steps_of(const Settings& settings);

// The model's.
OptimizerOptions optimizer_options(const Settings& settings);
// Gives the groups that train their factors from --rate-factors and --decay-factors.
std::vector<ParameterGroup> with_factors(std::vector<ParameterGroup> groups, const Settings& settings);

}  // namespace infoflow
