// From the user's choices to a whole run: the defaults follow the data, the model and the method.
#pragma once

#include "ifm/data/source.h"

namespace infoflow {

struct Recipe {
  Settings settings;   // all that have an effect, and no others
  std::string reason;  // one line on what was chosen for the user and why; empty where the data played no part
};

// Throws UsageError for a choice that is wrong, or that would have no effect.
Recipe resolve_recipe(const Settings& chosen, const DataFacts& facts = {});

// Replaces --epochs by the steps that they come to.
void count_steps(Settings& settings, int training_images);

}  // namespace infoflow
