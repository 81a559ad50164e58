// Field numbers are those of onnx.proto.
#include "ort/onnx_writer.hpp"

#include <fmt/format.h>

#include <protozero/pbf_writer.hpp>

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <utility>

#include "ort/differences.hpp"

namespace clinfer::ort {
namespace {

namespace graph_field {
constexpr std::uint32_t node = 1;
constexpr std::uint32_t name = 2;
constexpr std::uint32_t initializer = 5;
constexpr std::uint32_t input = 11;
constexpr std::uint32_t output = 12;
}  // namespace graph_field

// Small constants are written whole, as ONNX's inference of shapes reads no external data.
constexpr std::size_t most_written_bytes = 1024;

std::string field(std::uint32_t number, std::string_view bytes) {
  std::string result;
  protozero::pbf_writer(result).add_bytes(number, bytes.data(), bytes.size());
  return result;
}

std::string field(std::uint32_t number, std::int64_t value) {
  std::string result;
  protozero::pbf_writer(result).add_int64(number, value);
  return result;
}

std::string float_field(std::uint32_t number, float value) {
  std::string result;
  protozero::pbf_writer(result).add_float(number, value);
  return result;
}

std::string tensor_header(const std::string& name, const tensor_view& contents) {
  std::string result = field(2, contents.type) + field(8, name);
  for (const std::int64_t size : contents.shape) result += field(1, size);
  return result;
}

std::string whole_tensor(const std::string& name, const tensor_view& contents) {
  return tensor_header(name, contents) +
         field(9, {reinterpret_cast<const char*>(contents.bytes.data()), contents.bytes.size()});
}

std::string tensor_type(const declaration& value) {
  std::string result = field(1, value.type);
  if (value.shape) {
    std::string axes;
    for (const dimension& axis : *value.shape) {
      axes += field(1, !axis.is_symbolic     ? field(1, axis.size)
                       : axis.symbol.empty() ? ""
                                             : field(2, axis.symbol));
    }
    result += field(2, axes);
  }
  return field(1, result);
}

// Without shapes, which the values of a loop need not keep.
std::string any_type(Ort::ConstTypeInfo type) {
  switch (type.GetONNXType()) {
    case ONNX_TYPE_TENSOR: return tensor_type({"", type.GetTensorTypeAndShapeInfo().GetElementType()});
    case ONNX_TYPE_SEQUENCE:
      return field(4, field(1, any_type(type.GetSequenceTypeInfo().GetSequenceElementType().GetConst())));
    case ONNX_TYPE_OPTIONAL:
      return field(9, field(1, any_type(type.GetOptionalTypeInfo().GetOptionalElementType().GetConst())));
    case ONNX_TYPE_MAP: return field(5, "");
    case ONNX_TYPE_SPARSETENSOR: return field(8, "");
    default: return "";
  }
}

std::string any_value(Ort::ConstValueInfo value) {
  const Ort::ConstTypeInfo type = type_of(value);
  const bool is_open = type == nullptr || declaration_of(value).type > ONNX_TENSOR_ELEMENT_DATA_TYPE_BFLOAT16;
  return field(1, value.GetName()) + (is_open ? "" : field(2, any_type(type)));
}

template <class Value>
Value attribute_value(Ort::ConstOpAttr attribute) {
  Value value{};
  check(attribute.GetValue(value));
  return value;
}

template <class Entry, class Write>
std::string attribute_list(Ort::ConstOpAttr attribute, Write write) {
  std::vector<Entry> entries;
  check(attribute.GetValueArray(entries));
  std::string result;
  for (const Entry& entry : entries) result += write(entry);
  return result;
}

// Its kind and its value.
std::string attribute_contents(Ort::ConstOpAttr attribute) {
  switch (attribute.GetType()) {
    case ORT_OP_ATTR_FLOAT: return field(20, 1) + float_field(2, attribute_value<float>(attribute));
    case ORT_OP_ATTR_INT: return field(20, 2) + field(3, attribute_value<std::int64_t>(attribute));
    case ORT_OP_ATTR_STRING: return field(20, 3) + field(4, attribute_value<std::string>(attribute));
    case ORT_OP_ATTR_FLOATS:
      return field(20, 6) + attribute_list<float>(attribute, [](float each) { return float_field(7, each); });
    case ORT_OP_ATTR_INTS:
      return field(20, 7) +
             attribute_list<std::int64_t>(attribute, [](std::int64_t each) { return field(8, each); });
    case ORT_OP_ATTR_STRINGS:
      return field(20, 8) +
             attribute_list<std::string>(attribute, [](const std::string& each) { return field(9, each); });
    case ORT_OP_ATTR_TENSOR: {
      Ort::Value contents;
      check(attribute.GetTensorAttributeAsOrtValue(contents));
      return field(20, 4) + field(5, whole_tensor("", view_of(contents)));
    }
    default:
      throw unsupported(fmt::format("ONNX Runtime does not show its attribute {}", attribute.GetName()));
  }
}

std::string value_names(std::uint32_t number, const std::vector<Ort::ConstValueInfo>& values) {
  std::string result;
  for (const Ort::ConstValueInfo& value : values)
    result += field(number, value != nullptr ? value.GetName() : "");
  return result;
}

}  // namespace

written_nodes& written_nodes::operator+=(const written_nodes& more) {
  bytes += more.bytes;
  count += more.count;
  total += more.total;
  weights.insert(weights.end(), more.weights.begin(), more.weights.end());
  return *this;
}

void written_nodes::copy_weights() {
  for (inner_weights& each : weights) {
    if (each.owner) continue;
    const auto copy = std::make_shared<const std::vector<std::byte>>(each.bytes.begin(), each.bytes.end());
    each.bytes = *copy;
    each.owner = copy;
  }
}

written_nodes node_writer::write(Ort::ConstNode node) {
  const std::string operation = node.GetOperatorType();
  if (const auto found = fused_.find(operation); found != fused_.end()) return found->second;
  if (const std::string owner = node.GetEpName(); !owner.empty())
    throw unsupported(fmt::format("{} has claimed {}", owner, operation));
  if (const std::string_view difference = difference_of(node); !difference.empty())
    throw unsupported(fmt::format("ONNX Runtime has its own result for {}", difference));

  std::string bytes = value_names(1, node.GetInputs()) + value_names(2, node.GetOutputs()) +
                      field(3, node.GetName()) + field(4, operation) + field(7, node.GetDomain());
  for (const Ort::ConstOpAttr& attribute : node.GetAttributes()) {
    if (attribute.GetType() != ORT_OP_ATTR_GRAPH)
      bytes += field(5, field(1, attribute.GetName()) + attribute_contents(attribute));
  }
  written_nodes bodies;
  for (const auto& [name, graph] : node.GetSubgraphs()) {
    const written_nodes body = write_subgraph(graph);
    bytes += field(5, field(1, name) + field(20, 5) + field(6, body.bytes));
    bodies += body;
  }
  return {field(graph_field::node, bytes), 1, 1 + bodies.total, std::move(bodies.weights)};
}

void node_writer::note_fusion(Ort::ConstNode fused_node, written_nodes members) {
  fused_[fused_node.GetOperatorType()] = std::move(members);
}

written_nodes node_writer::write_subgraph(Ort::ConstGraph graph) {
  written_nodes result{field(graph_field::name, graph.GetName())};
  for (const Ort::ConstValueInfo& constant : graph.GetInitializers()) {
    if (constant.IsFromOuterScope()) continue;
    const tensor_view contents = contents_of(constant);
    if (contents.bytes.size() <= most_written_bytes) {
      result.bytes += field(graph_field::initializer, whole_tensor(constant.GetName(), contents));
      continue;
    }
    // Other subgraphs may use its own name for something else.
    const std::string name = fmt::format("clinfer.weights.{}", moved_weights_++);
    result.weights.push_back(
        {name, contents.type, {contents.shape.begin(), contents.shape.end()}, contents.bytes});
    result.bytes +=
        field(graph_field::node, field(1, name) + field(2, constant.GetName()) + field(4, "Identity"));
  }
  for (const Ort::ConstNode& node : graph.GetNodes()) result += write(node);
  for (const Ort::ConstValueInfo& input : graph.GetInputs()) {
    if (!input.IsConstantInitializer()) result.bytes += field(graph_field::input, any_value(input));
  }
  for (const Ort::ConstValueInfo& output : graph.GetOutputs())
    result.bytes += field(graph_field::output, any_value(output));
  return result;
}

std::string write_versions(Ort::ConstGraph graph) {
  // Before this one, every constant had to be listed among the inputs.
  constexpr std::int64_t oldest_format = 4;
  std::string result = field(1, std::max(graph.GetOnnxIRVersion(), oldest_format));
  for (const auto& [domain, version] : graph.GetOperatorSets())
    result += field(8, field(1, domain) + field(2, version));
  return result;
}

void model_writer::add_nodes(const written_nodes& nodes) {
  graph_ += nodes.bytes;
  for (const inner_weights& each : nodes.weights)
    add_constant(each.name, {each.type, each.shape, each.bytes});
}

void model_writer::add_input(const declaration& input) {
  graph_ += field(graph_field::input, field(1, input.name) + field(2, tensor_type(input)));
}

void model_writer::add_output(const declaration& output) {
  graph_ += field(graph_field::output, field(1, output.name) + field(2, tensor_type({"", output.type})));
}

void model_writer::add_input(Ort::ConstValueInfo input) {
  graph_ += field(graph_field::input, any_value(input));
}

void model_writer::add_output(Ort::ConstValueInfo output) {
  graph_ += field(graph_field::output, any_value(output));
}

void model_writer::add_constant(const std::string& name, const tensor_view& contents) {
  if (contents.bytes.size() <= most_written_bytes) {
    graph_ += field(graph_field::initializer, whole_tensor(name, contents));
    return;
  }
  const std::string location = fmt::format("weights.{}", weights_.size());
  graph_ += field(graph_field::initializer, tensor_header(name, contents) + field(14, 1) +
                                                field(13, field(1, "location") + field(2, location)));
  data_.emplace(location, contents.bytes);
  weights_.push_back({name, contents});
}

std::string model_writer::model(const std::string& versions) const {
  return versions + field(7, field(graph_field::name, "part") + graph_);
}

}  // namespace clinfer::ort
