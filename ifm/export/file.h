// The bytes of an ONNX file.
#pragma once

#include <map>

#include "ifm/export/value.h"

namespace infoflow::onnx {

// An input or an output.
struct Port {
  std::string name, description;
  Type type = Type::f32;
  std::vector<std::variant<int, std::string>> shape;  // an extent with a name is free
  Value value;
};

struct File {
  std::string name;
  Port input;  // whose value is a Node with nothing in it
  std::vector<Port> outputs;
  std::map<std::string, std::string> metadata;

  std::string bytes() const;
};

}  // namespace infoflow::onnx
