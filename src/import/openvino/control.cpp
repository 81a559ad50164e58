// Operations that hold bodies.
#include <algorithm>
#include <map>
#include <utility>

#include "import/compositions.hpp"
#include "import/loop_draft.hpp"
#include "import/openvino/layer_context.hpp"
#include "import/openvino/operations.hpp"
#include "import/selections.hpp"

namespace clinfer::openvino {
namespace {

value outer_input(layer_context& node, const port_link& link) {
  return node.input(static_cast<std::size_t>(link.outer));
}

std::vector<value> branch_results(layer_context& node, std::string_view name) {
  const body& which = node.body_called(name);
  layer_values parameters;
  for (const port_link& link : which.inputs) parameters.emplace(link.inner, outer_input(node, link));
  const layer_values inner = node.translate(which, parameters);
  require(which.outputs.size() == node.output_count(), "it has {} outputs, but its {} has {}",
          node.output_count(), name, which.outputs.size());
  std::vector<value> results;
  results.reserve(which.outputs.size());
  for (const port_link& link : which.outputs) results.push_back(inner.at(link.inner));
  return results;
}

void conditional(layer_context& node) {
  const value condition = node.inputs().front();
  const std::vector<value> if_true = branch_results(node, "then_body");
  const std::vector<value> if_false = branch_results(node, "else_body");
  for (std::size_t index = 0; index < if_true.size(); ++index)
    node.output(chosen(node, condition, if_true[index], if_false[index]), index);
}

// OpenVINO's own parts disagree on what other bounds mean.
void require_whole_axis(const port_link& link) {
  const bool is_forward = link.start == 0 && link.end == -1 && link.stride == link.part_size;
  const bool is_backward = link.start == -1 && link.end == 0 && link.stride < 0 &&
                           link.stride + std::max<std::int64_t>(link.part_size, 0) == 0;
  require<unsupported>(link.part_size > 0 && (is_forward || is_backward),
                       "parts that do not tile a whole axis");
}

value count_of_parts(layer_context& node, const port_link& link) {
  using enum eltwise_mode;
  require_whole_axis(link);
  const value length = size_along(node, outer_input(node, link), *link.axis);
  const value size = joined(node, {link.part_size});
  return provided_that(node, node.apply(div, length, size),
                       node.apply(equal, node.apply(mod, length, size), 0), "the parts must tile their axis");
}

// A lookup needs no plan of its own for any iteration, as a crop would.
value part_of_input(layer_context& node, const port_link& link, value index) {
  using enum eltwise_mode;
  const value size = joined(node, {link.part_size});
  const value part = link.stride > 0 ? index : node.apply(sub, node.scalar(data_types::i64, -1), index);
  return node.add(gather{*link.axis}, {outer_input(node, link),
                                       node.apply(sum, node.apply(prod, part, size), positions(node, size))});
}

value index_as_declared(layer_context& node, const layer& parameter, value index) {
  require(parameter.outputs.size() == 1, "the Parameter \"{}\" has {} outputs", parameter.name,
          parameter.outputs.size());
  const bool is_narrow = std::ranges::any_of(parameter.attributes, [](const attribute& each) {
    return each.name == "element_type" && equal_ignoring_case(each.text, "i32");
  });
  index = node.convert(index, is_narrow ? data_types::i32 : data_types::i64);
  return parameter.outputs.front().dimensions.empty() ? index : unsqueezed(node, index, {0});
}

layer_values parameters_of(layer_context& node, const body& which, loop_draft& iterations) {
  layer_values parameters;
  for (const port_link& link : which.inputs) {
    if (link.purpose == "current_iteration") {
      parameters.insert_or_assign(link.inner,
                                  index_as_declared(node, which.layers[link.inner], iterations.index()));
    } else {
      parameters.emplace(link.inner,
                         link.axis ? part_of_input(node, link, iterations.index()) : outer_input(node, link));
    }
  }
  return parameters;
}

// The back edges that lead to variables. The index follows none, and neither does a part of an input.
std::vector<back_edge> carrying_edges(const body& which) {
  std::map<std::size_t, bool> is_carried;
  for (const port_link& link : which.inputs)
    is_carried.try_emplace(link.inner, true).first->second &= link.purpose.empty() && !link.axis;
  std::vector<back_edge> edges;
  for (const back_edge edge : which.back_edges) {
    if (std::exchange(is_carried[edge.to], false)) edges.push_back(edge);
  }
  return edges;
}

// What an output is if no iteration runs.
value without_elements(layer_context& node, const layer& result, data_types type,
                       std::optional<std::int64_t> axis) {
  integers sizes = result.inputs.front().dimensions;
  for (std::int64_t& size : sizes) size = std::max<std::int64_t>(size, 0);
  if (sizes.empty()) sizes = {0};
  const std::int64_t rank = std::ssize(sizes);
  if (axis || std::ranges::count(sizes, 0) == 0)
    sizes[static_cast<std::size_t>((axis.value_or(0) % rank + rank) % rank)] = 0;
  return filled(node, type, 0, node.constant(sizes));
}

void iterate(layer_context& node, std::optional<value> count, std::optional<value> condition) {
  const body& which = node.body_called("body");
  for (const port_link& link : which.inputs) {
    if (!link.axis) continue;
    const value parts = count_of_parts(node, link);
    count = count ? node.apply(eltwise_mode::min, *count, parts) : parts;
  }
  require<unsupported>(count.has_value(), "no input that it goes through");

  loop_draft iterations(node);
  layer_values parameters = parameters_of(node, which, iterations);
  const std::vector<back_edge> edges = carrying_edges(which);
  for (const back_edge edge : edges) parameters.at(edge.to) = iterations.variable(parameters.at(edge.to));
  const layer_values results = node.translate(which, parameters);
  layer_values variables;  // By their Results.
  for (const back_edge edge : edges) {
    iterations.hand_on(parameters.at(edge.to), results.at(edge.from));
    variables.emplace(edge.from, parameters.at(edge.to));
  }

  value goes_on = node.scalar(data_types::boolean, 1);
  std::vector<std::pair<const port_link*, value>> outputs;
  for (const port_link& link : which.outputs) {
    const value result = results.at(link.inner);
    if (link.purpose == "execution_condition") goes_on = result;
    if (link.outer < 0) continue;
    if (link.axis) {
      require_whole_axis(link);
      outputs.emplace_back(&link, iterations.collect(result, link.stride < 0));
      continue;
    }
    if (!variables.contains(link.inner)) {
      const value last =
          iterations.variable(without_elements(node, which.layers[link.inner], result.type, {}));
      iterations.hand_on(last, result);
      variables.emplace(link.inner, last);
    }
    outputs.emplace_back(&link, variables.at(link.inner));
  }
  if (condition) iterations.repeat_while(*condition, goes_on);
  iterations.close(count);

  for (const auto& [link, variable] : outputs) {
    value result = iterations.result(variable);
    if (link->axis) {
      result = node.add(sequence_join{*link->axis},
                        {result, without_elements(node, which.layers[link->inner], result.type, link->axis)});
    }
    node.output(result, static_cast<std::size_t>(link->outer));
  }
}

void repeat_body(layer_context& node) {
  node.inputs();
  const value count = node.list_input(0);
  const value is_endless = node.apply(eltwise_mode::less, count, 0);
  iterate(node, node.where(is_endless, joined(node, {to_the_end}), count), node.input(1));
}

void go_through_tensors(layer_context& node) {
  node.inputs();
  iterate(node, std::nullopt, std::nullopt);
}

constexpr auto control_rows = std::to_array<operation_row>({
    {"If", conditional, {8}},
    {"Loop", repeat_body, {5}},
    {"TensorIterator", go_through_tensors},
});

}  // namespace

std::span<const operation_row> control_operations() {
  return control_rows;
}

}  // namespace clinfer::openvino
