// Field numbers are those of onnx.proto, whose names the comments give where ours differ.
#include "import/onnx/proto.hpp"

#include <protozero/pbf_reader.hpp>

#include <cstring>
#include <utility>

#include "core/errors.hpp"
#include "import/files.hpp"
#include "import/onnx/survey.hpp"

namespace clinfer::onnx {
namespace {

// The fields of one message. protozero only asserts that a field is read as what it is; this checks.
class fields {
 public:
  explicit fields(std::string_view message) : reader_(message.data(), message.size()) {}

  bool next() { return reader_.next(); }
  std::uint32_t number() const { return reader_.tag(); }
  void skip() { reader_.skip(); }

  std::int64_t integer() {
    expect(protozero::pbf_wire_type::varint);
    return reader_.get_int64();
  }

  float real() {
    expect(protozero::pbf_wire_type::fixed32);
    return reader_.get_float();
  }

  std::string_view bytes() {
    expect(protozero::pbf_wire_type::length_delimited);
    const protozero::data_view view = reader_.get_view();
    return {view.data(), view.size()};
  }

  std::string_view name() {
    const std::string_view text = bytes();
    require_utf8(text, "a name");
    return text;
  }

  // A repeated number comes packed or one at a time, as its writer likes.
  void append_integers(std::vector<std::int64_t>& list) {
    if (!is_packed()) {
      list.push_back(integer());
      return;
    }
    for (const std::int64_t each : reader_.get_packed_int64()) list.push_back(each);
  }

  template <class Real>
  void append_reals(std::string& list) {
    if (is_packed()) {
      const std::string_view packed = bytes();
      if (packed.size() % sizeof(Real) != 0) throw protozero::invalid_length_exception();
      list += packed;
      return;
    }
    expect(sizeof(Real) == 4 ? protozero::pbf_wire_type::fixed32 : protozero::pbf_wire_type::fixed64);
    const char* start = reader_.data().data();
    skip();
    list.append(start, sizeof(Real));
  }

 private:
  bool is_packed() const { return reader_.wire_type() == protozero::pbf_wire_type::length_delimited; }

  void expect(protozero::pbf_wire_type type) const {
    if (reader_.wire_type() != type) throw protozero::unknown_pbf_wire_type_exception();
  }

