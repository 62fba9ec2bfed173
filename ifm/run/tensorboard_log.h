// events.out.tfevents.NUMBER: the log, the test figures and the settings, for TensorBoard.
//
// A checkpoint does not vouch for this file. Each start writes it anew from metrics.jsonl, which has been cut back to
// the checkpoint by then, so that no step is ever in it twice.
#pragma once

#include "ifm/run/event_file.h"
#include "ifm/run/events.h"

namespace infoflow {

inline constexpr std::string_view kEventsPrefix = "events.out.tfevents.";

class TensorBoardLog final : public Sink {
 public:
  explicit TensorBoardLog(Path folder) : folder_(std::move(folder)) {}

  void started(const Start& start) override;
  void advanced(const Progress& progress) override;
  void validated(int step, const Scores& scores) override;
  void finished(const Dataset& /*data*/, const RunResult& result) override { tested(result); }
  // Also for a run that has never started, such as a repair's.
  void tested(const RunResult& result);

 private:
  using Key = std::pair<int, std::string>;  // the step and the tag

  void open();
  void add(int step, const std::string& prefix, const std::vector<Figure>& figures);
  void write_anew();

  Path folder_, file_;
  std::vector<TermInfo> terms_;
  std::map<Key, ScalarEvent> scalars_;
};

}  // namespace infoflow
