// result.json: the test scores of each weights file.
#pragma once

#include "ifm/evaluation.h"
#include "ifm/run_folder.h"

namespace infoflow {

struct WeightsResult {
  std::string name;
  int step = 0;
  Scores test;
};

struct RunResult {
  int steps = 0;
  double seconds = 0;
  std::string data, machine;
  bool synthetic = false;
  std::vector<WeightsResult> weights;

  const WeightsResult& named(const std::string& name) const;
  Json to_json() const;
  static RunResult read(const Path& folder);
};

// Leaves the model with whichever weights it tested last. With no `names`, it tests the last and the selected ones.
RunResult test_weights(const Path& folder, const Learner& learner, const Dataset& data, const Checkpoint& checkpoint,
                       const std::vector<std::string>& names = {}, const Poll& poll = {});

}  // namespace infoflow
