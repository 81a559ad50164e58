#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/errors.hpp"
#include "import/layer_draft.hpp"
#include "import/onnx/proto.hpp"
#include "import/onnx/tensors.hpp"

namespace clinfer::onnx {

using value = draft::value;
using integers = std::vector<std::int64_t>;

// The node's name, or else its first output's.
std::string_view label_of(const node_proto& node);

// What the translation of a graph lends to that of a node.
struct surroundings {
  std::int64_t opset;
  std::string label;
  draft* graph;
  tensor_reader* tensors;
  std::function<std::vector<value>(const graph_proto&)> translate_subgraph;
};

// All that a translator sees of one node. It knows element types and constants, but no shape or rank.
// It notes what the translator reads, so that nothing in a model is ignored by oversight.
class node_context : public layer_draft {
 public:
  node_context(const node_proto& node, std::vector<std::optional<value>> inputs, surroundings outside);

  std::int64_t opset() const { return outside_.opset; }
  // A number that no other node of the model gets, provided that this one adds something.
  std::size_t position() const { return outside_.graph->size(); }

  value input(std::size_t index);
  std::optional<value> optional_input(std::size_t index);
  // All of them, and at least one.
  std::vector<value> inputs();
  // The first `required` inputs, and the next if it is there.
  std::vector<value> inputs_with_optional(std::size_t required);
  // The first `required` inputs, and those up to `count`. An empty tensor stands for one left out before the
  // last.
  std::vector<value> inputs_with_gaps(std::size_t required, std::size_t count);

  // `T` is one of the kinds of `attribute_proto::value`.
  template <class T>
  std::optional<T> attribute(std::string_view name) {
    const attribute_proto* found = find_attribute(name);
    if (found == nullptr) return std::nullopt;
    require(std::holds_alternative<T>(found->value), "the attribute {} has a value of the wrong kind", name);
    return std::get<T>(found->value);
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
  std::optional<host_tensor> values(std::string_view name);
  data_types type(std::string_view name, data_types fallback);
  // Translates a graph that takes no inputs, and gives its outputs.
  std::vector<value> subgraph(std::string_view name);
  // For attributes that cannot change the result of inference.
  void ignore(std::initializer_list<std::string_view> names);
  bool has_attributes() const { return !node_.attributes.empty(); }

  std::size_t output_count() const { return node_.outputs.size(); }
  bool has_output(std::size_t index) const;
  // An output that is not set is refused if the model uses it.
  void output(value result, std::size_t index = 0);
  void output(primitive operation, const std::vector<value>& inputs) {
    output(add(std::move(operation), inputs));
  }
  // Notes something unsupported. The translator may go on, to find what else is.
  void refuse(std::string_view what);

  struct outcome {
    std::vector<std::optional<value>> outputs;
    std::vector<std::string> refusals;
  };
  // Refuses the attributes that were not read; an input that was not read is an error.
  outcome finish() &&;

 private:
  const attribute_proto* find_attribute(std::string_view name);

  const node_proto& node_;
  std::vector<std::optional<value>> inputs_;
  surroundings outside_;
  std::vector<bool> read_inputs_;
  std::vector<bool> read_attributes_;
  outcome outcome_;
};

}  // namespace clinfer::onnx
