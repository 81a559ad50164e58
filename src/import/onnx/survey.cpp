#include "import/onnx/survey.hpp"

#include <protozero/pbf_reader.hpp>

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>

namespace clinfer::onnx {
namespace {

enum class kind : std::uint8_t {
  model,
  graph,
  function,
  node,
  attribute,
  tensor,
  sparse_tensor,
  value,
  type,
  optional_type,
  type_in_optional,
  sequence_type,
  type_in_sequence,
  tensor_type,
  shape,
  dimension,
  text,
  integers,
  floats,
};

// What a field holds, if proto.cpp keeps it and it is not a tensor's elements.
std::optional<kind> content_of(kind owner, std::uint32_t number) {
  struct row {
    kind owner;
    std::uint32_t number;
    kind content;
  };
  using enum kind;
  static constexpr auto rows = std::to_array<row>({
      // clang-format off
      {node, 1, text}, {node, 2, text}, {node, 3, text}, {node, 4, text}, {node, 5, attribute},
      {node, 7, text}, {node, 8, text},
      {graph, 1, node}, {graph, 5, tensor}, {graph, 11, value}, {graph, 12, value}, {graph, 15, sparse_tensor},
      {attribute, 1, text}, {attribute, 4, text}, {attribute, 5, tensor}, {attribute, 6, graph},
      {attribute, 7, floats}, {attribute, 8, integers}, {attribute, 9, text}, {attribute, 21, text},
      {tensor, 1, integers}, {tensor, 8, text}, {tensor, 13, text}, {sparse_tensor, 1, tensor},
      {value, 1, text}, {value, 2, type}, {type, 1, tensor_type}, {tensor_type, 2, shape},
      {attribute, 14, type}, {type, 9, optional_type}, {optional_type, 1, type_in_optional},
      {type_in_optional, 1, tensor_type}, {type_in_optional, 4, sequence_type}, {type, 4, sequence_type},
      {sequence_type, 1, type_in_sequence}, {type_in_sequence, 1, tensor_type},
      {shape, 1, dimension}, {dimension, 2, text},
      {function, 1, text}, {function, 4, text}, {function, 5, text}, {function, 7, node}, {function, 10, text},
      {function, 11, attribute}, {function, 13, text},
      {model, 7, graph}, {model, 25, function},
      // clang-format on
  });
  for (const row& each : rows) {
    if (each.owner == owner && each.number == number) return each.content;
  }
  return std::nullopt;
}

// Whether it becomes a node of the topology, or takes as much memory until then.
bool counts_as_node(kind content) {
  using enum kind;
  return content == node || content == tensor || content == sparse_tensor || content == value ||
         content == function;
}

// Only the last byte of a varint has its high bit clear.
std::size_t count_varints(std::string_view packed) {
  return static_cast<std::size_t>(
      std::ranges::count_if(packed, [](char byte) { return static_cast<unsigned char>(byte) < 0x80; }));
}

void add_message(tally& size, kind owner, std::string_view message, int depth) {
  if (owner == kind::graph) check_nesting(++depth);
  for (protozero::pbf_reader field(message.data(), message.size()); field.next();) {
    const std::optional<kind> content = content_of(owner, field.tag());
    if (content) size.add_entries(1);
    if (!content || field.wire_type() != protozero::pbf_wire_type::length_delimited) {
      field.skip();
      continue;
    }
    const protozero::data_view view = field.get_view();
    const std::string_view bytes(view.data(), view.size());
    if (counts_as_node(*content)) size.add_nodes(1);
    switch (*content) {
      case kind::text: size.add_text(bytes.size()); break;
      case kind::integers: size.add_entries(count_varints(bytes)); break;
      case kind::floats: size.add_entries(bytes.size() / sizeof(float)); break;
      default: add_message(size, *content, bytes, depth);
    }
  }
}

tally survey(kind owner, std::string_view message) {
  tally size;
  add_message(size, owner, message, 0);
  return size;
}

}  // namespace

tally survey_model(std::string_view message) {
  return survey(kind::model, message);
}

tally survey_function(std::string_view message) {
  return survey(kind::function, message);
}

tally survey_tensor(std::string_view message) {
  return survey(kind::tensor, message);
}

}  // namespace clinfer::onnx
