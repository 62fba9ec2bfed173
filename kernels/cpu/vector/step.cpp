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
  for (int item = 0; item < call.items(); ++item) call.compute(item);
}

template <>
void run(const RandomFill& call) {
  parallel_for(call.items(), 512, [&](int item) { call.compute(item); });
}

}  // namespace infoflow::kernels::cpu::INFOFLOW_ISA
