// Tells which of a run's weights a command uses, and what a user might not expect of them.
#pragma once

#include "engine/files.h"

namespace infoflow {

struct WeightsInUse {
  std::string name;
  int step = 0;
  bool were_chosen = false;  // by the user
};

void tell_weights(const Path& run, const WeightsInUse& weights);

}  // namespace infoflow
