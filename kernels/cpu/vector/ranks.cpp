#include "kernels/ranks.h"

#include "kernels/cpu/vector/simd.h"

namespace infoflow::kernels::cpu::INFOFLOW_ISA {

template <>
void run(const AverageOverRanks& call) {
  float* values = call.values.as();
  sum_over_ranks(values, call.values.count);
  const float share = 1.0F / static_cast<float>(ranks().count);
  parallel_for(call.values.count, kElementsPerThread, [=](int index) { values[index] *= share; });
}

}  // namespace infoflow::kernels::cpu::INFOFLOW_ISA
