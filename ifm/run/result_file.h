// result.json: the test scores of each weights file. It marks a finished run.
#pragma once

#include "ifm/analysis/scores.h"
#include "ifm/run/folder.h"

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
  int seen_left_out = 0;  // images that were not tested, because the run has trained or validated on them
  std::vector<WeightsResult> weights;

  const WeightsResult& named(const std::string& name) const;
  Json to_json() const;
  void write(const Path& folder) const;
  static RunResult read(const Path& folder);
};

}  // namespace infoflow
