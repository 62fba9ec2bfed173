// What a frozen network's layers still hold: linear heads are fitted to each from a few labelled validation images,
// and tested. On the last layer, that is deep feature reweighting (Kirichenko, Izmailov and Wilson, 2023).
#pragma once

#include "ifm/metrics_log.h"
#include "ifm/open_run.h"

namespace infoflow {

inline constexpr const char* kRepairedWeights = "repaired";

struct ProbeOptions {
  std::string weights = kLastWeights;
  std::vector<std::string> layers;  // all if none are named
  std::vector<int> budgets{10, 30, 100, 300, 1000, 3000, 10000};
  int repair_budget = 0;  // if set, the last layer's head for the label, from so many images, is saved as a model
};

struct ProbeResult {
  struct Attribute {
    std::string name;
    std::vector<Curve> layers;  // test accuracy by label budget
  };

  std::string weights;
  int step = 0;
  std::vector<Attribute> attributes;  // the label, then the others

  Json to_json() const;
  static ProbeResult read(const Path& folder);
};

// Leaves the run's model with the probed or the repaired weights.
ProbeResult probe(const OpenRun& run, const ProbeOptions& options);

}  // namespace infoflow
