#include "kernels/optimizer.h"

#include "kernels/cuda/common.cuh"

namespace infoflow::kernels::cuda {
namespace {

template <Rule kRule, int kWidth>
__global__ void __launch_bounds__(kThreads) optimizer_step(const __grid_constant__ OptimizerStep call) {
  const int offset = global_index() * kWidth;
  if (offset >= call.weights.count) return;
  const Floats<kWidth> gradient = load<kWidth>(call.gradients.as() + offset);
  Floats<kWidth> weight = load<kWidth>(call.weights.as() + offset);
  Floats<kWidth> first = load<kWidth>(call.first_moment.as() + offset);
  Floats<kWidth> second = kRule == Rule::sgd ? Floats<kWidth>{} : load<kWidth>(call.second_moment.as() + offset);
  const OptimizerStep::Factors factors = call.factors();
#pragma unroll
  for (int i = 0; i < kWidth; ++i) update<kRule>(call.options, factors, gradient[i], weight[i], first[i], second[i]);
  store(call.weights.as() + offset, weight);
  store(call.first_moment.as() + offset, first);
  if (kRule != Rule::sgd) store(call.second_moment.as() + offset, second);
  if (call.bf16_weights) store(call.bf16_weights.as<bf16>() + offset, weight);
}

}  // namespace

template <>
void run(const OptimizerStep& call) {
  const int width = pack_width(DType::f32, call.weights.count);
  with_rule(call.options.rule, [&]<Rule kRule>() {
    launch(width > 1 ? optimizer_step<kRule, 4> : optimizer_step<kRule, 1>,
           ceil_div(call.weights.count / width, kThreads), kThreads, 0, call);
  });
}

}  // namespace infoflow::kernels::cuda
