// probe.json: the test accuracy of a linear head on each layer.
#pragma once

#include "ifm/run/folder.h"
#include "ifm/run/metrics_log.h"

namespace infoflow {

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

}  // namespace infoflow
