#include "kernels/reduce.h"

#include "kernels/cuda/common.cuh"

namespace infoflow::kernels::cuda {
namespace {

// A block is `columns` neighbouring outputs by kThreads / columns threads for each. A long axis with few outputs is
// first cut into `parts`, which a second launch sums.
struct SumPlan {
  int columns, parts;

  explicit SumPlan(const Sum& call) {
    const int outputs = call.outer * call.inner;
    const int narrowest = std::min(call.inner == 1 ? 1 : outputs < 4096 ? 8 : kWarp, next_power_of_two(call.inner));
    const int rows = std::min(kThreads / narrowest, next_power_of_two(ceil_div(call.length, 8)));
    columns = kThreads / rows;
    const int spare_blocks = 4 * gpu().multiprocessors / ceil_div(outputs, columns);
    parts = std::max(1, std::min(call.length / (rows * 32), spare_blocks));
  }
};

template <class T>
__global__ void __launch_bounds__(kThreads) sum(const __grid_constant__ Sum call, int columns) {
  const int outputs = call.outer * call.inner;
  const int output = block_x() * columns + thread_index() % columns;
  const int rows = kThreads / columns;
  float total = 0.0F;
  if (output < outputs) {
    const T* x = call.x.as<T>() + output / call.inner * call.length * call.inner + output % call.inner;
#pragma unroll 8
    for (int row = block_y() * rows + thread_index() / columns; row < call.length;
         row += rows * static_cast<int>(gridDim.y)) {
      const auto value = float(x[row * call.inner]);
      total += call.squares ? value * value : value;
    }
  }
  auto* totals = shared_memory<float>();
  totals[thread_index()] = warp_sum(total, columns);
  __syncthreads();
  if (thread_index() >= columns || output >= outputs) return;
  total = 0.0F;
  for (int index = thread_index(); index < kThreads; index += std::max(columns, int{kWarp})) total += totals[index];
  call.out.put(block_y() * outputs + output, call.scale * total);
}

void launch_sum(const Sum& call, int columns, int parts) {
  const dim3 grid(ceil_div(call.outer * call.inner, columns), parts);
  launch(call.x.dtype == DType::bf16 ? sum<bf16> : sum<float>, grid, kThreads, kThreads * sizeof(float), call, columns);
}

}  // namespace

template <>
std::int64_t workspace_floats(const Sum& call) {
  const int parts = SumPlan(call).parts;
  return parts > 1 ? parts * call.outer * call.inner : 0;
}

template <>
void run(const Sum& call) {
  const SumPlan plan(call);
  if (plan.parts == 1 || !call.workspace) return launch_sum(call, plan.columns, 1);
  Sum first = call;
  first.out = overwriting(call.workspace);
  launch_sum(first, plan.columns, plan.parts);
  const Sum second{
      .x = reading(call.workspace), .out = call.out, .length = plan.parts, .inner = call.outer * call.inner};
  launch_sum(second, SumPlan(second).columns, 1);
}

template <>
void run(const Argmax& call) {
  launch_each_item(call);
}

}  // namespace infoflow::kernels::cuda
