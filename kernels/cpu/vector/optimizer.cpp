#include "kernels/optimizer.h"

#include "kernels/cpu/vector/simd.h"

namespace infoflow::kernels::cpu::INFOFLOW_ISA {
namespace {

constexpr int kPiece = 4096;

template <Rule kRule>
void update_piece(const OptimizerStep& call, const OptimizerStep::Factors factors, int begin, int count) {
  const OptimizerOptions options = call.options;
  const float* gradients = call.gradients.as() + begin;
  float* weights = call.weights.as() + begin;
  float* first = call.first_moment.as() + begin;
  float* second = kRule == Rule::sgd ? first : call.second_moment.as() + begin;  // SGD leaves it alone
#pragma omp simd
  for (int i = 0; i < count; ++i) update<kRule>(options, factors, gradients[i], weights[i], first[i], second[i]);
  if (call.bf16_weights) copy_row(call.bf16_weights.as<bf16>() + begin, weights, count);
}

}  // namespace

template <>
void run(const OptimizerStep& call) {
  const OptimizerStep::Factors factors = call.factors();
  with_rule(call.options.rule, [&]<Rule kRule>() {
    parallel_for(ceil_div(call.weights.count, kPiece), kElementsPerThread / kPiece, [&](int piece) {
      update_piece<kRule>(call, factors, piece * kPiece, std::min(kPiece, call.weights.count - piece * kPiece));
    });
  });
}

}  // namespace infoflow::kernels::cpu::INFOFLOW_ISA
