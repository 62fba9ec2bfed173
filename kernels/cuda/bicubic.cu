#include "kernels/bicubic.h"
#include "kernels/cuda/common.cuh"

namespace infoflow::kernels::cuda {
namespace {

__global__ void __launch_bounds__(kThreads) bicubic(const __grid_constant__ Bicubic call, Divisor channels) {
  if (global_index() >= call.to.count) return;
  const Divisor::Result at = channels.split(global_index());
  float total = 0.0F;
  call.for_each_term(at.quotient,
                     [&](int offset, float weight) { total += weight * call.from.as()[offset + at.remainder]; });
  call.to.put(global_index(), total);
}

}  // namespace

template <>
void run(const Bicubic& call) {
  launch(bicubic, ceil_div(call.to.count, kThreads), kThreads, 0, call, Divisor(call.to_shape.channels));
}

}  // namespace infoflow::kernels::cuda
