// ifm train, ifm eval and ifm report.
#include <nlohmann/json.hpp>

#include "apps/commands.h"
#include "apps/progress.h"
#include "apps/report/report.h"
#include "apps/text.h"

namespace infoflow {
namespace {

class Profiler final : public ProgressDisplay {
 public:
  using ProgressDisplay::ProgressDisplay;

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
  ProgressDisplay plain(out);
  Profiler profiler(out);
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

void ReportCommand::run() const {
  const Path path = !out.empty() ? Path(out) : folders.size() == 1 ? Path(folders[0]) / kReportFile : Path(kReportFile);
  require(!std::filesystem::exists(path) || is_report(read_file(path)),
          "{} exists and is not a report: choose another --out", path.string());
  DataCache cache;
  std::vector<RunReport> runs;
  for (const std::string& folder : folders) {
    const OpenRun opened(folder, merged({{"device", "cpu"}}, settings), cache);
    require(opened.data.fingerprint() == opened.checkpoint.data_fingerprint, "the data is not what {} was trained on",
            folder);
    const bool finished = std::filesystem::exists(Path(folder) / kResultFile);
    runs.push_back(describe_run(folder, read_run_settings(folder), opened.data, opened.checkpoint,
                                finished ? RunResult::read(folder) : evaluate_run(folder, opened)));
  }
  write_file(path, report_html(runs));
  fmt::print("{}\n", printable(path.string()));
}

}  // namespace infoflow
