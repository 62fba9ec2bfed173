#include <algorithm>

#include "apps/commands.h"
#include "apps/progress.h"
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

// Open MPI, MPICH and its kin, and Slurm.
bool is_one_of_several() {
  return std::ranges::any_of(std::array{"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"},
                             [](const char* name) {
                               const char* count = std::getenv(name);
                               return count != nullptr && std::atoi(count) > 1;
                             });
}

}  // namespace

void TrainCommand::run() const {
  if (!alone && is_one_of_several()) {
    kernels::join_ranks();
    require(
        kernels::ranks().count > 1,
        "several processes were started, but MPI joined none of them: use this MPI's own mpirun, or srun --mpi=pmix");
  }
  const bool speaks = kernels::ranks().rank == 0;
  DataContext context = speaks ? talking_context() : DataContext{};
  ProgressDisplay plain(out);
  Profiler profiler(out);
  const RunResult result = train(settings, out, resume, profile ? profiler : plain, context);
  if (speaks) fmt::print("{}{}", result_text(result), profile ? profiler.text() : "");
}

}  // namespace infoflow
