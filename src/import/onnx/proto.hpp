// The parts of ONNX's messages that matter to inference. Every string_view points into the parsed bytes.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "import/tally.hpp"

namespace clinfer::onnx {

struct external_data {
  std::string_view location;
  std::string_view offset;  // Decimal text, as is the length; either may be empty.
  std::string_view length;
};

struct tensor_proto {
  std::string_view name;
  std::int64_t type = 0;
  std::vector<std::int64_t> dimensions;
  bool is_sparse = false;
  bool is_external = false;

  // One of these holds the elements.
  std::string_view raw;
  std::string float_bytes;
  std::string double_bytes;
  std::vector<std::int64_t> integers;  // Also the bits of 16-bit floats.
  external_data external;
};

struct graph_proto;
struct value_proto;
using type_attribute = std::shared_ptr<const value_proto>;
using tensor_attribute = std::shared_ptr<const tensor_proto>;
using graph_attribute = std::shared_ptr<const graph_proto>;

struct attribute_proto {
  std::string_view name;
  // `monostate` stands for the kinds that no operator here takes.
  std::variant<std::monostate, std::int64_t, float, std::string_view, std::vector<std::int64_t>,
               std::vector<float>, std::vector<std::string_view>, tensor_attribute, graph_attribute,
               type_attribute>
      value;
  std::string_view reference;  // In a function's body, the attribute of the call that gives the value.
};

struct node_proto {
  std::string_view name;
  std::string_view operation;
  std::string_view domain;  // Empty for ONNX's own operators.
  std::string_view overload;
  std::vector<std::string_view> inputs;  // An empty name leaves an optional one out, as among the outputs.
  std::vector<std::string_view> outputs;
  std::vector<attribute_proto> attributes;
};

struct dimension_proto {
  std::int64_t size = -1;  // Negative if it is not given.
  std::string_view symbol;
};

// A graph's input or output.
struct value_proto {
  std::string_view name;
  std::string_view other_kind;  // As in "map", if it holds anything but tensors.
  bool is_optional = false;
  bool is_sequence = false;
  std::int64_t type = 0;  // This and the shape are those of its tensors.
  std::optional<std::vector<dimension_proto>> shape;
};

struct graph_proto {
  std::vector<node_proto> nodes;
  std::vector<tensor_proto> initializers;
  std::vector<value_proto> inputs;
  std::vector<value_proto> outputs;
};

struct function_proto {
  std::string_view name;
  std::string_view domain;
  std::string_view overload;
  std::optional<std::int64_t> opset;  // Of ONNX's own operators.
  std::vector<std::string_view> inputs;
  std::vector<std::string_view> outputs;
  std::vector<attribute_proto> defaults;
  std::vector<node_proto> nodes;
  tally size;  // Without the functions that it calls.
};

struct model_proto {
  std::vector<function_proto> functions;
  std::optional<graph_proto> graph;
  std::optional<std::int64_t> opset;  // Of ONNX's own operators.
  bool imports_opsets = false;
  tally size;  // As it is written.
};

// These throw `invalid_input` for bytes that are no such message, or that pass the limits.
model_proto parse_model(std::string_view bytes);
tensor_proto parse_tensor(std::string_view bytes);

}  // namespace clinfer::onnx
