// Works on runs along the innermost axis, widened to floats in L1, so that one loop serves every type and stride.
#include "kernels/elementwise.h"

#include "kernels/cpu/vector/simd.h"

namespace infoflow::kernels::cpu::INFOFLOW_ISA {
namespace {

constexpr int kRun = 512;
using Run = std::array<float, kRun>;

void read_run(const In& operand, int offset, int stride, int count, Run& run) {
  with_float_type(operand.dtype, [&]<class T>() {
    const T* from = operand.as<T>() + offset;
    if (stride == 1) return copy_row(run.data(), from, count);
    if (stride == 0) return for_each_vector(count, [&](int at, int /*lanes*/) { store(&run[at], splat(float(*from))); });
    for (int i = 0; i < count; ++i) run[i] = float(from[i * stride]);
  });
}

void write_run(const Sink& out, int offset, int stride, int count, const Run& run) {
  if (stride == 1) return with_float_type(out.dtype, [&]<class T>() { copy_row(out.as<T>() + offset, run.data(), count, out.accumulate); });
  for (int i = 0; i < count; ++i) out.put(offset + i * stride, run[i]);
}

}  // namespace

template <>
void run(const Elementwise& call) {
  const int length = call.extents[0];
  const int count = call.count();
  for_each_part(count, count_parts(count, kElementsPerThread), [&](int /*part*/, int begin, int end) {
    alignas(64) Run a{};
    alignas(64) Run b{};
    alignas(64) Run result;
    for (int index = begin; index < end;) {
      const int size = std::min({kRun, length - index % length, end - index});
      const Elementwise::Offsets at = call.locate(index);
      if (call.a) read_run(call.a, at.a, call.a_at.strides[0], size, a);
      if (call.b) read_run(call.b, at.b, call.b_at.strides[0], size, b);
      with_function(call.function, call.alpha, call.beta, [&](auto function) {
        for (int i = 0; i < size; ++i) result[i] = function(a[i], b[i]);
      });
      write_run(call.out, at.out, call.out_at.strides[0], size, result);
      index += size;
    }
  });
}

}  // namespace infoflow::kernels::cpu::INFOFLOW_ISA
