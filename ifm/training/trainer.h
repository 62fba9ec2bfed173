// A whole run: from the user's choices to a tested model in a folder.
#pragma once

#include "ifm/data/source.h"
#include "ifm/run/result_file.h"
#include "ifm/training/loop.h"

namespace infoflow {

struct TrainRequest {
  Settings chosen;
  Path folder;
  // Continues the run in `folder`, whose settings then stand in for those that are not chosen. If there is none, the
  // chosen ones start it.
  bool resume = false;
  // A finished run that this one takes further, with its settings but for the length and the schedule.
  Path continue_from;
};

// Only the first rank writes the run, and has a result.
RunResult train(const TrainRequest& request, const Control& control, DataContext& context);

}  // namespace infoflow
