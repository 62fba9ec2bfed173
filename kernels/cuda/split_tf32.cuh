// fp32 products on tensor cores, known as 3xTF32. A float is the sum of two tf32 numbers, to within 2^-22 of itself,
// and three of the four products of those parts matter.
#pragma once

#include "kernels/cuda/common.cuh"

namespace infoflow::kernels::cuda {

// A lane's part of an operand of mma_tf32.
template <int kCount>
struct SplitOperand {
  std::array<std::uint32_t, kCount> high, low;

  INFOFLOW_DEVICE explicit SplitOperand(const Floats<kCount>& values) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      high[i] = (same_bits<std::uint32_t>(values[i]) + 0x1000U) & 0xffffe000U;
      low[i] = same_bits<std::uint32_t>(values[i] - same_bits<float>(high[i]));
    }
  }
};

// sums[16, 8] += a[16, 8] b[8, 8]. Tensor cores add by truncating, so a long sum is kept outside them.
INFOFLOW_DEVICE void add_split_product(Floats<4>& sums, const SplitOperand<4>& a, const SplitOperand<2>& b) {
  Floats<4> product{};
  mma_tf32(product, a.low, b.high);
  mma_tf32(product, a.high, b.low);
  mma_tf32(product, a.high, b.high);
#pragma unroll
  for (int i = 0; i < 4; ++i) sums[i] += product[i];
}

}  // namespace infoflow::kernels::cuda
