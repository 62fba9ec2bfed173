// A run's phases and steps, with their validations and checkpoints.
#pragma once

#include <chrono>

#include "ifm/run/checkpoint.h"
#include "ifm/run/metrics_log.h"
#include "ifm/training/learner.h"

namespace infoflow {

// The loss or the weights stopped being finite.
class Diverged : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Leaves the loop, or a long pass, when a stop is asked for.
struct Stopping {};

// How the caller takes part in a run.
struct Control {
  std::vector<Sink*> sinks;
  // All ranks are asked. If true, the run saves a checkpoint and ends with an error.
  std::function<bool()> wants_to_stop = [] { return false; };
  // A profiler may time it.
  std::function<void(Program&)> run_step = [](Program& step) { step.run(); };
};

class Loop {
 public:
  // `checkpoint` is where the learner stands, and follows it. The watch must throw Stopping when the control wants to
  // stop.
  Loop(Learner& learner, const Settings& settings, Path folder, Checkpoint& checkpoint, const Control& control,
       const Watch& watch);

  // Runs what is left, and saves. After a stop it saves too, and throws Stopping.
  void lead();
  // For all ranks but the first. After a stop, that one saves and ends the job.
  void follow();

 private:
  using Clock = std::chrono::steady_clock;

  void descend();
  void run_whole(const Phase& phase);
  void advance();
  int next_validation() const;
  bool any_rank_wants_to_stop() const;
  std::vector<double> recent_means() const;
  void validate();
  void save_if_due();
  void save();
  void write_weights_files() const;
  [[noreturn]] void diverge(const std::string& cause) const;

  Learner& learner_;
  const Settings& settings_;
  const Dataset& data_;
  Path folder_;
  Checkpoint& checkpoint_;
  const Control& control_;
  const Watch& watch_;
  std::vector<Phase> phases_;
  int steps_, log_interval_, saved_step_;
  MetricsLog log_;
  std::vector<Sink*> sinks_;
  Clock::time_point last_save_ = Clock::now();
};

}  // namespace infoflow
