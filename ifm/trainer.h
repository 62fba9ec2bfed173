// The training loop, with its validation, checkpoints and final test.
#pragma once

#include "ifm/run_result.h"

namespace infoflow {

struct Progress {
  int step = 0, steps = 0;
  std::vector<double> terms;  // recent means
};

// Of several ranks, only the first tells its observer anything. All are asked whether to stop.
class TrainingObserver {
 public:
  virtual ~TrainingObserver() = default;

  virtual void started(const Settings& /*settings*/, const Dataset& /*data*/, const Target& /*target*/,
                       const std::vector<TermInfo>& /*terms*/, int /*step*/) {}
  virtual void advanced(const Progress& /*progress*/) {}
  virtual void validated(int /*step*/, const Scores& /*scores*/) {}
  // Runs one step. An override may time it.
  virtual void run_step(Program& step) { step.run(); }
  // Before result.json is written, which marks the run as finished.
  virtual void tested(const Settings& /*settings*/, const Dataset& /*data*/, const Checkpoint& /*checkpoint*/,
                      const RunResult& /*result*/) {}
  // If true, the run saves a checkpoint and ends with an error.
  virtual bool wants_to_stop() const { return false; }
};

// The loss or the weights stopped being finite.
class Diverged : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// With `resume`, continues the run in `folder` from its checkpoint, or from the start if it has none. The run's own
// settings then stand in for those that `overrides` leaves out. Only the first rank writes the run, and has a result.
RunResult train(const Overrides& overrides, const Path& folder, bool resume, TrainingObserver& observer,
                DataContext& context);

}  // namespace infoflow
