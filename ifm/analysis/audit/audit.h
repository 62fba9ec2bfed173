// What, beside the subject, gives the class away in a set of images. It needs class labels alone.
#pragma once

#include "ifm/analysis/audit/copies.h"
#include "ifm/analysis/audit/doubts.h"
#include "ifm/analysis/audit/reliance.h"

namespace infoflow::audit {

struct Request {
  Overrides settings;  // those that name and read the data, and any for the backbone and the machine
  Path out;            // the folder that the commands for the next step name
  Path run;            // optional
};

struct Audit {
  Request request;
  Collection collection;
  Measurements measurements;
  int held_out = 0;        // how many training images each cue was measured on
  int held_out_units = 0;  // the same, with copies and each family counted once
  int tried = 0;           // cues
  std::vector<Finding> findings;
  std::vector<CopySet> copies;
  Doubts doubts;
  std::optional<RunSummary> run;
};

// It writes nothing but to the cache.
Audit run_audit(const Request& request, DataContext& context);

}  // namespace infoflow::audit
