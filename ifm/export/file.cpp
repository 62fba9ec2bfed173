#include "ifm/export/file.h"

#include <array>
#include <protozero/pbf_builder.hpp>

namespace infoflow::onnx {
namespace {

constexpr int kIrVersion = 8;  // goes with the operator set
// A protobuf message must be under 2 GiB.
constexpr std::size_t kMostConstantBytes = 2'140'000'000;

// The fields of onnx.proto that are used.
enum class ModelProto : unsigned {
  ir_version = 1,
  producer = 2,
  producer_version = 3,
  graph = 7,
  opset = 8,
  metadata = 14
};
enum class OperatorSetProto : unsigned { domain = 1, version = 2 };
enum class EntryProto : unsigned { key = 1, value = 2 };
enum class GraphProto : unsigned { node = 1, name = 2, initializer = 5, input = 11, output = 12 };
enum class NodeProto : unsigned { input = 1, output = 2, name = 3, op_type = 4, attribute = 5 };
enum class AttributeProto : unsigned { name = 1, real = 2, integer = 3, integers = 8, type = 20 };
enum class TensorProto : unsigned { dims = 1, data_type = 2, name = 8, raw_data = 9 };
enum class ValueInfoProto : unsigned { name = 1, type = 2, doc_string = 3 };
enum class TypeProto : unsigned { tensor_type = 1 };
enum class TensorTypeProto : unsigned { elem_type = 1, shape = 2 };
enum class ShapeProto : unsigned { dim = 1 };
enum class DimensionProto : unsigned { value = 1, parameter = 2 };
// AttributeProto's type for each kind of Attribute.
constexpr std::array<int, std::variant_size_v<Attribute>> kAttributeTypes{2, 1, 7};

template <class Fields>
using Message = protozero::pbf_builder<Fields>;

void write_port(Message<GraphProto>& graph, GraphProto field, const Port& port) {
  Message<ValueInfoProto> info(graph, field);
  info.add_string(ValueInfoProto::name, port.name);
  info.add_string(ValueInfoProto::doc_string, port.description);
  Message<TypeProto> type(info, ValueInfoProto::type);
  Message<TensorTypeProto> tensor(type, TypeProto::tensor_type);
  tensor.add_int32(TensorTypeProto::elem_type, static_cast<int>(port.type));
  Message<ShapeProto> shape(tensor, TensorTypeProto::shape);
  for (const auto& extent : port.shape) {
    Message<DimensionProto> dimension(shape, ShapeProto::dim);
    if (const int* fixed = std::get_if<int>(&extent)) dimension.add_int64(DimensionProto::value, *fixed);
    if (const auto* free = std::get_if<std::string>(&extent)) dimension.add_string(DimensionProto::parameter, *free);
  }
}

// Writes each node once, after those that it reads.
class GraphWriter {
 public:
  GraphWriter(Message<GraphProto>& graph, const Port& input)
      : graph_(graph), names_{{input.value.node.get(), input.name}} {}

  void write_as(const Value& value, const std::string& name) {
    const Value named = node("Identity", {value});
    write_node(*named.node, name);
  }

 private:
  static std::string output_name(const std::string& node, int output) {
    return output == 0 ? node : fmt::format("{}.{}", node, output);
  }

  std::string name_of(const Value& value) {
    if (!value.node) return "";
    const Node& made = *value.node;
    if (!names_.contains(&made)) {
      ++count_;
      const std::string name = fmt::format("{}/{}_{}", made.scope, made.type.empty() ? "Constant" : made.type, count_);
      made.type.empty() ? write_constant(made.constant, name) : write_node(made, name);
      names_[&made] = name;
    }
    return output_name(names_[&made], value.output);
  }

  void write_constant(const Constant& constant, const std::string& name) {
    constant_bytes_ += constant.bytes.size();
    require(constant_bytes_ <= kMostConstantBytes, "this model's weights exceed the 2 GB that an ONNX file holds");
    Message<TensorProto> tensor(graph_, GraphProto::initializer);
    for (const int extent : constant.shape) tensor.add_int64(TensorProto::dims, extent);
    tensor.add_int32(TensorProto::data_type, static_cast<int>(constant.type));
    tensor.add_string(TensorProto::name, name);
    tensor.add_bytes(TensorProto::raw_data, constant.bytes);
  }

  void write_node(const Node& made, const std::string& name) {
    std::vector<std::string> inputs;
    inputs.reserve(made.inputs.size());
    for (const Value& input : made.inputs) inputs.push_back(name_of(input));
    Message<NodeProto> message(graph_, GraphProto::node);
    for (const std::string& input : inputs) message.add_string(NodeProto::input, input);
    for (int output = 0; output < made.outputs; ++output) {
      message.add_string(NodeProto::output, output_name(name, output));
    }
    message.add_string(NodeProto::name, name);
    message.add_string(NodeProto::op_type, made.type);
    for (const auto& [key, value] : made.attributes) {
      Message<AttributeProto> attribute(message, NodeProto::attribute);
      attribute.add_string(AttributeProto::name, key);
      attribute.add_enum(AttributeProto::type, kAttributeTypes[value.index()]);
      std::visit([&](const auto& content) { write(attribute, content); }, value);
    }
  }

  static void write(Message<AttributeProto>& to, int value) { to.add_int64(AttributeProto::integer, value); }
  static void write(Message<AttributeProto>& to, float value) { to.add_float(AttributeProto::real, value); }
  static void write(Message<AttributeProto>& to, const Ints& values) {
    for (const int value : values) to.add_int64(AttributeProto::integers, value);
  }

  Message<GraphProto>& graph_;
  std::map<const Node*, std::string> names_;
  int count_ = 0;
  std::size_t constant_bytes_ = 0;
};

}  // namespace

std::string File::bytes() const {
  std::string file;
  Message<ModelProto> model(file);
  model.add_int64(ModelProto::ir_version, kIrVersion);
  model.add_string(ModelProto::producer, "InfoFlow");
  model.add_string(ModelProto::producer_version, INFOFLOW_VERSION);
  {
    Message<OperatorSetProto> operators(model, ModelProto::opset);
    operators.add_string(OperatorSetProto::domain, "");
    operators.add_int64(OperatorSetProto::version, kOperatorSet);
  }
  for (const auto& [key, value] : metadata) {
    Message<EntryProto> entry(model, ModelProto::metadata);
    entry.add_string(EntryProto::key, key);
    entry.add_string(EntryProto::value, value);
  }
  Message<GraphProto> graph(model, ModelProto::graph);
  graph.add_string(GraphProto::name, name);
  write_port(graph, GraphProto::input, input);
  GraphWriter writer(graph, input);
  for (const Port& output : outputs) {
    writer.write_as(output.value, output.name);
    write_port(graph, GraphProto::output, output);
  }
  graph.commit();
  return file;
}

}  // namespace infoflow::onnx
