#include "import/openvino/variables.hpp"

#include <algorithm>

#include "import/compositions.hpp"

namespace clinfer::openvino {
namespace {

// Older layers leave these to the value that the variable starts from.
input_layout layout_of_variable(layer_context& node, std::optional<value> first) {
  const std::string_view shape_text = node.text("variable_shape").value_or("...");
  const bool has_type = node.text("variable_type").value_or("dynamic") != "dynamic";
  require(first || (has_type && shape_text != "..."), "it has neither an input nor a type and a shape");
  const data_types type = has_type ? node.type("variable_type") : first->type;
  if (shape_text != "...") return {type, parse_shape(shape_text)};
  std::vector<dimension> shape;
  integers sizes;
  for (const std::int64_t size : node.declared_shape(0)) {
    shape.push_back(size < 0 ? dimension("") : dimension(size));
    sizes.push_back(shape.back().size);
  }
  stored_shape(sizes);
  return {type, std::move(shape)};
}

bool holds_only_zeros(const layer_context& node, value which) {
  for (const primitive& repetition : {primitive(reorder{which.type}), primitive(broadcast{})}) {
    const std::vector<value> operands = node.operands_of(which, repetition);
    if (!operands.empty()) which = operands.front();
  }
  const std::optional<host_tensor> values = node.known(which);
  return values && std::ranges::all_of(values->reals(), [](double number) { return number == 0; });
}

}  // namespace

std::vector<dimension> parse_shape(std::string_view text) {
  require<unsupported>(text != "...", "a rank that is not declared");
  std::vector<dimension> shape;
  integers sizes;
  for (const std::string_view entry : split_list(text)) {
    shape.push_back(parse_dimension(entry, "a dimension"));
    sizes.push_back(shape.back().size);
  }
  stored_shape(sizes);
  return shape;
}

// After a reset a state holds zeros, or nothing if it can change its size.
void variable_table::read(layer_context& node) {
  const std::string name(node.required("variable_id"));
  const std::optional<value> first = node.optional_input(0);
  input_layout description = layout_of_variable(node, first);
  variable& entry = variables_[name];
  require(!entry.stored, "another ReadValue has the variable \"{}\" too", name);
  const bool varies = std::ranges::any_of(description.shape, &dimension::is_symbolic);
  for (dimension& each : description.shape) each.least = 0;
  const value stored = node.graph().input(std::move(description));
  entry.stored = entry.current = stored;
  if (first && varies) {
    entry.current = if_equal(node, product_of(node, dimensions_of(node, stored)), joined(node, {0}),
                             node.convert(*first, stored.type), stored);
  } else if (first && !holds_only_zeros(node, *first)) {
    entry.current = first_or_stored(node, name, node.convert(*first, stored.type), stored);
  }
  node.output(*entry.current);
}

// Only a second state can tell whether this one has been assigned.
value variable_table::first_or_stored(layer_context& node, const std::string& name, value first,
                                      value stored) {
  const value flag = node.graph().input({data_types::boolean, std::vector<dimension>{}});
  flags_.push_back({name + "/assigned", flag, node.apply(eltwise_mode::equal, flag, flag)});
  return node.where(flag, stored, first);
}

void variable_table::assign(layer_context& node) {
  const std::string name(node.required("variable_id"));
  variable& entry = variables_[name];
  require(!entry.next, "another Assign has the variable \"{}\" too", name);
  entry.next = node.input(0);
  if (node.output_count() != 0) node.output(*entry.next);
}

std::vector<variable_table::state> variable_table::states() const {
  std::vector<state> found = flags_;
  for (const auto& [name, entry] : variables_) {
    require(entry.stored.has_value(), "the variable \"{}\" has an Assign, but no ReadValue", name);
    found.push_back({name, *entry.stored, entry.next.value_or(*entry.current)});
  }
  return found;
}

}  // namespace clinfer::openvino
