// A stored run's weights on a test part.
#pragma once

#include "ifm/run/result_file.h"
#include "ifm/run/stored_run.h"

namespace infoflow {

// With no `names`, it tests the last and the selected weights, and each head that is there for comparison.
RunResult evaluate(const StoredRun& run, const Dataset& data, const Watch& watch, Names names = {});

}  // namespace infoflow
