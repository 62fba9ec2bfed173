// Training and reopening runs, in a scratch folder.
#pragma once

#include <climits>

#include "ifm/analysis/evaluation.h"
#include "ifm/training/trainer.h"
#include "tests/support.h"

namespace infoflow {

// Asks for a stop once so many steps are done.
struct StopAt final : Sink {
  int step = INT_MAX;
  bool reached = false;

  void advanced(const Progress& progress) override { reached = progress.step >= step; }
};

struct RunOptions {
  bool resume = false;
  int stop_at = INT_MAX;
  std::string continue_from;
};

class Runs {
 protected:
  Runs() {
    context.watch.say = [this](const std::string& line) { said += line + '\n'; };
  }

  RunResult train_into(const std::string& name, const Overrides& flags, const RunOptions& options = {}) {
    StopAt stopper;
    stopper.step = options.stop_at;
    return train({.chosen = flags,
                  .folder = folder / name,
                  .resume = options.resume,
                  .continue_from = options.continue_from.empty() ? Path() : folder / options.continue_from},
                 {.sinks = {&stopper}, .wants_to_stop = [&] { return stopper.reached; }}, context);
  }
  RunResult evaluate_again(const std::string& name, const Overrides& flags, const Names& weights = {}) {
    const StoredRun run(folder / name, flags);
    return evaluate(run, *run.open_data(context), context.watch, weights);
  }
  std::string file(const std::string& name) const { return read_file(folder / name); }
  TensorMap tensors(const std::string& name) const { return read_safetensors(folder / name).tensors; }

  // All of the weights, the log and the state.
  void expect_same_run(const std::string& one, const std::string& other) const {
    int compared = 0;
    for (const auto& entry : std::filesystem::directory_iterator(folder / one)) {
      const std::string name = entry.path().filename();
      if (name != kMetricsFile && (!name.ends_with(".safetensors") || name == kStateFile)) continue;
      EXPECT_TRUE(read_file(entry.path()) == read_file(folder / other / name)) << name;
      ++compared;
    }
    EXPECT_GE(compared, 2);
    EXPECT_TRUE(Checkpoint::read(folder / one).state == Checkpoint::read(folder / other).state);
  }

  ScratchFolder folder;
  DataContext context;
  std::string said;
};

}  // namespace infoflow
