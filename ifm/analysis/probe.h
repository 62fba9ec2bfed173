// What a frozen network's layers still hold: linear heads are fitted to each from a few labelled validation images,
// and tested. On the last layer, that is deep feature reweighting (Kirichenko, Izmailov and Wilson, 2023).
#pragma once

#include "ifm/run/probe_file.h"
#include "ifm/run/stored_run.h"

namespace infoflow {

struct ProbeOptions {
  std::string weights = kLastWeights;
  Names layers;  // all if none are named
  std::vector<int> budgets{10, 30, 100, 300, 1000, 3000, 10000};
  int repair_budget = 0;  // if set, the last layer's head for the label, from so many images, is saved as a model
};

ProbeResult probe(const StoredRun& run, const Dataset& data, const ProbeOptions& options, const Watch& watch = {});

}  // namespace infoflow
