// The warp-wide instructions, with the lane layouts of the PTX manual.
#pragma once

#include <array>
#include <cstdint>

namespace simt {

using Registers = std::array<std::uint32_t, 4>;

float shuffle_xor(float value, int lanes);
Registers load_matrices(const void* row, bool transposed);
std::uint32_t transpose_matrix(std::uint32_t pair);
void mma_bf16(std::array<float, 4>& c, const Registers& a, std::uint32_t b0, std::uint32_t b1);
void mma_tf32(std::array<float, 4>& c, const Registers& a, const std::array<std::uint32_t, 2>& b);

}  // namespace simt
