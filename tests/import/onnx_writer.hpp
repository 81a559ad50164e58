// Writes small ONNX models in memory. Field numbers are those of onnx.proto.
#pragma once

#include <protozero/pbf_writer.hpp>

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

namespace clinfer::test::onnx {

using integers = std::vector<std::int64_t>;
using names = std::vector<std::string>;

// TensorProto.DataType.
enum type_code : std::uint8_t {
  f32 = 1,
  u8 = 2,
  i16 = 5,
  i32 = 6,
  i64 = 7,
  string = 8,
  boolean = 9,
  f16 = 10,
  f64 = 11,
  bf16 = 16,
};

// A message is its bytes. They can be appended to, which adds fields.
template <class Write>
std::string message(Write write) {
  std::string bytes;
  protozero::pbf_writer writer(bytes);
  write(writer);
  return bytes;
}

inline std::string field(std::uint32_t number, const std::string& bytes) {
  return message([&](auto& writer) { writer.add_string(number, bytes); });
}

inline std::string field(std::uint32_t number, std::int64_t value) {
  return message([&](auto& writer) { writer.add_int64(number, value); });
}

template <class Value>
std::string repeated(std::uint32_t number, const std::vector<Value>& values) {
  std::string bytes;
  for (const Value& value : values) bytes += field(number, value);
  return bytes;
}

template <class Element>
std::string raw_bytes(const std::vector<Element>& elements) {
  const auto* start = reinterpret_cast<const char*>(elements.data());
  return {start, start + elements.size() * sizeof(Element)};
}

inline std::string tensor_header(const std::string& name, type_code type, const integers& shape) {
  return repeated(1, shape) + field(2, type) + field(8, name);
}

template <class Element>
std::string raw_tensor(const std::string& name, type_code type, const integers& shape,
                       const std::vector<Element>& elements) {
  return tensor_header(name, type, shape) + field(9, raw_bytes(elements));
}

inline std::string float_tensor(const std::string& name, const integers& shape,
                                const std::vector<float>& elements) {
  return raw_tensor(name, f32, shape, elements);
}

inline std::string integer_list(const std::string& name, const integers& elements) {
  return raw_tensor(name, i64, {std::ssize(elements)}, elements);
}

inline std::string external_tensor(const std::string& name, const integers& shape,
                                   const std::string& location, const std::string& offset = "",
                                   const std::string& length = "") {
  const auto entry = [](const std::string& key, const std::string& text) {
    return text.empty() ? "" : field(13, field(1, key) + field(2, text));
  };
  return tensor_header(name, f32, shape) + field(14, 1) + entry("location", location) +
         entry("offset", offset) + entry("length", length);
}

inline std::string attribute(const std::string& name, int value) {
  return field(1, name) + field(3, value) + field(20, 2);
}

inline std::string attribute(const std::string& name, float value) {
  return field(1, name) + message([&](auto& writer) { writer.add_float(2, value); }) + field(20, 1);
}

inline std::string attribute(const std::string& name, const std::string& text) {
  return field(1, name) + field(4, text) + field(20, 3);
}

inline std::string attribute(const std::string& name, const integers& values) {
  return field(1, name) + repeated(8, values) + field(20, 7);
}

inline std::string tensor_attribute(const std::string& name, const std::string& tensor_bytes) {
  return field(1, name) + field(5, tensor_bytes) + field(20, 4);
}

inline std::string graph_attribute(const std::string& name, const names& nodes, const names& outputs = {},
                                   const names& inputs = {}) {
  return field(1, name) + field(6, repeated(1, nodes) + repeated(11, inputs) + repeated(12, outputs)) +
         field(20, 5);
}

inline std::string node(const std::string& operation, const names& inputs, const names& outputs,
                        const names& attributes = {}, const std::string& name = "") {
  return repeated(1, inputs) + repeated(2, outputs) + field(3, name) + field(4, operation) +
         repeated(5, attributes);
}

// A size or a symbol.
using axis = std::variant<std::int64_t, std::string>;

inline std::string value(const std::string& name, type_code type, const std::vector<axis>& shape) {
  std::string dimensions;
  for (const axis& each : shape) {
    dimensions += field(1, each.index() == 0 ? field(1, std::get<0>(each)) : field(2, std::get<1>(each)));
  }
  return field(1, name) + field(2, field(1, field(1, type) + field(2, dimensions)));
}

// With no shape, and with no type unless one is given.
inline std::string value(const std::string& name, type_code type = {}) {
  return field(1, name) + field(2, field(1, field(1, type)));
}

struct model {
  std::int64_t opset = 18;
  names inputs{};
  names initializers{};
  names nodes{};
  names outputs{value("y")};
  names functions{};

  std::string bytes() const {
    const std::string graph =
        repeated(1, nodes) + repeated(5, initializers) + repeated(11, inputs) + repeated(12, outputs);
    return field(1, 8) + field(7, graph) + field(8, field(2, opset)) + repeated(25, functions);
  }
};

}  // namespace clinfer::test::onnx
