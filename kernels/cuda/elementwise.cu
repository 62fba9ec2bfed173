#include "kernels/elementwise.h"

#include "kernels/cuda/common.cuh"

namespace infoflow::kernels::cuda {
namespace {

template <int kWidth>
INFOFLOW_DEVICE Floats<kWidth> load_operand(const In& operand, int offset, int stride) {
  Floats<kWidth> values{};
  if (!operand) return values;
  if (stride == 0) {
    const float value = operand.load(offset);
#pragma unroll
    for (float& each : values) each = value;
    return values;
  }
  return operand.dtype == DType::bf16 ? load<kWidth>(operand.as<bf16>() + offset) : load<kWidth>(operand.as() + offset);
}

template <int kWidth>
__global__ void __launch_bounds__(kThreads) elementwise(const __grid_constant__ Elementwise call, int packs) {
  if (global_index() >= packs) return;
  const Elementwise::Offsets at = call.locate(global_index() * kWidth);
  Floats<kWidth> a = load_operand<kWidth>(call.a, at.a, call.a_at.strides[0]);
  const Floats<kWidth> b = load_operand<kWidth>(call.b, at.b, call.b_at.strides[0]);
  with_function(call.function, call.alpha, call.beta, [&](auto function) {
#pragma unroll
    for (int i = 0; i < kWidth; ++i) a[i] = function(a[i], b[i]);
  });
  with_float_type(call.out.dtype, [&]<class T>() { store(call.out.as<T>() + at.out, a, call.out.accumulate); });
}

constexpr int kWide = 8;

bool moves_in_packs(const Strided& at) {
  const auto aligned = [](int step) { return step % kWide == 0; };
  return at.strides[0] == 0 ||
         (at.strides[0] == 1 && aligned(at.offset) && std::all_of(at.strides.begin() + 1, at.strides.end(), aligned));
}

}  // namespace

template <>
void run(const Elementwise& call) {
  const bool wide = call.extents[0] % kWide == 0 && moves_in_packs(call.a_at) && moves_in_packs(call.b_at) &&
                    moves_in_packs(call.out_at);
  const int packs = wide ? call.count() / kWide : call.count();
  launch(wide ? elementwise<kWide> : elementwise<1>, ceil_div(packs, kThreads), kThreads, 0, call, packs);
}

}  // namespace infoflow::kernels::cuda
