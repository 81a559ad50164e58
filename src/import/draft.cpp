#include "import/draft.hpp"

#include <algorithm>
#include <concepts>
#include <string_view>
#include <unordered_set>
#include <utility>

#include "core/errors.hpp"
#include "core/memory_state.hpp"
#include "core/utility.hpp"
#include "ops/ops.hpp"

namespace clinfer {
namespace {

bool is_comparison(eltwise_mode mode) {
  using enum eltwise_mode;
  return mode == equal || mode == not_equal || mode == less || mode == less_equal || mode == greater ||
         mode == greater_equal;
}

// The first operand's type, unless it is f16 among f32.
data_types common_type(std::span<const draft::value> operands) {
  const bool has_f32 = std::ranges::find(operands, data_types::f32, &draft::value::type) != operands.end();
  return operands.front().type == data_types::f16 && has_f32 ? data_types::f32 : operands.front().type;
}

template <class Primitive, class... Kinds>
concept one_of = (std::same_as<Primitive, Kinds> || ...);

data_types result_type(const primitive& operation, std::span<const draft::value> inputs) {
  const data_types first = inputs.front().type;
  return std::visit(
      overloaded{
          [&](const activation& it) {
            const bool is_test =
                it.function == activation_func::is_nan || it.function == activation_func::is_inf;
            return is_test ? data_types::boolean : first;
          },
          [&](const eltwise& it) {
            if (it.mode == eltwise_mode::pow) return first;
            return is_comparison(it.mode) ? data_types::boolean : common_type(inputs);
          },
          [&](const select&) { return common_type(inputs.subspan(1)); },
          [&](const concatenation&) { return common_type(inputs); },
          [&](const reorder& it) { return it.data_type.value_or(first); },
          [](const one_of<one_hot, random_tensor, quantize> auto& it) { return it.data_type; },
          [&](const dequantize&) { return inputs[1].type; },
          [&](const fake_quantize&) { return inputs[3].type; },
          [](const dynamic_quantize& it) {
            return it.result == quantization_result::scale ? data_types::f32 : data_types::u8;
          },
          [](const one_of<integer_convolution, integer_gemm> auto&) { return data_types::i32; },
          [&](const one_of<convolution, gemm> auto&) {
            return data_type_traits::is_quantized(first) ? data_types::i32 : first;
          },
          [&](const pooling& it) {
            const bool averages_bytes = it.mode != pooling_mode::max && data_type_traits::is_quantized(first);
            return averages_bytes ? data_types::f32 : first;
          },
          [](const one_of<shape_of, arg_reduce, top_k, pooling_indices, non_max_suppression> auto&) {
            return data_types::i64;
          },
          [&](const auto&) { return first; },
      },
      operation);
}

// Other bound inputs than those of a range only steer the work, as the floats among the attributes do.
bool computes_with_doubles(const primitive& operation, std::span<const draft::value> inputs) {
  if (std::holds_alternative<shape_of>(operation)) return false;
  if (!std::holds_alternative<range>(operation))
    inputs = inputs.first(std::min(inputs.size(), ops::operand_limit(operation)));
  return std::ranges::any_of(inputs, &draft::value::is_double);
}

}  // namespace

draft::value draft::input(input_layout description) {
  const data_types type = description.data_type;
  return append({std::move(description)}, type);
}

draft::value draft::constant(host_tensor values) {
  const data_types type = values.type();
  return append({std::move(values)}, type);
}

draft::value draft::constant(const exact_constant& stored) {
  if (!stored.is_double) return constant(stored.values);
  const value rounded = constant(stored.converted(data_types::f32));
  nodes_[rounded.index].doubles = stored;
  return {rounded.index, rounded.type, true};
}

draft::value draft::add(primitive operation, const std::vector<value>& inputs, std::string label) {
  const data_types type = result_type(operation, inputs);
  may_have_spare_rows_ |= std::holds_alternative<non_max_suppression>(operation);
  bool is_double = false;
  if (computes_with_doubles(operation, inputs)) {
    if (const auto result = exact_result(operation, inputs)) return constant(*result);
    is_double = only_moves(operation);
    const bool rounds =
        std::holds_alternative<reorder>(operation) && data_type_traits::is_floating_point(type);
    require<unsupported>(is_double || rounds, "operands of double precision");
  }
  return {append({std::move(operation), inputs, std::move(label)}, type).index, type, is_double};
}

std::optional<host_tensor> draft::known(value which) const {
  const auto* values = std::get_if<host_tensor>(&nodes_[which.index].definition);
  return values != nullptr ? std::optional(*values) : std::nullopt;
}

std::optional<std::vector<std::int64_t>> draft::known_list(value which) {
  const std::optional<host_tensor> values = known(which);
  if (!values) return std::nullopt;
  size_.add_entries(static_cast<std::size_t>(values->count()));
  return values->integers();
}

void draft::name(value which, primitive_id id, std::string_view label) {
  if (!nodes_[which.index].id.empty())
    which = add(reorder{}, {{which.index, which.type}}, std::string(label));
  nodes_[which.index].id = std::move(id);
}

topology draft::finish() && {
  name_the_rest();
  // In a topology, every reader holds a copy of the id.
  for (const node& each : nodes_) {
    for (const value input : each.inputs) size_.add_text(nodes_[input.index].id.size());
  }
  topology result;
  for (node& each : nodes_) {
    std::vector<primitive_id> inputs;
    inputs.reserve(each.inputs.size());
    for (const value input : each.inputs) inputs.push_back(nodes_[input.index].id);
    std::visit(overloaded{
                   [&](input_layout& description) { result.input(each.id, std::move(description)); },
                   [&](host_tensor& values) { result.data(each.id, to_memory(values)); },
                   [&](primitive& operation) {
                     result.add(each.id, std::move(operation), std::move(inputs), std::move(each.label));
                   },
               },
               each.definition);
  }
  return result;
}

std::optional<exact_constant> draft::exact_result(const primitive& operation,
                                                  const std::vector<value>& inputs) {
  std::vector<exact_constant> constants;
  for (const value input : inputs) {
    const std::optional<host_tensor> values = known(input);
    if (!values) return std::nullopt;
    constants.push_back(input.is_double ? nodes_[input.index].doubles.value() : exact_constant{*values});
  }
  std::optional<exact_constant> result = evaluate_exactly(operation, constants);
  if (result) size_.add_entries(static_cast<std::size_t>(result->values.count()));
  return result;
}

draft::value draft::append(node added, data_types type) {
  size_.add_nodes(1);
  size_.add_entries(added.inputs.size());
  size_.add_text(added.label.size());
  nodes_.push_back(std::move(added));
  return {nodes_.size() - 1, type};
}

void draft::name_the_rest() {
  std::unordered_set<std::string_view> taken;
  for (const node& each : nodes_) {
    if (!each.id.empty()) taken.insert(each.id);
  }
  std::size_t number = 0;
  for (node& each : nodes_) {
    while (each.id.empty()) {
      primitive_id candidate = fmt::format("{}#{}", each.label, ++number);
      if (!taken.contains(candidate)) each.id = std::move(candidate);
    }
  }
}

}  // namespace clinfer
