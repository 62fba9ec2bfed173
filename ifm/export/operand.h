// What the translation of an op is given, and what it gives.
#pragma once

#include <map>

#include "engine/trace.h"
#include "ifm/export/value.h"

namespace infoflow::onnx {

// A model is traced on so many images. In the graph, the first axis of each tensor that depends on them is free.
inline constexpr int kTracedImages = 2;

// The engine's maps are NHWC, and ONNX's convolutions take them as planes: NCHW. A map stays as it is until an op needs
// the other layout.
enum class Layout : std::uint8_t { engine, planar };

// Where a layout has this axis of the engine's.
int axis_in(Layout layout, int axis);

// A tensor that an op reads.
class Operand {
 public:
  Operand() = default;
  // An undefined tensor gives an optional operand that is absent.
  explicit Operand(const Tensor& constant) : shape_(constant.shape()), constant_(constant) {}
  Operand(const Value& value, Layout layout, Shape shape);

  explicit operator bool() const { return constant_ || varies(); }
  bool varies() const { return values_.contains(Layout::engine); }
  // In the engine's order, as it was traced.
  const Shape& shape() const { return shape_; }
  // The one that costs no transposition.
  Layout layout() const { return layout_; }
  Value in(Layout layout) const;
  // Refuses one that varies.
  const Tensor& constant() const;
  Operand reshaped(const Shape& shape) const;

 private:
  Shape shape_;
  Tensor constant_;
  Layout layout_ = Layout::engine;
  std::map<Layout, Value> values_;
};

// Its message is the reason, with "it" for the op.
class Untranslatable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

void require_images_apart(bool are_apart);

struct Call {
  const OpCall& op;
  std::vector<Operand> inputs;
  Operand unshaped;  // the first input before any reshape

  // Of the first output.
  const Shape& shape() const { return op.outputs[0].shape(); }
  float real(const std::string& name) const { return static_cast<float>(op.numbers.at(name)); }
  int integer(const std::string& name) const { return static_cast<int>(op.numbers.at(name)); }
  // For an op that works in either: planar if an input is.
  Layout layout() const;
  // An input that broadcasts to the result. A constant that has a row for each traced image keeps only one.
  Value broadcast(int input, Layout wanted) const;
  Value broadcast(int input) const { return broadcast(input, layout()); }
};

struct Result {
  Value value;
  Layout layout = Layout::engine;
  Value second;  // if the op has another output
};

// By the op's name.
using Translations = std::map<std::string, Result (*)(const Call&)>;

// Each is in the file of that name.
Translations tensor_ops();
Translations layer_ops();
Translations transformer_ops();

// What the ops of several files end with. A slope of 1 is no activation.
Value leaky_relu(const Value& x, float slope);
// The weight is [outputs, inputs], and the bias may be undefined.
Value linear(const Operand& x, const Tensor& weight, const Tensor& bias);

}  // namespace infoflow::onnx
