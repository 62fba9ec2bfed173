#include "ifm/export/value.h"

#include <bit>

#include "engine/scope.h"

namespace infoflow::onnx {
namespace {

static_assert(std::endian::native == std::endian::little, "ONNX stores its tensors in this order");

template <class Number>
Value constant_of(Type type, const std::vector<Number>& values, Shape shape) {
  std::string bytes(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(Number));
  return Value(Node{.constant = {.type = type, .shape = std::move(shape), .bytes = std::move(bytes)}});
}

}  // namespace

Value::Value(Node made) {
  made.scope = Scope::path();
  node = std::make_shared<const Node>(std::move(made));
}

Value::Value(int number) : Value(constant_of<std::int64_t>(Type::i64, {number}, {})) {}
Value::Value(float number) : Value(constant({number}, {})) {}

Value Value::sibling(int index) const {
  Value other = *this;
  other.output = index;
  return other;
}

Value node(std::string type, std::vector<Value> inputs, Attributes attributes) {
  return Value(Node{.type = std::move(type), .inputs = std::move(inputs), .attributes = std::move(attributes)});
}

Value constant(const std::vector<float>& values, Shape shape) {
  return constant_of(Type::f32, values, std::move(shape));
}

Value ints(const Ints& values) {
  return constant_of(Type::i64, std::vector<std::int64_t>(values.begin(), values.end()),
                     {static_cast<int>(values.size())});
}

Value operator+(const Value& a, const Value& b) { return node("Add", {a, b}); }
Value operator-(const Value& a, const Value& b) { return node("Sub", {a, b}); }
Value operator*(const Value& a, const Value& b) { return node("Mul", {a, b}); }
Value operator/(const Value& a, const Value& b) { return node("Div", {a, b}); }

Value cast(const Value& x, Type type) { return node("Cast", {x}, {{"to", static_cast<int>(type)}}); }
Value reshape(const Value& x, const Ints& shape) { return node("Reshape", {x, ints(shape)}); }
Value transpose(const Value& x, const Ints& axes) { return node("Transpose", {x}, {{"perm", axes}}); }

Value slice(const Value& x, int axis, int begin, int end) {
  return node("Slice", {x, ints({begin}), ints({end}), ints({axis})});
}

Value concatenate(std::vector<Value> parts, int axis) { return node("Concat", std::move(parts), {{"axis", axis}}); }

}  // namespace infoflow::onnx
