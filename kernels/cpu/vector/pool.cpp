#include "kernels/pool.h"

#include "kernels/cpu/vector/simd.h"

namespace infoflow::kernels::cpu::INFOFLOW_ISA {
namespace {

template <class Call>
void pool(const Call& call, const View& result) {
  constexpr int kRun = 4 * kLanes;
  const int channels = call.shape.in.channels;
  const int pixels = result.count / channels;
  with_float_type(result.dtype, [&]<class T>() {
    for_each_part(pixels, count_parts(pixels, kElementsPerThread / channels), [&](int /*part*/, int begin, int end) {
      const Call local = call;  // so that the compiler knows that no store changes it
      for (int pixel = begin; pixel < end; ++pixel) {
        // A whole run has a constant length, and stays in registers.
        int first = 0;
        for (; first + kRun <= channels; first += kRun) local.template compute<T, kRun>(pixel, first, kRun);
        if (first < channels) local.template compute<T, kRun>(pixel, first, channels - first);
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
