// Takes a run's first steps on the chosen device and on the CPU, and compares them. It writes nothing but caches.
#pragma once

#include "engine/cross_check.h"
#include "ifm/data/source.h"

namespace infoflow {

struct CheckResult {
  Settings settings;
  std::string tested, reference;  // the devices and their precisions
  int steps = 0;

  // Each kernel call, against the CPU's from the same inputs.
  CallComparison calls;
  // Whole steps and predictions, against the CPU's in fp32 from the same weights. The worst of each kind.
  std::vector<Difference> wholes;
  // What came out differently when a step ran as in training, which on a GPU is one graph, than call by call.
  std::string unrepeatable;
  std::string failure;  // the error that ended the check

  // The likeliest cause, in a sentence. Empty if all agrees.
  std::string fault() const;
};

inline constexpr int kCheckedSteps = 3;

// A GPU is compared with the CPU's best code, and the CPU with its portable code.
CheckResult check_run(const Settings& chosen, DataContext& context, int most_steps = kCheckedSteps);

}  // namespace infoflow
