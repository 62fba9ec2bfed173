// What the runs of 0.1.0 and 0.2.0 did not write down, because it went without saying then.
#pragma once

#include "ifm/data/source.h"
#include "ifm/run/checkpoint.h"

namespace infoflow::format1 {

Overrides with_implied_settings(Overrides stored);
// Those of its method, as they were then.
Overrides defaults(const Settings& stored);

// For a run with no model.json.
Schema schema_of(const Settings& stored);
// For a run with no data.json. It has no identities, and a fingerprint only if the state is still there.
Provenance provenance_of(const Path& folder, const Settings& stored);
// Fills in the identities, and a fingerprint that was lost with the state, from the run's own images: those where they
// were, or where `now` says.
void recall_images(Provenance& run, const Path& folder, const Settings& now, DataContext& context);
// For weights that do not carry their step.
int step_of(const Path& folder, const std::string& weights);
// Widens a history that lacks the accuracy to `columns`, with NaN.
void widen_history(HostTensor& history, int columns);

}  // namespace infoflow::format1
