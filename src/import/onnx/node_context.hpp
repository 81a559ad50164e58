#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/errors.hpp"
#include "import/draft.hpp"
#include "import/onnx/proto.hpp"
#include "import/onnx/tensors.hpp"

namespace clinfer::onnx {

using value = draft::value;
using integers = std::vector<std::int64_t>;

// The node's name, or else its first output's.
std::string_view label_of(const node_proto& node);

// All that a translator sees of one node. It knows element types and constants, but no shape or rank.
// It notes what the translator reads, so that nothing in a model is ignored by oversight.
class node_context {
 public:
  node_context(const node_proto& node, std::vector<std::optional<value>> inputs, std::int64_t opset,
               draft& graph, tensor_reader& tensors);

  std::int64_t opset() const { return opset_; }

  value input(std::size_t index);
  std::optional<value> optional_input(std::size_t index);
  // All of them, and at least one.
  std::vector<value> inputs();
  // The first `required` inputs, and the next if it is there.
  std::vector<value> inputs_with_optional(std::size_t required);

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
  std::int64_t integer(std::string_view name, std::int64_t fallback);
  float real(std::string_view name, float fallback);
  bool flag(std::string_view name, bool fallback = false);
  // Empty if it is missing.
  integers list(std::string_view name);
  std::optional<host_tensor> values(std::string_view name);
  // For attributes that cannot change the result of inference.
  void ignore(std::initializer_list<std::string_view> names);
  bool has_attributes() const { return !node_.attributes.empty(); }

  value add(primitive operation, const std::vector<value>& inputs);
  value constant(host_tensor values) { return graph_.constant(std::move(values)); }
  // A vector of i64.
  value constant(const integers& values);
  value scalar(data_types type, double number) { return constant(host_tensor::scalar(type, number)); }
  value convert(value source, data_types type);
  std::optional<host_tensor> known(value which) const { return graph_.known(which); }
  std::optional<host_tensor> filling(value which) const { return graph_.filling(which); }
  // The value of a constant of one element.
  std::optional<double> known_scalar(value which) const;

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
  std::int64_t opset_;
  draft& graph_;
  tensor_reader& tensors_;
  std::vector<bool> read_inputs_;
  std::vector<bool> read_attributes_;
  outcome outcome_;
};

}  // namespace clinfer::onnx
