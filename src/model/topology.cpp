#include "clinfer/topology.hpp"

#include <algorithm>
#include <string_view>

#include "core/errors.hpp"

namespace clinfer {
namespace {

std::string text_of(const dimension& axis) {
  if (!axis.is_symbolic) return std::to_string(axis.size);
  if (!axis.is_bounded()) return fmt::format("[{}]", axis.symbol);
  const bool has_end = axis.most != std::numeric_limits<std::int64_t>::max();
  return fmt::format("[{}{}{}..{}]", axis.symbol, axis.symbol.empty() ? "" : " ", axis.least,
                     has_end ? std::to_string(axis.most) : "");
}

}  // namespace

input_layout::input_layout(data_types type, std::vector<dimension> dimensions)
    : data_type(type), shape(std::move(dimensions)) {
  require(shape.size() <= tensor::max_rank, "the input {} has {} axes, but at most {} are possible",
          to_string(), shape.size(), tensor::max_rank);
  require(
      std::ranges::all_of(shape, [](const dimension& axis) { return axis.is_symbolic || axis.size >= 0; }),
      "the input {} has a negative dimension; one that varies is written as a symbol", to_string());
}

input_layout::input_layout(const layout& fixed)
    : data_type(fixed.data_type),
      shape(fixed.size.begin(), fixed.size.end()),
      format(fixed.format),
      data_padding(fixed.data_padding) {}

std::string input_layout::to_string() const {
  std::string sizes;
  for (const dimension& axis : shape) {
    if (!sizes.empty()) sizes += 'x';
    sizes += text_of(axis);
  }
  if (shape.empty()) sizes = is_sequence ? "tensors" : "scalar";
  return fmt::format("{}{}{} {}", is_optional ? "optional " : "", is_sequence ? "sequence of " : "",
                     data_type, sizes);
}

primitive_id topology::input(primitive_id id, input_layout description) {
  return insert({.id = std::move(id), .definition = std::move(description), .inputs = {}, .label = {}});
}

primitive_id topology::data(primitive_id id, memory values) {
  return insert({.id = std::move(id), .definition = std::move(values), .inputs = {}, .label = {}});
}

primitive_id topology::add(primitive_id id, primitive operation, std::vector<primitive_id> inputs,
                           std::string label) {
  return insert({.id = std::move(id),
                 .definition = std::move(operation),
                 .inputs = std::move(inputs),
                 .label = std::move(label)});
}

void topology::output(primitive_id id) {
  require(!id.empty(), "an output's id must not be empty");
  if (output_ids_.insert(id).second) outputs_.push_back(std::move(id));
}

void topology::alias(std::string name, primitive_id id) {
  require(ids_.contains(id), "the alias \"{}\" is for \"{}\", which is not a node of the topology", name, id);
  require(!name.empty() && !ids_.contains(name) && !aliases_.contains(name),
          "the alias \"{}\" is empty or taken", name);
  aliases_.emplace(std::move(name), std::move(id));
}

void topology::state(primitive_id input, primitive_id next) {
  require(!input.empty() && !next.empty(), "the ids of a state must not be empty");
  require(!states_.contains(input), "\"{}\" is state already", input);
  require(!aliases_.contains(input), "the state \"{}\" must be named by its id, and not by an alias", input);
  if (output_ids_.erase(next) != 0) std::erase(outputs_, next);
  states_.emplace(std::move(input), std::move(next));
}

std::vector<primitive_id> topology::get_input_ids() const {
  std::vector<primitive_id> ids;
  for (const node& each : nodes_) {
    if (std::holds_alternative<input_layout>(each.definition) && !states_.contains(each.id))
      ids.push_back(each.id);
  }
  return ids;
}

std::vector<primitive_id> topology::get_output_ids() const {
  if (!outputs_.empty()) return outputs_;
  std::unordered_set<std::string_view> read;
  for (const node& each : nodes_) read.insert(each.inputs.begin(), each.inputs.end());
  for (const auto& [input, next] : states_) read.insert(aliases_.contains(next) ? aliases_.at(next) : next);
  std::vector<primitive_id> ids;
  for (const node& each : nodes_) {
    if (std::holds_alternative<primitive>(each.definition) && !read.contains(each.id)) ids.push_back(each.id);
  }
  return ids;
}

bool topology::has_custom_kernels() const {
  return std::ranges::any_of(nodes_, [](const node& each) {
    return std::get_if<custom>(std::get_if<primitive>(&each.definition)) != nullptr;
  });
}

primitive_id topology::insert(node added) {
  require(!added.id.empty(), "a node's id must not be empty");
  require(!aliases_.contains(added.id) && ids_.insert(added.id).second,
          "the topology already has a node \"{}\"", added.id);
  if (added.label.empty()) added.label = added.id;
  return nodes_.emplace_back(std::move(added)).id;
}

}  // namespace clinfer
