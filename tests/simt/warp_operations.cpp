// Lane L is in group g = L / 4, at place t = L % 4. A register's low half is element 0.
#include "tests/simt/warp_operations.h"

#include "kernels/view.h"
#include "tests/simt/emulator.h"

namespace simt {
namespace {

using Operands = std::array<void*, 32>;

struct Shuffle {
  float value;
  int lanes;
  float result;
};

void shuffle_all(const Operands& operands) {
  for (int lane = 0; lane < 32; ++lane) {
    auto& own = *static_cast<Shuffle*>(operands[lane]);
    own.result = static_cast<Shuffle*>(operands[lane ^ own.lanes])->value;
  }
}

struct alignas(16) Row {
  std::array<std::uint16_t, 8> elements;
};

struct MatrixLoad {
  Row row;
  bool transposed;
  Registers result;
};

void load_all(const Operands& operands) {
  for (int lane = 0; lane < 32; ++lane) {
    auto& own = *static_cast<MatrixLoad*>(operands[lane]);
    for (int element = 0; element < 8; ++element) {
      const int matrix = element / 2;
      const int along = lane % 4 * 2 + element % 2;
      const Row& row = static_cast<MatrixLoad*>(operands[8 * matrix + (own.transposed ? along : lane / 4)])->row;
      own.result[matrix] |= std::uint32_t{row.elements[own.transposed ? lane / 4 : along]} << (element % 2 * 16);
    }
  }
}

struct Transpose {
  std::uint32_t pair, result;
};

void transpose_all(const Operands& operands) {
  for (int lane = 0; lane < 32; ++lane) {
    for (int half = 0; half < 2; ++half) {
      const int row = lane % 4 * 2 + half;
      const int column = lane / 4;
      const std::uint32_t source = static_cast<Transpose*>(operands[4 * row + column / 2])->pair;
      static_cast<Transpose*>(operands[lane])->result |= (source >> (column % 2 * 16) & 0xffffU) << (16 * half);
    }
  }
}

struct Product {
  std::array<float, 4> c;
  Registers a;
  std::array<std::uint32_t, 2> b;
};

float half_of(std::uint32_t pair, int half) { return infoflow::same_bits<float>(pair >> (16 * half) << 16); }

void multiply_all(const Operands& operands) {
  std::array<std::array<float, 16>, 16> a{};  // [m][k]
  std::array<std::array<float, 16>, 8> b{};   // [n][k]
  for (int lane = 0; lane < 32; ++lane) {
    const auto& own = *static_cast<Product*>(operands[lane]);
    for (int half = 0; half < 2; ++half) {
      const int k = lane % 4 * 2 + half;
      for (int r = 0; r < 4; ++r) a[lane / 4 + r % 2 * 8][k + r / 2 * 8] = half_of(own.a[r], half);
      for (int r = 0; r < 2; ++r) b[lane / 4][k + r * 8] = half_of(own.b[r], half);
    }
  }
  for (int lane = 0; lane < 32; ++lane) {
    for (int r = 0; r < 4; ++r) {
      float sum = 0.0F;
      for (int k = 0; k < 16; ++k) sum += a[lane / 4 + r / 2 * 8][k] * b[lane % 4 * 2 + r % 2][k];
      static_cast<Product*>(operands[lane])->c[r] += sum;
    }
  }
}

float as_tf32(std::uint32_t bits) { return infoflow::same_bits<float>(bits & 0xffffe000U); }

void multiply_all_tf32(const Operands& operands) {
  const auto of_lane = [&](int group, int place) { return static_cast<Product*>(operands[4 * group + place]); };
  for (int lane = 0; lane < 32; ++lane) {
    for (int r = 0; r < 4; ++r) {
      float sum = 0.0F;
      for (int k = 0; k < 8; ++k) {
        sum += as_tf32(of_lane(lane / 4, k % 4)->a[r / 2 + k / 4 * 2]) *
               as_tf32(of_lane(lane % 4 * 2 + r % 2, k % 4)->b[k / 4]);
      }
      static_cast<Product*>(operands[lane])->c[r] += sum;
    }
  }
}

void multiply(Collective collective, std::array<float, 4>& c, const Registers& a,
              const std::array<std::uint32_t, 2>& b) {
  if (machine.capability < 80) trap("a tensor-core product on a GPU that has none");
  Product operand{c, a, b};
  warp_operation(collective, &operand);
  c = operand.c;
}

}  // namespace

float shuffle_xor(float value, int lanes) {
  Shuffle operand{value, lanes, 0.0F};
  warp_operation(shuffle_all, &operand);
  return operand.result;
}

Registers load_matrices(const void* row, bool transposed) {
  MatrixLoad operand{*static_cast<const Row*>(row), transposed, {}};
  warp_operation(load_all, &operand);
  return operand.result;
}

std::uint32_t transpose_matrix(std::uint32_t pair) {
  Transpose operand{pair, 0};
  warp_operation(transpose_all, &operand);
  return operand.result;
}

void mma_bf16(std::array<float, 4>& c, const Registers& a, std::uint32_t b0, std::uint32_t b1) {
  multiply(multiply_all, c, a, {b0, b1});
}

void mma_tf32(std::array<float, 4>& c, const Registers& a, const std::array<std::uint32_t, 2>& b) {
  multiply(multiply_all_tf32, c, a, b);
}

}  // namespace simt
