#include <algorithm>
#include <sstream>

#include "core/errors.hpp"
#include "kernels/selector.hpp"
#include "ops/ops.hpp"

namespace clinfer::kernels {
namespace {

// As in "u4/32*f16" for codes with a scale for every 32, and "(u4-u8)/32*f16" if they have zero points.
std::string describe_type(const operand& tensor) {
  if (!tensor.encoding) return std::string(data_type_traits::name(tensor.type));
  const weight_encoding& form = *tensor.encoding;
  const std::string levels = form.zero_point_type ? fmt::format("(u{}-{})", form.bits, *form.zero_point_type)
                                                  : fmt::format("u{}", form.bits);
  return fmt::format("{}/{}*{}", levels, form.block, tensor.type);
}

// As in "f16 byxf 1x64x56x56".
std::string describe(const operand& tensor) {
  return fmt::format("{} {} {}", describe_type(tensor), name_of(arrangement_of(tensor.elements)),
                     tensor.elements.shape());
}

// As in " stride 2x2". Nothing if all the values are the usual one.
std::string attribute(std::string_view name, const std::vector<std::int64_t>& values, std::int64_t usual) {
  if (std::ranges::count(values, usual) == std::ssize(values)) return {};
  return fmt::format(" {} {}", name, tensor(values));
}

std::string describe_window(const std::vector<ops::window_axis>& window) {
  const auto each = [&](auto ops::window_axis::* member) {
    std::vector<std::int64_t> values(window.size());
    std::ranges::transform(window, values.begin(), member);
    return values;
  };
  return attribute("window", each(&ops::window_axis::size), 1) +
         attribute("stride", each(&ops::window_axis::stride), 1) +
         attribute("dilation", each(&ops::window_axis::dilation), 1);
}

std::string describe_anchor(const step& work) {
  std::string text(work.attention ? "attention" : ops::name_of(*work.anchor));
  if (work.anchor_inputs.empty()) return text;
  if (work.attention && work.attention->rule.causal) text += " causal";
  const tensor input = work.anchor_inputs.front().elements.shape();
  if (const auto* pool = std::get_if<pooling>(&*work.anchor))
    text += describe_window(ops::window_of(*pool, input));
  if (const auto* operation = std::get_if<convolution>(&*work.anchor)) {
    text += describe_window(ops::window_of(*operation, input, work.anchor_inputs[1].elements.shape()));
    text += attribute("groups", {operation->groups}, 1);
  }
  if (ops::role_of(*work.anchor) == ops::role::product) text += fmt::format(" in {}", work.product_type);
  for (const operand& each : work.anchor_inputs) {
    text += fmt::format(" {} {}", &each == &work.anchor_inputs.front() ? "of" : "and", describe(each));
  }
  if (work.twin_weights) text += " twice";
  return text;
}

std::string describe_reduction(const step& work) {
  std::string text = "reduce axes";
  for (const std::size_t axis : work.reduced_axes) text += fmt::format(" {}", axis);
  return text;
}

}  // namespace

// A result is spelled " to TYPE FORMAT SHAPE".
std::vector<std::string> result_shapes_in(const std::string& problem) {
  std::vector<std::string> shapes;
  std::istringstream words(problem);
  for (std::string word; words >> word;) {
    if (word == "to" && words >> word >> word >> word) shapes.push_back(word.substr(0, word.find(',')));
  }
  return shapes;
}

std::string problem_name(const step& work) {
  std::string text = work.anchor                 ? describe_anchor(work)
                     : work.reduced_axes.empty() ? "map"
                                                 : describe_reduction(work);
  const auto size = [](const operand& each) { return distinct_elements(each.elements); };
  if (!work.anchor && work.main_input() != nullptr) text += " of " + describe(*work.main_input());
  text += " to " + describe(work.result);

  const auto functions =
      std::ranges::count_if(work.terms, [](const term& each) { return !each.inputs.empty(); });
  const auto tensors = std::ranges::count(work.operands, work.space.count(), size);
  if (functions > 0) text += fmt::format(", functions {}", functions);
  if (tensors > (work.anchor ? 0 : 1)) text += fmt::format(", tensors {}", tensors);
  if (work.displaced) text += ", displaced";
  for (const step& each : work.siblings) text += ", beside " + problem_name(each);
  return work.producer ? fmt::format("{}, then {}", problem_name(*work.producer), text) : text;
}

}  // namespace clinfer::kernels
