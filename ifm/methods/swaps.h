// Takes from each training image what would give its class away too easily, and gives it the next image's instead.
// Judges, which learn beside the model, find those parts. Where they find nothing, the images stay as they are.
#pragma once

#include <optional>

#include "ifm/methods/judge.h"

namespace infoflow {

extern const SettingGroup kSwapSettings;

class Swaps : public Module {
 public:
  struct Result {
    Batch batch;
    std::vector<Term> terms;  // the judges' loss, and how much was swapped
  };

  // Does what --swap asks for, if anything. The judges' optimiser joins the method's.
  Swaps(const MethodContext& context, std::vector<std::unique_ptr<Optimizer>>& optimizers);

  Result operator()(Batch batch, const StepCounter& counter) const;

 private:
  std::optional<CellJudge> patches_, bands_, colour_;
  RandomStream random_;
};

}  // namespace infoflow
