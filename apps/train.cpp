// ifm train and ifm eval.
#include <nlohmann/json.hpp>

#include "apps/commands.h"
#include "apps/progress.h"
#include "apps/text.h"

namespace infoflow {
namespace {

class Profiler final : public ProgressDisplay {
 public:
  void run_step(Program& step) override {
    const std::vector<double> seconds = step.run_timed();
    // The first step loads kernels and touches memory.
    if (steps_++ <= 1) {
      totals_ = label_times(step, seconds);
      return;
    }
    for (std::size_t index = 0; index < seconds.size(); ++index) totals_[index].seconds += seconds[index];
  }

  std::string text() const {
    std::vector<LaunchTime> means = totals_;
    LaunchTime whole{"all"};
    for (LaunchTime& time : means) {
      time.seconds /= std::max(1, steps_ - 1);
      whole = {whole.name, whole.seconds + time.seconds, whole.flops + time.flops, whole.bytes + time.bytes};
    }
    means.push_back(whole);
    return "\nMean time of each op in a step, run one at a time:\n" + launch_table(means).plain();
  }

 private:
  int steps_ = 0;
  std::vector<LaunchTime> totals_;
};

}  // namespace

void TrainCommand::run() const {
  DataCache cache;
  ProgressDisplay plain;
  Profiler profiler;
  const RunResult result = train(settings, out, resume, profile ? profiler : plain, cache);
  fmt::print("{}{}", result_text(result), profile ? profiler.text() : "");
}

void EvalCommand::run() const {
  DataCache cache;
  const OpenRun opened(folder, settings, cache);
  fmt::print(stderr, "Device: {}\n", opened.target.description());
  const RunResult result = evaluate_run(folder, opened);
  fmt::print("{}", json ? result.to_json().dump() + '\n' : result_text(result));
}

}  // namespace infoflow
