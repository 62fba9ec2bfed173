// A stored run's weights on a test part.
#pragma once

#include "ifm/run/result_file.h"
#include "ifm/run/stored_run.h"

namespace infoflow {

// A result that says where it was measured, and has no weights yet.
RunResult describe_test(const Dataset& data);

// With no `names`, it tests the last and the selected weights, and each head that is there for comparison.
RunResult evaluate(const StoredRun& run, const Dataset& data, const Watch& watch, Names names = {});

}  // namespace infoflow
