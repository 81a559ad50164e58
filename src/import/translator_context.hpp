#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "import/layer_draft.hpp"

namespace clinfer {

// What a translator sees of one layer, in any format; a format adds how its attributes are written. It notes
// what the translator reads, so that nothing in a model is ignored by oversight.
class translator_context : public layer_draft {
 public:
  std::int64_t opset() const { return layer_.opset; }

  std::size_t input_count() const { return layer_.inputs.size(); }
  value input(std::size_t index);
  std::optional<value> optional_input(std::size_t index);
  // All of them, and at least one.
  std::vector<value> inputs();

  bool has_attributes() const { return !layer_.attribute_names.empty(); }
  // For attributes that cannot change the result of inference.
  void ignore(std::initializer_list<std::string_view> names);

  std::size_t output_count() const { return layer_.output_count; }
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

 protected:
  struct outline {
    std::string_view kind;
    std::int64_t opset;
    std::vector<std::optional<value>> inputs;  // Nothing for one that is left out.
    std::vector<std::string_view> attribute_names;
    std::size_t output_count;
  };
  translator_context(draft& graph, std::string label, outline layer);

  template <class Attribute>
  static std::vector<std::string_view> names_of(const std::vector<Attribute>& attributes) {
    std::vector<std::string_view> names;
    names.reserve(attributes.size());
    for (const Attribute& each : attributes) names.emplace_back(each.name);
    return names;
  }

  // Its place among the attributes, if it is there.
  std::optional<std::size_t> read_attribute(std::string_view name);
  // The first input that is there and was not read. After a refusal, which may explain it, there is none.
  std::optional<std::size_t> unread_input() const;
  void refuse_unread_attributes();
  outcome take_outcome() { return std::move(outcome_); }

 private:
  outline layer_;
  std::vector<bool> read_inputs_;
  std::vector<bool> read_attributes_;
  outcome outcome_;
};

}  // namespace clinfer
