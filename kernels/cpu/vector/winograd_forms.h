// Winograd's forms, after Lavin and Gray: a square tile of outputs is A^T [(G g G^T) . (B^T d B)] A, for a 3x3 filter g
// and the inputs d under the tile. Summed over channels, the elementwise product is a matrix product at each point.
#pragma once

#include "kernels/cpu/vector/simd.h"

namespace infoflow::kernels::cpu::INFOFLOW_ISA::winograd {

template <int kCount>
using Line = std::array<Vec, kCount>;

template <int kSide>
inline constexpr int kPoints = (kSide + 2) * (kSide + 2);

// For tiles of kSide by kSide outputs. Each function maps one axis, and the gradients are the transposes.
template <int kSide>
struct Form;

// Four products for each output, where the direct form has nine.
template <>
struct Form<2> {
  INFOFLOW_INLINE static Line<4> spread_input(const Line<4>& d) {
    return {d[0] - d[2], d[1] + d[2], d[2] - d[1], d[1] - d[3]};
  }
  INFOFLOW_INLINE static Line<4> spread_filter(const Line<3>& g) {
    return {g[0], 0.5F * (g[0] + g[2] + g[1]), 0.5F * (g[0] + g[2] - g[1]), g[2]};
  }
  INFOFLOW_INLINE static Line<2> gather_output(const Line<4>& m) { return {m[0] + m[1] + m[2], m[1] - m[2] - m[3]}; }
  INFOFLOW_INLINE static Line<4> spread_output_gradient(const Line<2>& y) {
    return {y[0], y[0] + y[1], y[0] - y[1], -y[1]};
  }
  INFOFLOW_INLINE static Line<3> gather_filter_gradient(const Line<4>& u) {
    return {u[0] + 0.5F * (u[1] + u[2]), 0.5F * (u[1] - u[2]), 0.5F * (u[1] + u[2]) + u[3]};
  }
};

// Two and a quarter products for each output. It magnifies rounding errors too much for bf16.
template <>
struct Form<4> {
  // The points are 0, +-kA, +-kB and infinity. These two lose less to rounding than the usual 1 and 2.
  static constexpr float kA = 0.625F, kB = 1.5F;
  static constexpr float kAA = kA * kA, kBB = kB * kB;
  // The inverse of the product of each finite point's distances to the others.
  static constexpr float kAtZero = 1 / (kAA * kBB), kAtA = 1 / (2 * kAA * (kAA - kBB)),
                         kAtB = 1 / (2 * kBB * (kBB - kAA));

  INFOFLOW_INLINE static Line<6> spread_input(const Line<6>& d) {
    const Vec even_a = d[4] - kBB * d[2];
    const Vec odd_a = d[3] - kBB * d[1];
    const Vec even_b = d[4] - kAA * d[2];
    const Vec odd_b = d[3] - kAA * d[1];
    return {even_a - kAA * (d[2] - kBB * d[0]),
            even_a + kA * odd_a,
            even_a - kA * odd_a,
            even_b + kB * odd_b,
            even_b - kB * odd_b,
            d[5] - kBB * d[3] - kAA * odd_a};
  }
  INFOFLOW_INLINE static Line<6> spread_filter(const Line<3>& g) {
    const Vec even_a = kAtA * (g[0] + kAA * g[2]);
    const Vec even_b = kAtB * (g[0] + kBB * g[2]);
    return {kAtZero * g[0],
            even_a + kAtA * kA * g[1],
            even_a - kAtA * kA * g[1],
            even_b + kAtB * kB * g[1],
            even_b - kAtB * kB * g[1],
            g[2]};
  }
  INFOFLOW_INLINE static Line<4> gather_output(const Line<6>& m) {
    const Vec even_a = m[1] + m[2];
    const Vec odd_a = m[1] - m[2];
    const Vec even_b = m[3] + m[4];
    const Vec odd_b = m[3] - m[4];
    return {m[0] + even_a + even_b, kA * odd_a + kB * odd_b, kAA * even_a + kBB * even_b,
            m[5] + kAA * kA * odd_a + kBB * kB * odd_b};
  }
  INFOFLOW_INLINE static Line<6> spread_output_gradient(const Line<4>& y) {
    const Vec even_a = y[0] + kAA * y[2];
    const Vec odd_a = y[1] + kAA * y[3];
    const Vec even_b = y[0] + kBB * y[2];
    const Vec odd_b = y[1] + kBB * y[3];
    return {y[0], even_a + kA * odd_a, even_a - kA * odd_a, even_b + kB * odd_b, even_b - kB * odd_b, y[3]};
  }
  INFOFLOW_INLINE static Line<3> gather_filter_gradient(const Line<6>& u) {
    const Vec even_a = kAtA * (u[1] + u[2]);
    const Vec even_b = kAtB * (u[3] + u[4]);
    return {kAtZero * u[0] + even_a + even_b, kAtA * kA * (u[1] - u[2]) + kAtB * kB * (u[3] - u[4]),
            u[5] + kAA * even_a + kBB * even_b};
  }
};

// Applies `kMap` along both axes, from read(row * kIn + column) to write(row * kOut + column, value).
template <int kIn, int kOut, Line<kOut> (*kMap)(const Line<kIn>&), class Read, class Write>
INFOFLOW_INLINE void transform(Read&& read, Write&& write) {
  std::array<Line<kOut>, kIn> rows;
#pragma GCC unroll 6
  for (int row = 0; row < kIn; ++row) {
    Line<kIn> line;
#pragma GCC unroll 6
    for (int column = 0; column < kIn; ++column) line[column] = read(row * kIn + column);
    rows[row] = kMap(line);
  }
#pragma GCC unroll 6
  for (int column = 0; column < kOut; ++column) {
    Line<kIn> line;
#pragma GCC unroll 6
    for (int row = 0; row < kIn; ++row) line[row] = rows[row][column];
    const Line<kOut> result = kMap(line);
#pragma GCC unroll 6
    for (int row = 0; row < kOut; ++row) write(row * kOut + column, result[row]);
  }
}

}  // namespace infoflow::kernels::cpu::INFOFLOW_ISA::winograd
