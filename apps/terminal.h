// Shows work on stderr: a bar on a terminal, and plain lines anywhere else. Nothing here fails if nobody reads it.
#pragma once

#include <chrono>

#include "ifm/data/source.h"
#include "ifm/run/events.h"

namespace infoflow {

// Prints a line, whose text cannot drive the terminal.
void tell(const std::string& line);
// Tells what it is told, and shows the progress of long work.
DataContext talking_context();

// From this call on, Ctrl-C, SIGTERM and SIGHUP ask the run to stop.
void catch_stop_signals();
bool is_stop_requested();

// It starts to catch signals when the run starts, since there is nothing to save before.
class TerminalSink final : public Sink {
 public:
  ~TerminalSink() override;

  void started(const Start& start) override;
  void advanced(const Progress& progress) override;
  void validated(int step, const Scores& scores) override;

 private:
  std::vector<TermInfo> terms_;
  int batch_ = 0, first_step_ = 0;
  std::chrono::steady_clock::time_point start_;
};

}  // namespace infoflow
