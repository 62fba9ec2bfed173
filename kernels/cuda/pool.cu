#include "kernels/pool.h"

#include "kernels/cuda/common.cuh"

namespace infoflow::kernels::cuda {
namespace {

template <class Call, class T, int kWidth>
__global__ void __launch_bounds__(kThreads) pool(const __grid_constant__ Call call, Divisor packs, int items) {
  const auto [pixel, pack] = packs.split(global_index());
  if (global_index() < items) call.template compute<T, kWidth>(pixel, pack * kWidth, kWidth);
}

template <class Call>
void launch_pool(const Call& call, const View& result) {
  const int channels = call.shape.in.channels;
  with_pack(result.dtype, channels, [&]<class T, int kWidth>() {
    const int items = result.count / kWidth;
    launch(pool<Call, T, kWidth>, ceil_div(items, kThreads), kThreads, 0, call, Divisor(channels / kWidth), items);
  });
}

}  // namespace

template <>
void run(const PoolForward& call) {
  launch_pool(call, call.y);
}

template <>
void run(const PoolBackward& call) {
  launch_pool(call, call.dx);
}

}  // namespace infoflow::kernels::cuda
