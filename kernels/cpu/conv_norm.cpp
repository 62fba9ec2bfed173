#include "kernels/cpu/conv_norm.h"

namespace infoflow::kernels {

template <>
void run_on(Backend /*backend*/, const ConvNormForward& call) {
  if constexpr (cpu::kBuiltForX86) {
    if (cpu::active_isa() == cpu::Isa::avx512) return cpu::avx512::run(call);
    if (cpu::active_isa() == cpu::Isa::avx2) return cpu::avx2::run(call);
  }
  cpu::portable::run(call);
}

}  // namespace infoflow::kernels
