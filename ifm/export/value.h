// An ONNX graph as expressions: a value knows the node that makes it. What no output needs is never written.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "engine/tensor.h"

namespace infoflow::onnx {

// The first with LayerNormalization. Runtimes have read it since 2022.
inline constexpr int kOperatorSet = 17;

// As TensorProto numbers them.
enum class Type : std::uint8_t { f32 = 1, u8 = 2, i64 = 7 };

struct Node;

struct Value {
  std::shared_ptr<const Node> node;  // null for an optional input that is absent
  int output = 0;

  Value() = default;
  explicit Value(Node made);
  // Scalar constants, in i64 and in fp32.
  Value(int number);
  Value(float number);

  // Another output of the same node.
  Value sibling(int index) const;
};

using Ints = std::vector<int>;
using Attribute = std::variant<int, float, Ints>;
using Attributes = std::vector<std::pair<std::string, Attribute>>;

struct Constant {
  Type type = Type::f32;
  Shape shape;
  std::string bytes;
};

struct Node {
  std::string type;  // of the operator; empty for a constant and for the graph's input
  std::vector<Value> inputs;
  Attributes attributes;
  int outputs = 1;
  Constant constant;
  std::string scope;  // starts the names that a viewer shows
};

Value node(std::string type, std::vector<Value> inputs, Attributes attributes = {});
Value constant(const std::vector<float>& values, Shape shape);
// An i64 vector.
Value ints(const Ints& values);

// These broadcast, and both sides have one type. Integers are divided towards zero.
Value operator+(const Value& a, const Value& b);
Value operator-(const Value& a, const Value& b);
Value operator*(const Value& a, const Value& b);
Value operator/(const Value& a, const Value& b);

Value cast(const Value& x, Type type);
// In the shape, 0 keeps that axis of x, and -1 takes the rest.
Value reshape(const Value& x, const Ints& shape);
Value transpose(const Value& x, const Ints& axes);
Value slice(const Value& x, int axis, int begin, int end);
Value concatenate(std::vector<Value> parts, int axis);

}  // namespace infoflow::onnx
