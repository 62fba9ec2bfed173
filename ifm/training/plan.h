// What a run will be: its data, and its settings with nothing left open.
#pragma once

#include "ifm/data/source.h"

namespace infoflow {

struct Plan {
  Settings settings;
  std::unique_ptr<Dataset> data;
  Names reasons;  // for the defaults that were chosen
  int rules = Provenance().rules;
  std::vector<Identity> seen;  // by the run, in the end
  int unrecorded = 0;          // as in TrainedOn
};

// Fills in what "auto", zero and relative paths stand for.
void settle(Settings& settings, const Dataset& data);

Plan plan_new_run(const Settings& chosen, DataContext& context);
// Refuses any change that would make the stored run another run, or its data other data.
Plan plan_resume(const Path& folder, const Settings& chosen, DataContext& context);
// The same, but that the length must grow, and the schedule may change.
Plan plan_continuation(const Path& folder, const Settings& chosen, DataContext& context);

}  // namespace infoflow
