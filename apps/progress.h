// Shows a run on stderr: a bar on a terminal, and plain lines anywhere else. Ctrl-C and SIGTERM ask the run to stop.
#pragma once

#include <chrono>

#include "ifm/trainer.h"

namespace infoflow {

// Says what it is told on stderr.
DataContext talking_context();

class ProgressDisplay : public TrainingObserver {
 public:
  explicit ProgressDisplay(Path folder);
  ~ProgressDisplay() override;
  ProgressDisplay(const ProgressDisplay&) = delete;
  ProgressDisplay& operator=(const ProgressDisplay&) = delete;

  void started(const Settings& settings, const Dataset& data, const Target& target, const std::vector<TermInfo>& terms,
               int step) override;
  void advanced(const Progress& progress) override;
  void validated(int step, const Scores& scores) override;
  // Writes report.html.
  void tested(const Settings& settings, const Dataset& data, const Checkpoint& checkpoint,
              const RunResult& result) override;
  bool wants_to_stop() const override;

 private:
  using Clock = std::chrono::steady_clock;

  void clear_bar();

  Path folder_;
  bool on_terminal_, bar_shown_ = false;
  std::vector<TermInfo> terms_;
  int batch_ = 0, first_step_ = 0;
  Clock::time_point start_, last_shown_;
};

}  // namespace infoflow
