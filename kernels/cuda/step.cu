#include "kernels/step.h"

#include "kernels/cuda/common.cuh"

namespace infoflow::kernels::cuda {
namespace {

static_assert(kMaxStepValues <= kWarp);

__global__ void __launch_bounds__(kWarp) finish_step(const __grid_constant__ FinishStep call) {
  const int step = current_step(call.step);
  if (thread_index() < call.count) call.store(thread_index(), step);
  __syncthreads();
  if (thread_index() == 0) *call.step.as<int>() = step + 1;
}

}  // namespace

template <>
void run(const FinishStep& call) {
  launch(finish_step, 1, kWarp, 0, call);
}

template <>
void run(const ScheduleValue& call) {
  launch_each_item(call);
}

template <>
void run(const StoreRow& call) {
  launch_each_item(call);
}

template <>
void run(const RandomFill& call) {
  launch_each_item(call);
}

}  // namespace infoflow::kernels::cuda
