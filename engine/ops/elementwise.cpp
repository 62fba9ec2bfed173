#include "engine/ops/support.h"

namespace infoflow {
namespace {

using namespace ops;

Shape broadcast_shape(const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  const Shape& shorter = a.size() >= b.size() ? b : a;
  auto extent = result.rbegin();
  for (auto other = shorter.rbegin(); other != shorter.rend(); ++other, ++extent) {
    require(*extent == *other || *extent == 1 || *other == 1, "the shapes {} and {} do not broadcast", to_string(a),
            to_string(b));
    *extent = std::max(*extent, *other);
  }
  return result;
}

Tensor apply(const Formula& formula, const Tensor& a, const Tensor& b = {}) {
  require_floats("an elementwise op", {a, b});
  Tensor result = empty_like(a, broadcast_shape(a.shape(), b.shape()));
  apply_into(overwriting(result.out()), result.shape(), formula, a, b);
  return result;
}

// Gives `input` its share of `gradient`, which has the broadcast shape.
void send(const Tensor& input, const Tensor& gradient, float scale = 1.0F) {
  if (!input.requires_gradient()) return;
  if (input.count() == gradient.count() && scale == 1.0F) return pass_gradient(input, gradient);
  sum_into(gradient_sink(input), input.shape(), gradient, scale);
}

// The same for formula(gradient, other).
void send(const Tensor& input, const Formula& formula, const Tensor& gradient, const Tensor& other) {
  if (!input.requires_gradient()) return;
  if (input.count() != gradient.count()) return send(input, apply(formula, gradient, other));
  apply_into(gradient_sink(input), gradient.shape(), formula, gradient, other);
}

// A function whose derivative follows from its output.
Tensor activation(const char* name, const Tensor& x, Function function, const Formula& derivative) {
  Tensor y = apply({function}, x);
  trace_op({.name = name, .inputs = {x}, .outputs = {y}});
  record_backward(y, {x}, [x, derivative, y = y.detach()](const Tensor& dy) { send(x, derivative, dy, y); });
  return y;
}

Tensor add_scaled(const char* name, const Tensor& a, const Tensor& b, float scale) {
  Tensor y = apply({.function = Function::combine, .alpha = 1.0F, .beta = scale}, a, b);
  trace_op({.name = name, .inputs = {a, b}, .outputs = {y}});
  record_backward(y, {a, b}, [a, b, scale](const Tensor& dy) {
    send(a, dy);
    send(b, dy, scale);
  });
  return y;
}

}  // namespace

Tensor operator+(const Tensor& a, const Tensor& b) { return add_scaled("operator+", a, b, 1.0F); }
Tensor operator-(const Tensor& a, const Tensor& b) { return add_scaled("operator-", a, b, -1.0F); }

Tensor operator*(const Tensor& a, const Tensor& b) {
  Tensor y = apply({Function::multiply}, a, b);
  trace_op({.name = "operator*", .inputs = {a, b}, .outputs = {y}});
  record_backward(y, {a, b}, [a, b](const Tensor& dy) {
    send(a, {Function::multiply}, dy, b);
    send(b, {Function::multiply}, dy, a);
  });
  return y;
}

Tensor operator/(const Tensor& a, const Tensor& b) {
  Tensor y = apply({Function::divide}, a, b);
  trace_op({.name = "operator/", .inputs = {a, b}, .outputs = {y}});
  record_backward(y, {a, b}, [a, b, y = y.detach()](const Tensor& dy) {
    const Tensor quotient = apply({Function::divide}, dy, b);
    send(a, quotient);
    send(b, {Function::multiply, -1.0F}, quotient, y);
  });
  return y;
}

Tensor affine(const Tensor& x, float scale, float shift) {
  Tensor y = apply({.function = Function::affine, .alpha = scale, .beta = shift}, x);
  trace_op({.name = "affine", .inputs = {x}, .outputs = {y}, .numbers = {{"scale", scale}, {"shift", shift}}});
  record_backward(y, {x}, [x, scale](const Tensor& dy) { send(x, dy, scale); });
  return y;
}

Tensor cast(const Tensor& x, DType dtype) {
  if (x.dtype() == dtype) return x;
  Tensor y = Tensor::empty(x.shape(), dtype, x.device());
  require_floats("cast", {x, y});
  apply_into(overwriting(y.out()), x.shape(), {}, x);
  trace_op({.name = "cast", .inputs = {x}, .outputs = {y}});
  record_backward(y, {x}, [x](const Tensor& dy) { send(x, dy); });
  return y;
}

Tensor exp(const Tensor& x) { return activation("exp", x, Function::exp, {Function::multiply}); }
Tensor sqrt(const Tensor& x) { return activation("sqrt", x, Function::sqrt, {Function::divide, 0.5F}); }
Tensor sigmoid(const Tensor& x) { return activation("sigmoid", x, Function::sigmoid, {Function::sigmoid_gradient}); }
Tensor tanh(const Tensor& x) { return activation("tanh", x, Function::tanh, {Function::tanh_gradient}); }
Tensor softplus(const Tensor& x) {
  return activation("softplus", x, Function::softplus, {Function::softplus_gradient});
}

Tensor log(const Tensor& x) {
  Tensor y = apply({Function::log}, x);
  trace_op({.name = "log", .inputs = {x}, .outputs = {y}});
  record_backward(y, {x}, [x](const Tensor& dy) { send(x, {Function::divide}, dy, x); });
  return y;
}

Tensor leaky_relu(const Tensor& x, float slope) { return add_leaky_relu(x, {}, slope); }

Tensor add_leaky_relu(const Tensor& a, const Tensor& b, float slope) {
  require(slope >= 0.0F, "a LeakyReLU's slope cannot be negative");
  Tensor y = apply({Function::leaky_relu, slope}, a, b);
  trace_op({.name = "add_leaky_relu", .inputs = {a, b}, .outputs = {y}, .numbers = {{"slope", slope}}});
  record_backward(y, {a, b}, [a, b, slope, y = y.detach()](const Tensor& dy) {
    const Tensor gated = apply({Function::leaky_relu_gradient, slope}, dy, y);
    send(a, gated);
    send(b, gated);
  });
  return y;
}

}  // namespace infoflow
