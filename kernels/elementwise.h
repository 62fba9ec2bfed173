// out = f(a, b) over strided operands. The strides give broadcasting, slicing, permuting and flipping.
#pragma once

#include <array>
#include <cmath>

#include "kernels/view.h"

namespace infoflow::kernels {

INFOFLOW_HD float sigmoid(float x) { return 1.0F / (1.0F + expf(-x)); }
INFOFLOW_HD float softplus(float x) { return (x > 0.0F ? x : 0.0F) + log1pf(expf(-fabsf(x))); }

// These two also serve the CPU's vectors.
template <class T>
INFOFLOW_HD T leaky_relu(T x, float slope) {
  return x > 0.0F ? x : x * slope;
}
// `x` is the input or, as they share a sign, the output.
template <class T>
INFOFLOW_HD T leaky_relu_gradient(T gradient, T x, float slope) {
  return x > 0.0F ? gradient : gradient * slope;
}

enum class Function : std::uint8_t {
  affine,    // alpha * a + beta; an absent `a` reads as zero
  combine,   // alpha * a + beta * b
  multiply,  // alpha * a * b
  divide,    // alpha * a / b
  exp,
  log,
  sqrt,
  sigmoid,
  tanh,
  softplus,
  leaky_relu,  // of a + b, with slope alpha; an absent `b` reads as zero
  // In the gradients, `a` is the incoming gradient and `b` the function's output.
  leaky_relu_gradient,
  sigmoid_gradient,
  tanh_gradient,
  softplus_gradient,
};

// Calls `body` with the scalar function, so that the choice is made once and not for each element.
template <class Body>
INFOFLOW_HD void with_function(Function function, float alpha, float beta, Body&& body) {
  switch (function) {
    case Function::affine:
      return body([=](float a, float) { return alpha * a + beta; });
    case Function::combine:
      return body([=](float a, float b) { return alpha * a + beta * b; });
    case Function::multiply:
      return body([=](float a, float b) { return alpha * a * b; });
    case Function::divide:
      return body([=](float a, float b) { return alpha * a / b; });
    case Function::exp:
      return body([](float a, float) { return expf(a); });
    case Function::log:
      return body([](float a, float) { return logf(a); });
    case Function::sqrt:
      return body([](float a, float) { return sqrtf(a); });
    case Function::sigmoid:
      return body([](float a, float) { return sigmoid(a); });
    case Function::tanh:
      return body([](float a, float) { return tanhf(a); });
    case Function::softplus:
      return body([](float a, float) { return softplus(a); });
    case Function::leaky_relu:
      return body([=](float a, float b) { return leaky_relu(a + b, alpha); });
    case Function::leaky_relu_gradient:
      return body([=](float a, float b) { return leaky_relu_gradient(a, b, alpha); });
    case Function::sigmoid_gradient:
      return body([](float a, float b) { return a * b * (1.0F - b); });
    case Function::tanh_gradient:
      return body([](float a, float b) { return a * (1.0F - b * b); });
    case Function::softplus_gradient:
      return body([](float a, float b) { return -a * expm1f(-b); });
  }
}

inline constexpr int kMaxRank = 6;

// Where an operand's elements lie. Axis 0 is the innermost.
struct Strided {
  int offset = 0;
  std::array<int, kMaxRank> strides{};
};

struct Elementwise {
  static constexpr const char* name = "elementwise";
  struct Offsets {
    int a, b, out;
  };

  Function function = Function::affine;
  float alpha = 1.0F, beta = 0.0F;
  In a, b;
  Sink out;
  int rank = 1;
  std::array<int, kMaxRank> extents{};  // innermost first
  Strided a_at, b_at, out_at;

  void views(auto&& visit) { visit(a, b, out); }

  INFOFLOW_HD int count() const {
    int product = 1;
    for (int axis = 0; axis < rank; ++axis) product *= extents[axis];
    return product;
  }
  INFOFLOW_HD Offsets locate(int index) const {
    Offsets at{a_at.offset, b_at.offset, out_at.offset};
    for (int axis = 0; axis < kMaxRank && axis < rank; ++axis) {
      const int rest = axis + 1 < rank ? index / extents[axis] : 0;
      const int coordinate = index - rest * extents[axis];
      at.a += coordinate * a_at.strides[axis];
      at.b += coordinate * b_at.strides[axis];
      at.out += coordinate * out_at.strides[axis];
      index = rest;
    }
    return at;
  }
};

// out = from, in the type of `out`.
INFOFLOW_HD Elementwise copy_call(const In& from, const Sink& out) {
  return {.a = from, .out = out, .extents = {out.count}, .a_at = {0, {1}}, .out_at = {0, {1}}};
}

}  // namespace infoflow::kernels