  protozero::pbf_reader reader_;
};

std::string_view without_default(std::string_view domain) {
  return domain == "ai.onnx" ? std::string_view() : domain;
}

std::vector<float> to_floats(const std::string& bytes) {
  std::vector<float> values(bytes.size() / sizeof(float));
  if (!values.empty()) std::memcpy(values.data(), bytes.data(), bytes.size());
  return values;
}

void parse_external_entry(std::string_view message, external_data& result) {
  std::string_view key;
  std::string_view value;
  for (fields field(message); field.next();) {
    switch (field.number()) {
      case 1: key = field.name(); break;
      case 2: value = field.name(); break;
      default: field.skip();
    }
  }
  if (key == "location") result.location = value;
  if (key == "offset") result.offset = value;
  if (key == "length") result.length = value;
}

void parse_opset(std::string_view message, std::optional<std::int64_t>& result) {
  std::string_view domain;
  std::int64_t version = 0;
  for (fields field(message); field.next();) {
    switch (field.number()) {
      case 1: domain = without_default(field.name()); break;
      case 2: version = field.integer(); break;
      default: field.skip();
    }
  }
  if (domain.empty()) result = version;
}

// The last field of that number, which must be a message.
std::string_view member(std::string_view message, std::uint32_t number) {
  std::string_view result;
  for (fields field(message); field.next();) {
    if (field.number() == number) {
      result = field.bytes();
    } else {
      field.skip();
    }
  }
  return result;
}

tensor_proto tensor_in(std::string_view message) {
  tensor_proto result;
  for (fields field(message); field.next();) {
    switch (field.number()) {
      case 1: field.append_integers(result.dimensions); break;
      case 2: result.type = field.integer(); break;
      case 4: field.append_reals<float>(result.float_bytes); break;
      case 5:                                                  // int32_data
      case 7:                                                  // int64_data
      case 11: field.append_integers(result.integers); break;  // uint64_data
      case 8: result.name = field.name(); break;
      case 9: result.raw = field.bytes(); break;
      case 10: field.append_reals<double>(result.double_bytes); break;
      case 13: parse_external_entry(field.bytes(), result.external); break;
      case 14: result.is_external = field.integer() == 1; break;  // data_location
      default: field.skip();
    }
  }
  return result;
}

tensor_proto sparse_tensor_in(std::string_view message) {
  tensor_proto values = tensor_in(member(message, 1));
  values.is_sparse = true;
  return values;
}

dimension_proto dimension_in(std::string_view message) {
  dimension_proto result;
  for (fields field(message); field.next();) {
    switch (field.number()) {
      case 1: result.size = field.integer(); break;
      case 2: result.symbol = field.name(); break;
      default: field.skip();
    }
  }
  return result;
}

std::vector<dimension_proto> shape_in(std::string_view message) {
  std::vector<dimension_proto> result;
  for (fields field(message); field.next();) {
    if (field.number() == 1) {
      result.push_back(dimension_in(field.bytes()));
    } else {
      field.skip();
    }
  }
  return result;
}

void parse_tensor_type(std::string_view message, value_proto& result) {
  for (fields field(message); field.next();) {
    switch (field.number()) {
      case 1: result.type = field.integer(); break;
      case 2: result.shape = shape_in(field.bytes()); break;
      default: field.skip();
    }
  }
}

// Each container lies only in those before it, which bounds the recursion.
enum class container : std::uint8_t { none, optional, sequence };

void parse_type(std::string_view message, value_proto& result, container outer = container::none) {
  const auto parse_content = [&](container inner, std::string_view bytes) {
    (inner == container::sequence ? result.is_sequence : result.is_optional) = true;
    if (inner > outer) {
      parse_type(member(bytes, 1), result, inner);
    } else {
      result.other_kind = "nested container";
    }
  };
  for (fields field(message); field.next();) {
    switch (field.number()) {
      case 1: parse_tensor_type(field.bytes(), result); continue;
      case 4: parse_content(container::sequence, field.bytes()); continue;
      case 9: parse_content(container::optional, field.bytes()); continue;
      case 5: result.other_kind = "map"; break;
      case 8: result.other_kind = "sparse tensor"; break;
      default: break;
    }
    field.skip();
  }
}

type_attribute type_in(std::string_view message) {
  value_proto result;
  parse_type(message, result);
  return std::make_shared<const value_proto>(std::move(result));
}

value_proto value_in(std::string_view message) {
  value_proto result;
  for (fields field(message); field.next();) {
    switch (field.number()) {
      case 1: result.name = field.name(); break;
      case 2: parse_type(field.bytes(), result); break;
      default: field.skip();
    }
  }
  return result;
}

// The survey has limited how deep this recurs.
graph_proto graph_in(std::string_view message);

attribute_proto attribute_in(std::string_view message) {
  attribute_proto result;
  std::int64_t declared_kind = 0;
  std::string float_bytes;
  std::vector<std::int64_t> integers;
  std::vector<std::string_view> texts;
  for (fields field(message); field.next();) {
    switch (field.number()) {
      case 1: result.name = field.name(); break;
      case 2: result.value = field.real(); break;
      case 3: result.value = field.integer(); break;
      case 4: result.value = field.bytes(); break;
      case 5: result.value = std::make_shared<const tensor_proto>(tensor_in(field.bytes())); break;
      case 6: result.value = std::make_shared<const graph_proto>(graph_in(field.bytes())); break;
      case 7: field.append_reals<float>(float_bytes); break;
      case 8: field.append_integers(integers); break;
      case 9: texts.push_back(field.bytes()); break;
      case 14: result.value = type_in(field.bytes()); break;
      case 20: declared_kind = field.integer(); break;
      case 21: result.reference = field.name(); break;  // ref_attr_name
      default: field.skip();
    }
  }
  if (!std::holds_alternative<std::monostate>(result.value)) return result;

  // Some writers leave a zero out, and the oldest ones the kind.
  if (declared_kind == 1) result.value = 0.0F;
  if (declared_kind == 2) result.value = std::int64_t{0};
  if (declared_kind == 3) result.value = std::string_view();
  if (declared_kind == 6 || !float_bytes.empty()) result.value = to_floats(float_bytes);
  if (declared_kind == 7 || !integers.empty()) result.value = std::move(integers);
  if (declared_kind == 8 || !texts.empty()) result.value = std::move(texts);
  return result;
}

node_proto node_in(std::string_view message) {
  node_proto result;
  for (fields field(message); field.next();) {
    switch (field.number()) {
      case 1: result.inputs.push_back(field.name()); break;
      case 2: result.outputs.push_back(field.name()); break;
      case 3: result.name = field.name(); break;
      case 4: result.operation = field.name(); break;
      case 5: result.attributes.push_back(attribute_in(field.bytes())); break;
      case 7: result.domain = without_default(field.name()); break;
      case 8: result.overload = field.name(); break;
      default: field.skip();
    }
  }
  return result;
}

graph_proto graph_in(std::string_view message) {
  graph_proto result;
  for (fields field(message); field.next();) {
    switch (field.number()) {
      case 1: result.nodes.push_back(node_in(field.bytes())); break;
      case 5: result.initializers.push_back(tensor_in(field.bytes())); break;
      case 11: result.inputs.push_back(value_in(field.bytes())); break;
      case 12: result.outputs.push_back(value_in(field.bytes())); break;
      case 15: result.initializers.push_back(sparse_tensor_in(field.bytes())); break;
      default: field.skip();
    }
  }
  return result;
}

function_proto function_in(std::string_view message) {
  function_proto result;
  result.size = survey_function(message);
  for (fields field(message); field.next();) {
    switch (field.number()) {
      case 1: result.name = field.name(); break;
      case 4: result.inputs.push_back(field.name()); break;
      case 5: result.outputs.push_back(field.name()); break;
      case 7: result.nodes.push_back(node_in(field.bytes())); break;
      case 9: parse_opset(field.bytes(), result.opset); break;
      case 10: result.domain = without_default(field.name()); break;
      case 11: result.defaults.push_back(attribute_in(field.bytes())); break;  // attribute_proto
      case 13: result.overload = field.name(); break;
      default: field.skip();
    }
  }
  return result;
}

model_proto model_in(std::string_view message) {
  model_proto result;
  result.size = survey_model(message);
  for (fields field(message); field.next();) {
    switch (field.number()) {
      case 7: result.graph = graph_in(field.bytes()); break;
      case 8:
        parse_opset(field.bytes(), result.opset);
        result.imports_opsets = true;
        break;
      case 25: result.functions.push_back(function_in(field.bytes())); break;
      default: field.skip();
    }
  }
  return result;
}

// Call it inside a handler.
[[noreturn]] void explain_wire_error(std::string_view expected) {
  try {
    throw;
  } catch (const protozero::end_of_buffer_exception&) {
    fail("the file is cut short, or is not {}: a field runs past its end", expected);
  } catch (const protozero::exception&) {
    fail("the file is damaged, or is not {}: a field is malformed", expected);
  }
}

}  // namespace

model_proto parse_model(std::string_view bytes) try {
  return model_in(bytes);
} catch (const protozero::exception&) {
  explain_wire_error("an ONNX model");
}

tensor_proto parse_tensor(std::string_view bytes) try {
  survey_tensor(bytes);
  return tensor_in(bytes);
} catch (const protozero::exception&) {
  explain_wire_error("an ONNX tensor");
}

}  // namespace clinfer::onnx
