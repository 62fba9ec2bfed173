#include "apps/weights_in_use.h"

#include "apps/terminal.h"
#include "ifm/run/folder.h"
#include "ifm/run/weights_file.h"

namespace infoflow {

void tell_weights(const Path& run, const WeightsInUse& weights) {
  tell(fmt::format("Weights: {}{}{}", weights.name, weights.step > 0 ? fmt::format(", of step {}", weights.step) : "",
                   is_finished(run) ? "" : ", from a run that is not finished"));
  if (!weights.were_chosen && std::filesystem::exists(weights_path(run, kRepairedWeights))) {
    tell(fmt::format("The run also has repaired weights, which are not used: choose them with --weights {}",
                     kRepairedWeights));
  }
}

}  // namespace infoflow
