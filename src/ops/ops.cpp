// Sends each request to the overloads of rules.hpp, and supplies those that a primitive leaves out.
#include "ops/ops.hpp"

#include <algorithm>
#include <variant>

#include "core/checked.hpp"
#include "core/errors.hpp"
#include "core/limits.hpp"
#include "ops/composer.hpp"
#include "ops/rules.hpp"
#include "ops/unsigned_longs.hpp"

namespace clinfer::ops {
namespace {

const rules::signature& signature_of(const primitive& operation) {
  return *std::visit([]<class Primitive>(const Primitive&) { return &rules::signature_of<Primitive>; },
                     operation);
}

bool takes_doubles(const primitive& operation) {
  return !is_among<convolution, deconvolution, pooling, pooling_indices, max_unpooling, average_unpooling,
                   lrn, resample, grid_sample, roi_pooling, roi_align, recurrent, recurrence, box_suppression,
                   non_max_suppression, detection_output, proposal, quantize, dequantize, fake_quantize,
                   dynamic_quantize, block_dequantize, token_choice>(operation);
}

template <class Primitive>
concept has_bound_inputs =
    requires(Primitive operation, rules::tensors inputs) { rules::bind(operation, inputs); };

template <class Primitive>
definition definition_of(const Primitive& operation) {
  return
      [&operation](composer& graph, rules::values inputs) { return rules::expand(operation, graph, inputs); };
}

}  // namespace

std::string_view name_of(const primitive& operation) {
  return signature_of(operation).name;
}

bool steers(const primitive& operation) {
  return signature_of(operation).steers;
}

bool only_moves(const primitive& operation) {
  return is_among<reshape, squeeze, unsqueeze, permute, crop, split, concatenation, broadcast, tile, branch,
                  select, take, gather, gather_elements, gather_nd>(operation);
}

void check_operand_count(const primitive& operation, std::size_t inputs) {
  const std::size_t count = std::min(inputs, operand_limit(operation));
  const auto& [name, fewest, most, core_role, varying_inputs, steers] = signature_of(operation);
  if (fewest <= count && count <= most) return;
  if (fewest == most) fail("{} takes {} input{}, but has {}", name, most, most == 1 ? "" : "s", count);
  if (most == rules::any_number) fail("{} takes {} or more inputs, but has {}", name, fewest, count);
  fail("{} takes {} to {} inputs, but has {}", name, fewest, most, count);
}

std::size_t operand_limit(const primitive& operation) {
  const bool binds =
      std::visit([]<class Primitive>(const Primitive&) { return has_bound_inputs<Primitive>; }, operation);
  return binds ? signature_of(operation).most_operands : rules::any_number;
}

bool may_vary(const primitive& operation, std::size_t bound_input) {
  return bound_input < 8 && (signature_of(operation).varying_inputs >> bound_input & 1U) != 0;
}

primitive bind(const primitive& operation, std::span<const host_tensor> bound_inputs) {
  primitive bound = operation;
  std::visit(
      [&]<class Primitive>(Primitive& which) {
        if constexpr (has_bound_inputs<Primitive>) {
          rules::bind(which, bound_inputs);
        } else {
          require(bound_inputs.empty(), "{} takes no bound inputs, but has {}", name_of(operation),
                  bound_inputs.size());
        }
      },
      bound);
  return bound;
}

value_type infer(const primitive& operation, std::span<const value_type> inputs) {
  check_operand_count(operation, inputs.size());
  for (const value_type& operand : inputs.first(std::min(inputs.size(), operand_limit(operation))))
    require<unsupported>(operand.type != data_types::f64 || takes_doubles(operation),
                         "{} does not compute in f64", name_of(operation));
  value_type result = std::visit(
      [&](const auto& which) {
        if constexpr (requires { rules::infer(which, inputs); }) {
          return rules::infer(which, inputs);
        } else {
          return infer_by(definition_of(which), inputs);
        }
      },
      operation);
  result.elements.clear();
  require<unsupported>(result.shape.count() <= limits::most_unstored_elements &&
                           spans_at_most(result.shape.example(), limits::most_unstored_elements),
                       "the result {} spans more than {} elements", result.shape,
                       limits::most_unstored_elements);
  return result;
}

bool has_reference(const primitive& operation) {
  const auto* random = std::get_if<random_tensor>(&operation);
  return !std::holds_alternative<custom>(operation) && !steers(operation) &&
         (random == nullptr || !random->varies);
}

host_tensor evaluate(const primitive& operation, std::span<const host_tensor> inputs) {
  std::vector<value_type> types;
  types.reserve(inputs.size());
  for (const host_tensor& input : inputs) types.push_back(input.description());
  const value_type result = infer(operation, types);
  if (result.shape.count() == 0) return {result.type, result.shape};
  require<unsupported>(result.shape.count() <= limits::most_elements,
                       "the constant result {} has more than {} elements", result.shape,
                       limits::most_elements);
  if (const definition steps = unsigned_definition(operation, types)) return evaluate_by(steps, inputs);
  return std::visit(
      [&](const auto& which) {
        if constexpr (requires { rules::evaluate(which, inputs, result); }) {
          return rules::evaluate(which, inputs, result);
        } else {
          return evaluate_by(definition_of(which), inputs);
        }
      },
      operation);
}

host_tensor bind_and_evaluate(const primitive& operation, std::span<const host_tensor> inputs) {
  const std::size_t operands = std::min(inputs.size(), operand_limit(operation));
  return evaluate(bind(operation, inputs.subspan(operands)), inputs.first(operands));
}

std::string index_out_of_range(std::int64_t index, std::int64_t axis_size, std::int64_t lowest) {
  return fmt::format("index {} is out of range: an axis of size {} allows {} to {}", index, axis_size, lowest,
                     axis_size - 1);
}

std::optional<builder::value> expand(const primitive& operation, builder& graph,
                                     std::span<const builder::value> inputs) {
  composer steps(graph);
  const std::vector<value> operands = values_in(graph, inputs);
  const std::vector<value_type> types = descriptions(operands);
  const value_type result = infer(operation, types);
  // A reorder stays even then: it carries an output's format and padding.
  if (result.shape.count() == 0 && !std::holds_alternative<reorder>(operation)) {
    return graph.table(counting_table(), result);
  }
  if (const definition by_signed = unsigned_definition(operation, types))
    return by_signed(steps, operands).id();
  const std::optional<value> defined = std::visit(
      [&](const auto& which) -> std::optional<value> {
        if constexpr (requires { rules::expand(which, steps, operands); }) {
          return rules::expand(which, steps, operands);
        } else {
          return std::nullopt;
        }
      },
      operation);
  return defined ? std::optional(defined->id()) : std::nullopt;
}

role role_of(const primitive& operation) {
  const std::optional<role> found = signature_of(operation).core_role;
  if (!found) fail<internal_error>("{} has no role: it should have been expanded", name_of(operation));
  return *found;
}

std::optional<view> apply_view(const primitive& operation, std::span<const value_type> inputs,
                               const view& input) {
  return std::visit(
      [&](const auto& which) -> std::optional<view> {
        if constexpr (requires { rules::apply_view(which, inputs, input); }) {
          return rules::apply_view(which, inputs, input);
        } else {
          fail<internal_error>("{} is not a view", name_of(operation));
        }
      },
      operation);
}

}  // namespace clinfer::ops
