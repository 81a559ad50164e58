#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/errors.hpp"
#include "import/elements.hpp"
#include "import/openvino/document.hpp"
#include "import/translator_context.hpp"

namespace clinfer::openvino {

using value = draft::value;
using integers = std::vector<std::int64_t>;

// Values by the places of a body's Parameters or Results among its layers.
using layer_values = std::map<std::size_t, value>;
using body_translator = std::function<layer_values(const body&, const layer_values& parameters)>;

// All that a translator sees of one layer.
class layer_context : public translator_context {
 public:
  layer_context(draft& graph, const layer& written, std::int64_t opset,
                std::vector<std::optional<value>> inputs, std::vector<bool> are_constant,
                body_translator translate_body);

  // A scalar or a vector of any integers, as a vector of i64.
  value list_input(std::size_t index);
  // These throw `unsupported` if the input is computed.
  integers constant_list(std::size_t index, std::string_view what);
  double constant_number(std::size_t index, std::string_view what);
  std::int64_t constant_integer(std::size_t index, std::string_view what);
  // Whether it depends on no input of the model.
  bool is_constant(std::size_t index);
  // The shape that the file notes for an input, with -1 for what is dynamic.
  const integers& declared_shape(std::size_t index);

  std::optional<std::string_view> text(std::string_view name);
  std::string_view required(std::string_view name);
  // An attribute without a fallback is required.
  std::int64_t integer(std::string_view name, std::optional<std::int64_t> fallback = std::nullopt);
  double number(std::string_view name, std::optional<double> fallback = std::nullopt);
  float real(std::string_view name, std::optional<double> fallback = std::nullopt);
  bool flag(std::string_view name, bool fallback = false);
  // Empty if it is missing.
  integers list(std::string_view name);
  std::vector<float> reals(std::string_view name);
  // The meaning of a text attribute, which is the first one if it is missing. Other texts are refused.
  template <class Meaning>
  Meaning choice(std::string_view name,
                 std::initializer_list<std::pair<std::string_view, Meaning>> meanings) {
    const std::string_view given = text(name).value_or(meanings.begin()->first);
    for (const auto& [known_text, meaning] : meanings) {
      if (equal_ignoring_case(given, known_text)) return meaning;
    }
    refuse(fmt::format("{} = {}", name, given));
    return meanings.begin()->second;
  }
  // Refuses any other text.
  void allow(std::string_view name, std::initializer_list<std::string_view> texts);
  // Refuses a list that holds anything else.
  void allow_zeros(std::string_view name);
  // Refuses a flag that is not as `wanted`.
  void allow_flag(std::string_view name, bool wanted, bool fallback);
  // These throw `unsupported` for a type that clinfer cannot read, or cannot compute in.
  model_type storage(std::string_view name);
  data_types type(std::string_view name, std::optional<data_types> fallback = std::nullopt);

  const body& body_called(std::string_view name) const;
  layer_values translate(const body& which, const layer_values& parameters) {
    return translate_body_(which, parameters);
  }

  // Refuses the attributes and inputs that were not read.
  outcome finish() &&;

 private:
  host_tensor constant_input(std::size_t index, std::string_view what);

  const layer& layer_;
  std::vector<bool> are_constant_;
  body_translator translate_body_;
};

}  // namespace clinfer::openvino
