#include "kernels/pool.h"

#include "kernels/cpu/vector/simd.h"

namespace infoflow::kernels::cpu::INFOFLOW_ISA {
namespace {

template <class Call>
void pool(const Call& call, const View& result) {
  constexpr int kRun = 64;
  const int channels = call.shape.in.channels;
  with_float_type(result.dtype, [&]<class T>() {
    parallel_for(result.count / channels, kElementsPerThread / channels, [&](int pixel) {
      const Call local = call;  // so that the compiler knows that no store changes it
      for (int first = 0; first < channels; first += kRun) {
        local.template compute<T, kRun>(pixel, first, std::min(kRun, channels - first));
      }
    });
  });
}

}  // namespace

template <>
void run(const PoolForward& call) {
  pool(call, call.y);
}

template <>
void run(const PoolBackward& call) {
  pool(call, call.dx);
}

}  // namespace infoflow::kernels::cpu::INFOFLOW_ISA
