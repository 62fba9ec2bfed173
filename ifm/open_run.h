// A stored run, rebuilt on this machine.
#pragma once

#include "ifm/run_result.h"

namespace infoflow {

// The run's settings, for whatever device this machine has. It keeps its precision, so that its figures come out the
// same, except for tf32, which a CPU lacks.
Settings settings_for_any_machine(const Path& folder, const Overrides& overrides);

// The classes and the preprocessing that the run's weights are for.
Schema trained_schema(const Path& folder);

// With the weights of its checkpoint.
struct OpenRun {
  Path folder;
  Settings settings;
  Target target;
  Checkpoint checkpoint;
  std::unique_ptr<Dataset> data;
  Learner learner;

  // `overrides` may name other data, or another device.
  OpenRun(Path run_folder, const Overrides& overrides, DataContext& context);

  void require_own_data() const { data->require_unchanged(checkpoint.data_fingerprint, folder); }
  RunResult evaluate(const std::vector<std::string>& weights = {}) const {
    return test_weights(folder, learner, *data, checkpoint, weights);
  }
};

}  // namespace infoflow
