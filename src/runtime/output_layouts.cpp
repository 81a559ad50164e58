#include "clinfer/output_layouts.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "core/errors.hpp"
#include "core/symbol_table.hpp"
#include "passes/passes.hpp"

namespace clinfer {
namespace {

// The compiler's formulas hold only near the sizes that it is given, so several are tried, and only what all
// agree on is kept. The middle ones suit the windows and strides of networks for images, and the last shows
// where a model cuts a sequence short.
constexpr std::array<std::int64_t, 4> trial_sizes{2, 224, 256, 4096};

using output_layouts = std::vector<output_layout>;

std::vector<input_layout> inputs_in_order(const topology& description) {
  std::map<std::string_view, const input_layout*> declared;
  for (const topology::node& each : description.get_nodes()) {
    if (const auto* input = std::get_if<input_layout>(&each.definition)) declared[each.id] = input;
  }
  std::vector<input_layout> inputs;
  for (const primitive_id& id : all_input_ids(description)) inputs.push_back(*declared.at(id));
  return inputs;
}

// Nothing if the nodes cannot take inputs whose symbolic axes have this size.
std::optional<output_layouts> layouts_at(const graph& network, std::span<const input_layout> declared,
                                         std::int64_t size) try {
  symbol_table symbols;
  std::set<std::string> labels;
  std::vector<passes::plan_input> inputs;
  for (const input_layout& input : declared) {
    std::vector<extent> shape;
    for (const dimension& axis : input.shape) {
      const std::int64_t example =
          axis.is_symbolic ? std::min(std::max(size, axis.least), axis.most) : axis.size;
      const bool varies = axis.is_symbolic && example >= trial_sizes.front();
      shape.push_back(varies ? symbols.add_symbol(axis.symbol, example, trial_sizes.front())
                             : extent(example));
      if (varies) labels.insert(axis.symbol);
    }
    const value_type value{input.data_type, extents(shape)};
    inputs.push_back({.description = {value.type, value.shape.example()}, .varying = value});
  }

  const graph expanded = passes::expand_definitions(network, inputs, &symbols);
  output_layouts layouts;
  for (const value_type& output : expanded.types_of(expanded.outputs)) {
    std::vector<dimension> shape;
    for (const extent axis : output.shape) {
      const std::string text = formula_text(axis);
      shape.push_back(axis.varies() ? dimension(labels.contains(text) ? text : "")
                                    : dimension(axis.example()));
    }
    layouts.push_back({output.type, std::move(shape)});
  }
  return layouts;
} catch (const invalid_input&) {
  return std::nullopt;
} catch (const unsupported&) {
  return std::nullopt;
}

void keep_common(output_layout& kept, const output_layout& other) {
  if (kept.data_type != other.data_type) kept.data_type.reset();
  if (kept.shape && kept.shape->size() != other.shape->size()) kept.shape.reset();
  for (std::size_t axis = 0; kept.shape && axis < kept.shape->size(); ++axis) {
    if ((*kept.shape)[axis] != (*other.shape)[axis]) (*kept.shape)[axis] = "";
  }
}

std::optional<output_layouts> layouts_of(const graph& network, std::span<const input_layout> declared) {
  const auto steers = [](const node& each) { return each.operation() && ops::steers(*each.operation()); };
  const auto is_sequence = [&](node_id id) {
    const auto* input = std::get_if<input_node>(&network[id].kind);
    return input != nullptr && declared[input->index].is_sequence;
  };
  if (std::ranges::any_of(network.nodes, steers) || std::ranges::any_of(network.outputs, is_sequence))
    return std::nullopt;
  const auto is_fixed = [](const input_layout& input) {
    return std::ranges::none_of(input.shape, &dimension::is_symbolic);
  };
  if (std::ranges::all_of(declared, is_fixed)) return layouts_at(network, declared, 0);

  std::vector<output_layouts> trials;
  for (const std::int64_t size : trial_sizes) {
    if (auto found = layouts_at(network, declared, size)) trials.push_back(std::move(*found));
  }
  if (trials.size() < 2) return std::nullopt;
  for (const output_layouts& other : std::span(trials).subspan(1)) {
    for (std::size_t index = 0; index < other.size(); ++index) keep_common(trials[0][index], other[index]);
  }
  return trials[0];
}

}  // namespace

std::map<primitive_id, output_layout> infer_output_layouts(const topology& description,
                                                           const std::vector<primitive_id>& ids) {
  std::map<primitive_id, output_layout> layouts;
  if (ids.empty()) return layouts;
  const graph network = passes::drop_dead_nodes(from_topology(description, ids));
  const std::optional<output_layouts> found = layouts_of(network, inputs_in_order(description));
  for (std::size_t index = 0; index < ids.size(); ++index) {
    if (found || ids.size() == 1) {
      layouts[ids[index]] = found ? (*found)[index] : output_layout{};
    } else {
      // One that cannot be known must not hide the others.
      layouts.merge(infer_output_layouts(description, {ids[index]}));
    }
  }
  return layouts;
}

}  // namespace clinfer
