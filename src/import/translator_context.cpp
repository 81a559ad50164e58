#include "import/translator_context.hpp"

#include <algorithm>

#include "core/errors.hpp"

namespace clinfer {

translator_context::translator_context(draft& graph, std::string label, outline layer)
    : layer_draft(graph, std::move(label)),
      layer_(std::move(layer)),
      read_inputs_(layer_.inputs.size()),
      read_attributes_(layer_.attribute_names.size()) {
  outcome_.outputs.resize(layer_.output_count);
}

draft::value translator_context::input(std::size_t index) {
  const std::optional<value> found = optional_input(index);
  if (!found) fail("input {} is missing", index + 1);
  return *found;
}

std::optional<draft::value> translator_context::optional_input(std::size_t index) {
  if (index >= input_count()) return std::nullopt;
  read_inputs_[index] = true;
  return layer_.inputs[index];
}

std::vector<draft::value> translator_context::inputs() {
  std::vector<value> all{input(0)};
  while (all.size() < input_count()) all.push_back(input(all.size()));
  return all;
}

void translator_context::ignore(std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) read_attribute(name);
}

void translator_context::output(value result, std::size_t index) {
  require(index < output_count(), "output {} is missing", index + 1);
  outcome_.outputs[index] = result;
}

void translator_context::refuse(std::string_view what) {
  outcome_.refusals.push_back(fmt::format("{} with {}", layer_.kind, what));
}

std::optional<std::size_t> translator_context::read_attribute(std::string_view name) {
  const auto found = std::ranges::find(layer_.attribute_names, name);
  if (found == layer_.attribute_names.end()) return std::nullopt;
  const auto place = static_cast<std::size_t>(found - layer_.attribute_names.begin());
  read_attributes_[place] = true;
  return place;
}

std::optional<std::size_t> translator_context::unread_input() const {
  for (std::size_t index = 0; index < input_count() && outcome_.refusals.empty(); ++index) {
    if (layer_.inputs[index] && !read_inputs_[index]) return index;
  }
  return std::nullopt;
}

void translator_context::refuse_unread_attributes() {
  for (std::size_t index = 0; index < read_attributes_.size(); ++index) {
    if (!read_attributes_[index]) refuse(fmt::format("the attribute {}", layer_.attribute_names[index]));
  }
}

}  // namespace clinfer
