// What a run tells as it goes. The terminal and metrics.jsonl are sinks of these events.
#pragma once

#include "ifm/analysis/scores.h"
#include "ifm/methods/term.h"
#include "ifm/settings/setting.h"

namespace infoflow {

struct RunResult;

struct Start {
  const Settings& settings;
  const Dataset& data;
  std::vector<TermInfo> terms;  // none if the run takes no steps
  int step = 0;
};

struct Progress {
  int step = 0, steps = 0;
  std::vector<double> terms;  // means since the log's last point; NaN for one that is not known
  bool is_log_point = false;
};

// Of several ranks, only the first has sinks.
class Sink {
 public:
  virtual ~Sink() = default;

  virtual void started(const Start& /*start*/) {}
  virtual void advanced(const Progress& /*progress*/) {}
  virtual void validated(int /*step*/, const Scores& /*scores*/) {}
  // The run is whole on the disk by now, whatever a sink does.
  virtual void finished(const Dataset& /*data*/, const RunResult& /*result*/) {}
};

}  // namespace infoflow
