#include <algorithm>
#include <csignal>

#include "apps/commands.h"
#include "apps/report/report.h"
#include "apps/terminal.h"
#include "apps/text.h"
#include "ifm/run/config_file.h"
#include "ifm/run/tensorboard_log.h"
#include "ifm/training/trainer.h"

namespace infoflow {
namespace {

class Profiler {
 public:
  void run_step(Program& step) {
    const std::vector<double> seconds = step.run_timed();
    // The first step loads kernels and touches memory.
    ++steps_;
    if (steps_ <= 2) {
      totals_ = label_times(step, seconds);
      return;
    }
    for (std::size_t index = 0; index < seconds.size(); ++index) totals_[index].seconds += seconds[index];
  }

  std::string text() const {
    std::vector<LaunchTime> means = totals_;
    LaunchTime whole{.name = "all"};
    for (LaunchTime& time : means) {
      time.seconds /= std::max(1, steps_ - 1);
      whole.seconds += time.seconds;
      whole.flops += time.flops;
      whole.bytes += time.bytes;
    }
    means.push_back(whole);
    return "\nMean time of each op in a step, run one at a time:\n" + launch_table(means).plain();
  }

 private:
  int steps_ = 0;
  std::vector<LaunchTime> totals_;
};

// Open MPI, MPICH and its kin, and Slurm.
bool is_one_of_several() {
  return std::ranges::any_of(std::array{"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"},
                             [](const char* name) {
                               const char* count = std::getenv(name);
                               return count != nullptr && std::atoi(count) > 1;
                             });
}

}  // namespace

RunResult train_and_report(const TrainRequest& request, Control control, DataContext& context) {
  std::signal(SIGPIPE, SIG_IGN);  // a run goes on when nobody reads its progress any more
  // These ranks are never told that the run has started.
  if (kernels::ranks().rank > 0) catch_stop_signals();
  TerminalSink terminal;
  ReportSink report(request.folder);
  TensorBoardLog board(request.folder);
  control.sinks = {&terminal, &board, &report};
  control.wants_to_stop = is_stop_requested;
  RunResult result = train(request, control, context);
  if (kernels::ranks().rank == 0) report.write_if_missing(context);
  return result;
}

void TrainCommand::run() const {
  if (!alone && is_one_of_several()) {
    kernels::join_ranks();
    require(
        kernels::ranks().count > 1,
        "several processes were started, but MPI joined none of them: use this MPI's own mpirun, or srun --mpi=pmix");
  }
  const bool speaks = kernels::ranks().rank == 0;
  DataContext context = speaks ? talking_context() : DataContext{};
  Profiler profiler;
  Control control;
  if (profile) control.run_step = [&](Program& step) { profiler.run_step(step); };
  const TrainRequest request{.chosen = config.empty() ? Settings(settings) : config_under(config, settings),
                             .folder = out,
                             .resume = resume,
                             .continue_from = continue_from};
  const RunResult result = train_and_report(request, control, context);
  if (speaks) fmt::print("{}{}", result_text(result), profile ? profiler.text() : "");
}

}  // namespace infoflow
