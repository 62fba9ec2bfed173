#include "kernels/restyle.h"

#include "kernels/cpu/vector/simd.h"

namespace infoflow::kernels::cpu::INFOFLOW_ISA {
namespace {

struct Alone {
  static int index() { return 0; }
  static int count() { return 1; }
  static void wait() {}
  static void add(int& total, int value) { total += value; }
  static void raise(int& highest, int value) { highest = std::max(highest, value); }
};

}  // namespace

template <>
void run(const Luminance& call) {
  run_each_item(call, kElementsPerThread);
}

template <>
void run(const SwapSpectrum& call) {
  run_each_item(call, 512);
}

template <>
void run(const SwapPalette& call) {
  with_float_type(call.images.dtype, [&]<class T>() {
    parallel_for(call.labels.count, 2, [&](int image) {
      SwapPalette::Tables tables;
      call.compute<T>(image, tables, Alone{});
    });
  });
}

}  // namespace infoflow::kernels::cpu::INFOFLOW_ISA
