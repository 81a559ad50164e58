#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "core/errors.hpp"
#include "import/files.hpp"
#include "import/onnx/proto.hpp"
#include "import/onnx/tensors.hpp"
#include "import/translator_context.hpp"

namespace clinfer::onnx {

using value = draft::value;
using integers = std::vector<std::int64_t>;

// The node's name, or else its first output's.
std::string_view label_of(const node_proto& node);

// Of its tensors. Throws `unsupported` for any other content.
data_types declared_type(const value_proto& declaration);

// What a sequence is cut from.
struct split_tensor {
  value data;
  std::int64_t axis;
  value sizes;  // A scalar, or one for each part.
  bool keeps_axis;
};
using split_table = std::unordered_map<std::size_t, split_tensor>;  // By the sequence's index.

// What the translation of a graph lends to that of a node.
struct surroundings {
  std::int64_t opset;
  std::string label;
  draft* graph;
  tensor_reader* tensors;
  split_table* splits;
  std::function<std::vector<value>(const graph_proto&, const std::vector<value>&)> translate_subgraph;
};

// All that a translator sees of one node. It knows element types and constants, but no shape or rank.
class node_context : public translator_context {
 public:
  node_context(const node_proto& node, std::vector<std::optional<value>> inputs, surroundings outside);

  // A number that no other node of the model gets, provided that this one adds something.
  std::size_t position() const { return outside_.graph->size(); }

  // The first `required` inputs, and the next if it is there.
  std::vector<value> inputs_with_optional(std::size_t required);
  // The first `required` inputs, and those up to `count`. An empty tensor stands for one left out before the
  // last.
  std::vector<value> inputs_with_gaps(std::size_t required, std::size_t count);

  // `T` is one of the kinds of `attribute_proto::value`.
  template <class T>
  std::optional<T> attribute(std::string_view name) {
    const std::optional<std::size_t> place = read_attribute(name);
    if (!place) return std::nullopt;
    const T* found = std::get_if<T>(&node_.attributes[*place].value);
    if (found == nullptr) fail("the attribute {} has a value of the wrong kind", name);
    check_text(*found);
    return *found;
  }
  template <class T>
  T required(std::string_view name) {
    std::optional<T> found = attribute<T>(name);
    if (!found) fail("the attribute {} is missing", name);
    return *std::move(found);
  }
  // The meaning of a text attribute, which is the first one if it is missing. Other texts are refused.
  template <class Meaning>
  Meaning choice(std::string_view name,
                 std::initializer_list<std::pair<std::string_view, Meaning>> meanings) {
    const auto text = attribute<std::string_view>(name).value_or(meanings.begin()->first);
    for (const auto& [known_text, meaning] : meanings) {
      if (text == known_text) return meaning;
    }
    refuse(fmt::format("{} = {}", name, text));
    return meanings.begin()->second;
  }
  std::int64_t integer(std::string_view name, std::int64_t fallback);
  float real(std::string_view name, float fallback);
  bool flag(std::string_view name, bool fallback = false);
  // Empty if it is missing.
  integers list(std::string_view name);
  // A tensor attribute, as a constant.
  std::optional<value> values(std::string_view name);
  data_types type(std::string_view name, data_types fallback);
  // Translates a graph in line, and gives its outputs.
  std::vector<value> subgraph(std::string_view name, const std::vector<value>& inputs = {});
  split_table& splits() const { return *outside_.splits; }

  bool has_output(std::size_t index) const;
  // Refuses the attributes that were not read; an input that was not read is an error.
  outcome finish() &&;

 private:
  // Attributes may hold any bytes, but those that translators read are text.
  static void check_text(std::string_view text) { require_utf8(text, "an attribute"); }
  static void check_text(const std::vector<std::string_view>& texts) {
    for (const std::string_view text : texts) check_text(text);
  }
  template <class Other>
  static void check_text(const Other& /*value*/) {}

  const node_proto& node_;
  surroundings outside_;
};

}  // namespace clinfer::onnx
