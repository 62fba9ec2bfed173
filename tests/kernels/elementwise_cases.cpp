#include <fmt/core.h>

#include <algorithm>

#include "kernels/elementwise.h"
#include "kernels/reduce.h"
#include "tests/kernels/rig.h"

namespace infoflow::kernels {
namespace {

constexpr float kAlpha = 0.25F;
constexpr float kBeta = -2.0F;

const std::vector<std::pair<Function, double (*)(double, double)>> kFunctions{
    {Function::affine, [](double a, double) { return kAlpha * a + kBeta; }},
    {Function::combine, [](double a, double b) { return kAlpha * a + kBeta * b; }},
    {Function::multiply, [](double a, double b) { return kAlpha * a * b; }},
    {Function::divide, [](double a, double b) { return kAlpha * a / b; }},
    {Function::exp, [](double a, double) { return std::exp(a); }},
    {Function::log, [](double a, double) { return std::log(a); }},
    {Function::sqrt, [](double a, double) { return std::sqrt(a); }},
    {Function::sigmoid, [](double a, double) { return 1 / (1 + std::exp(-a)); }},
    {Function::tanh, [](double a, double) { return std::tanh(a); }},
    {Function::softplus, [](double a, double) { return std::log(1 + std::exp(a)); }},
    {Function::leaky_relu, [](double a, double b) { return std::max(a + b, kAlpha * (a + b)); }},
    {Function::leaky_relu_gradient, [](double a, double b) { return b > 0 ? a : kAlpha * a; }},
    {Function::sigmoid_gradient, [](double a, double b) { return a * (b - b * b); }},
    {Function::tanh_gradient, [](double a, double b) { return a - a * b * b; }},
    {Function::softplus_gradient, [](double a, double b) { return a - a * std::exp(-b); }},
};

TEST_P(KernelTest, ElementwiseFunctions) {
  for (const auto& [function, expected_value] : kFunctions) {
    for (const int count : {1, 603, 1024}) {
      SCOPED_TRACE(fmt::format("function {}, {} elements", static_cast<int>(function), count));
      const Values a = random(count, 1, function == Function::log || function == Function::sqrt ? 8 : 0);
      const Values b = random(count, 1, 0, DType::f32);
      const Elementwise call{function, kAlpha,   kBeta,    input(a), input(b, DType::f32), sink(count), 1,
                             {count},  {0, {1}}, {0, {1}}, {0, {1}}};
      run(call);
      Values expected(count);
      std::ranges::transform(a, b, expected.begin(), expected_value);
      expect("out", call.out, expected);
    }
  }
}

TEST_P(KernelTest, ElementwiseStrides) {
  constexpr int kRows = 3;
  constexpr int kPlanes = 5;
  for (const int columns : {7, 16, 2400}) {
    const int count = kPlanes * kRows * columns;
    const Strided dense{0, {1, columns, kRows * columns}};
    // One value, a row, a column, a transpose, and flipped rows.
    for (const Strided& at : {Strided{2, {}},
                              {0, {1}},
                              {0, {0, 1}},
                              {0, {kPlanes * kRows, kPlanes, 1}},
                              {columns - 1, {-1, columns, kRows * columns}}}) {
      const Values a = random(count);
      const Values b = random(count);
      const Elementwise call{Function::combine,         1,     1,  input(a), input(b), sink(count), 3,
                             {columns, kRows, kPlanes}, dense, at, dense};
      run(call);
      Values expected(count);
      for (int i = 0; i < count; ++i) {
        expected[i] = a[i] + b[at.offset + i % columns * at.strides[0] + i / columns % kRows * at.strides[1] +
                               i / columns / kRows * at.strides[2]];
      }
      expect("out", call.out, expected);
    }
  }
}

TEST_P(KernelTest, Sum) {
  for (const auto& [outer, length, inner] :
       {std::array{1, 1, 1}, {1, 70001, 1}, {1, 3000, 13}, {37, 2, 300}, {300, 9, 1}, {3, 130, 40}, {1, 5, 4500}}) {
    for (const bool squares : {false, true}) {
      SCOPED_TRACE(fmt::format("{}x{}x{}", outer, length, inner));
      const Values x = random(outer * length * inner, 1, 0.5);
      const Sum call{input(x), sink(outer * inner, squares ? dtype() : DType::f32), outer, length, inner, 0.5F,
                     squares};
      run(call);
      Values expected(call.out.count);
      for (int i = 0; i < call.x.count; ++i) {
        expected[i / inner / length * inner + i % inner] += 0.5 * (squares ? x[i] * x[i] : x[i]);
      }
      expect("sums", call.out, expected);
    }
  }
}

TEST_P(KernelTest, ArgmaxTakesTheFirstOfEquals) {
  const Argmax call{input({1, 5, 5, -3, -2, -1, 7, 0, 7}), output(3, DType::i32)};
  run(call);
  expect("columns", call.out, {1, 2, 0});
}

}  // namespace
}  // namespace infoflow::kernels
