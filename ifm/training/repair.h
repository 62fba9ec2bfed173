// A new run with an old one's backbone, and a head that is refitted for the field.
#pragma once

#include "ifm/data/source.h"
#include "ifm/run/result_file.h"

namespace infoflow {

struct RepairRequest {
  Path run, out;
  std::string weights;  // empty for those that the run's first selection rule chose
  Overrides field;      // --data, how to read it, and the machine
};

struct RepairResult {
  // On the field's test part or, if it names none, on all of its images by cross-validation.
  RunResult in_field;
  // What the new run stores: the same, unless the field names no test part and the old run's can stand in.
  RunResult stored;
};

RepairResult repair(const RepairRequest& request, DataContext& context);

}  // namespace infoflow
