#include "import/draft.hpp"

#include <algorithm>
#include <concepts>
#include <string_view>
#include <unordered_set>
#include <utility>

#include "core/errors.hpp"
#include "core/memory_state.hpp"
#include "core/utility.hpp"
#include "ops/operands.hpp"
#include "ops/ops.hpp"

namespace clinfer {
namespace {

bool is_comparison(eltwise_mode mode) {
  using enum eltwise_mode;
  return mode == equal || mode == not_equal || mode == less || mode == less_equal || mode == greater ||
         mode == greater_equal;
}

// The first operand's type, unless floats are mixed.
data_types common_type(std::span<const draft::value> operands) {
  data_types common = operands.front().type;
  for (const draft::value operand : operands) {
    if (operand.type != common && ops::is_float(operand.type) && ops::is_float(common))
      common = common == data_types::f64 ? common : ops::widened(operand.type);
  }
  return common;
}

template <class Primitive, class... Kinds>
concept one_of = (std::same_as<Primitive, Kinds> || ...);

data_types result_type(const primitive& operation, std::span<const draft::value> inputs) {
  const data_types first = inputs.empty() ? data_types::f32 : inputs.front().type;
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
          [](const one_of<one_hot, random_tensor, quantize, bit_cast> auto& it) { return it.data_type; },
          [](const is_present&) { return data_types::boolean; },
          [&](const one_of<dequantize, block_dequantize, sequence_insert> auto&) { return inputs[1].type; },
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
          [](const one_of<shape_of, arg_reduce, top_k, pooling_indices, non_max_suppression, non_zero,
                          loop_index, sequence_length, token_choice> auto&) { return data_types::i64; },
          [&](const auto&) { return first; },
      },
      operation);
}

void check_sequences(const primitive& operation, std::span<const draft::value> inputs) {
  if (ops::is_among<branch, loop, loop_variable, nth_result, is_present>(operation)) return;
  if (ops::is_among<sequence_insert, sequence_erase, sequence_at, sequence_length, sequence_join>(operation))
    inputs = inputs.subspan(1);
  require(std::ranges::none_of(inputs, &draft::value::is_sequence),
          "it is given a sequence; expected a tensor");
}

// What stands for either of two values.
draft::value either_of(draft::value one, draft::value other) {
  one.is_sequence |= other.is_sequence;
  one.is_optional |= other.is_optional;
  return one;
}

}  // namespace

draft::value draft::input(input_layout description) {
  const value result{0, description.data_type, description.is_sequence, description.is_optional};
  return append({std::move(description)}, result);
}

draft::value draft::constant(host_tensor values, const narrow_type* narrow) {
  const value result{.index = 0, .type = values.type(), .narrow = narrow};
  return append({std::move(values)}, result);
}

draft::value draft::add(primitive operation, const std::vector<value>& inputs, std::string label) {
  const value result = result_of(operation, inputs);
  check_sequences(operation, inputs);
  if (const auto* random = std::get_if<random_tensor>(&operation); random != nullptr && !open_loops_.empty())
    return drawn_anew(*random, inputs.at(0), label);
  return append({std::move(operation), inputs, std::move(label)}, result);
}

std::vector<draft::value> draft::operands_of(value which, const primitive& operation) const {
  const node& source = nodes_[which.index];
  const auto* found = std::get_if<primitive>(&source.definition);
  return found != nullptr && *found == operation ? source.inputs : std::vector<value>();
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

draft::value draft::enter_loop(std::string label) {
  return open_loops_.emplace_back(add(loop_index{}, {}, std::move(label)));
}

void draft::name(value which, primitive_id id, std::string_view label) {
  if (!nodes_[which.index].id.empty()) {
    // Only a branch passes on what may be no tensor.
    which = which.is_sequence || which.is_optional ? add(branch{}, {which, which}, std::string(label))
                                                   : add(reorder{}, {which}, std::string(label));
  }
  nodes_[which.index].id = std::move(id);
}

void draft::alias(value which, std::string name) {
  size_.add_text(name.size());
  aliases_.try_emplace(std::move(name), which.index);
}

void draft::supersede(const std::vector<value>& nodes) {
  for (const value each : nodes) nodes_[each.index].is_superseded = true;
}

std::vector<bool> draft::find_staying() const {
  std::vector<bool> stays(nodes_.size());
  for (std::size_t index = nodes_.size(); index-- > 0;) {
    const node& current = nodes_[index];
    if (current.is_superseded && !current.is_kept && !stays[index]) continue;
    stays[index] = true;
    for (const value input : current.inputs) stays[input.index] = true;
  }
  return stays;
}

topology draft::finish() && {
  name_the_rest();
  // In a topology, every reader holds a copy of the id.
  for (const node& each : nodes_) {
    for (const value input : each.inputs) size_.add_text(nodes_[input.index].id.size());
  }
  const std::vector<bool> stays = find_staying();
  topology result;
  for (std::size_t index = 0; index < nodes_.size(); ++index) {
    if (!stays[index]) continue;
    node& each = nodes_[index];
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
  for (const auto& [name, index] : aliases_) {
    if (!stays[index]) continue;
    size_.add_text(nodes_[index].id.size());
    result.alias(name, nodes_[index].id);
  }
  return result;
}

// All but its index.
draft::value draft::result_of(const primitive& operation, const std::vector<value>& inputs) const {
  if (std::holds_alternative<branch>(operation)) return either_of(inputs.at(0), inputs.at(1));
  if (std::holds_alternative<loop_variable>(operation)) return inputs.at(0);
  if (const auto* wanted = std::get_if<nth_result>(&operation)) {
    const std::vector<value>& of_loop = nodes_[inputs.at(0).index].inputs;
    const std::size_t variable = 2 + 2 * static_cast<std::size_t>(wanted->index);
    return either_of(of_loop.at(variable), of_loop.at(variable + 1));
  }
  value result{0, result_type(operation, inputs),
               ops::is_among<sequence_of, sequence_insert, sequence_erase>(operation),
               std::holds_alternative<absent>(operation)};
  if (!inputs.empty() && (ops::only_moves(operation) || std::holds_alternative<border>(operation)))
    result.narrow = inputs[std::holds_alternative<select>(operation) ? 1 : 0].narrow;
  return result;
}

// A loop repeats only what depends on it. A fixed seed would give each iteration the same numbers.
draft::value draft::drawn_anew(random_tensor operation, value dimensions, const std::string& label) {
  const value zero = constant(host_tensor::scalar(data_types::i64, 0));
  for (const value index : open_loops_)
    dimensions = add(eltwise{}, {dimensions, add(eltwise{eltwise_mode::prod}, {index, zero}, label)}, label);
  operation.varies = true;
  return append({operation, {dimensions}, label}, {0, operation.data_type});
}

draft::value draft::append(node added, value result) {
  size_.add_nodes(1);
  size_.add_entries(added.inputs.size());
  size_.add_text(added.label.size());
  nodes_.push_back(std::move(added));
  result.index = nodes_.size() - 1;
  return result;
}

void draft::name_the_rest() {
  std::unordered_set<std::string_view> taken;
  for (const node& each : nodes_) {
    if (each.id.empty()) continue;
    taken.insert(each.id);
    aliases_.erase(each.id);
  }
  std::size_t number = 0;
  for (node& each : nodes_) {
    while (each.id.empty()) {
      primitive_id candidate = fmt::format("{}#{}", each.label, ++number);
      if (!taken.contains(candidate) && !aliases_.contains(candidate)) each.id = std::move(candidate);
    }
  }
}

}  // namespace clinfer
