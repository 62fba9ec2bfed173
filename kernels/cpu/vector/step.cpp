#include "kernels/step.h"

#include "kernels/cpu/vector/simd.h"

namespace infoflow::kernels::cpu::INFOFLOW_ISA {

template <>
void run(const FinishStep& call) {
  const int step = current_step(call.step);
  for (int index = 0; index < call.count; ++index) call.store(index, step);
  *call.step.as<int>() = step + 1;
}

template <>
void run(const ScheduleValue& call) {
  call.compute(0);
}

template <>
void run(const StoreRow& call) {
  run_each_item(call, kElementsPerThread);
}

template <>
void run(const RandomFill& call) {
  run_each_item(call, 512);
}

}  // namespace infoflow::kernels::cpu::INFOFLOW_ISA
