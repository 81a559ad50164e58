#include "ops/size_table.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "ops/functions.hpp"
#include "ops/operands.hpp"
#include "ops/ops.hpp"

namespace clinfer::ops {
namespace {

host_tensor from_elements(data_types type, const tensor& shape, std::span<const std::int64_t> elements) {
  if (!is_float(type)) return host_tensor::from_integers(type, shape, elements);
  host_tensor values(type, shape);
  for (std::int64_t place = 0; place < values.count(); ++place) {
    values.set_real(place, type == data_types::f64
                               ? std::bit_cast<double>(elements[place])
                               : std::bit_cast<float>(static_cast<std::uint32_t>(elements[place])));
  }
  return values;
}

// Runs the primitive on the numbers of the elements, in place of those that it only moves.
std::optional<std::vector<extent>> moved_sizes(const primitive& operation, std::span<const value_type> inputs,
                                               const value_type& result) {
  std::vector<extent> pool;
  std::vector<host_tensor> stand_ins;
  for (const value_type& input : inputs) {
    const bool is_moved = std::holds_alternative<concatenation>(operation) ||
                          stand_ins.empty() != std::holds_alternative<select>(operation);
    if (!is_moved) {
      if (std::ranges::any_of(input.elements, &extent::varies)) return std::nullopt;
      stand_ins.push_back(tabulate({input.elements}, input));
      continue;
    }
    if (input.type != result.type) return std::nullopt;
    const std::vector<std::int64_t> numbers = axis_range(pool.size(), pool.size() + input.elements.size());
    stand_ins.push_back(host_tensor::from_integers(data_types::i64, input.shape, numbers));
    pool.insert(pool.end(), input.elements.begin(), input.elements.end());
  }
  std::vector<extent> elements;
  for (const std::int64_t number : bind_and_evaluate(operation, stand_ins).integers())
    elements.push_back(pool[number]);
  return elements;
}

std::optional<extent> integer_formula(eltwise_mode mode, extent x, extent y) {
  switch (mode) {
    case eltwise_mode::sum: return x + y;
    case eltwise_mode::sub: return x - y;
    case eltwise_mode::prod: return x * y;
    case eltwise_mode::div: return y > 0 ? std::optional(x / y) : std::nullopt;
    case eltwise_mode::mod:
    case eltwise_mode::fmod: return x >= 0 && y > 0 ? std::optional(x % y) : std::nullopt;
    case eltwise_mode::max: return max_of(x, y);
    case eltwise_mode::min: return min_of(x, y);
    case eltwise_mode::equal: return x == y;
    case eltwise_mode::not_equal: return x != y;
    case eltwise_mode::less: return x < y;
    case eltwise_mode::less_equal: return x <= y;
    case eltwise_mode::greater: return x > y;
    case eltwise_mode::greater_equal: return x >= y;
    default: return std::nullopt;
  }
}

bool is_index_type(data_types type) {
  return type == data_types::i32 || type == data_types::i64;
}

// Nothing where the model's arithmetic wraps, or might.
std::optional<extent> integer_formula(const primitive& operation, std::span<const extent> operands,
                                      data_types result) {
  const auto is_huge = [](extent operand) {
    return !operand.varies() && (operand < -INT32_MAX || operand > INT32_MAX);
  };
  if (std::ranges::any_of(operands, is_huge)) return std::nullopt;
  std::optional<extent> found;
  if (const auto* function = std::get_if<eltwise>(&operation)) {
    found = integer_formula(function->mode, operands[0], operands[1]);
  } else if (std::holds_alternative<reorder>(operation) && is_index_type(result)) {
    found = operands[0];
  } else if (operation == primitive(activation{activation_func::negative})) {
    found = -operands[0];
  }
  const bool wraps = found && result == data_types::i32 && (*found < INT32_MIN || *found > INT32_MAX);
  return wraps ? std::nullopt : found;
}

std::string function_name(const primitive& operation, std::span<const data_types> types, data_types result) {
  std::string name(name_of(operation));
  if (const auto* function = std::get_if<eltwise>(&operation)) name = row_of(function->mode).name;
  if (const auto* function = std::get_if<activation>(&operation)) {
    name = row_of(function->function).name;
    if (*function != activation{function->function})
      name += fmt::format("_{}_{}", function->alpha, function->beta);
  }
  for (const data_types type : types) name += fmt::format("_{}", type);
  return fmt::format("{}_to_{}", name, result);
}

std::vector<extent> pointwise_sizes(const primitive& operation, std::span<const value_type> inputs,
                                    const value_type& result) {
  std::vector<data_types> types;
  std::vector<std::vector<extent>> operands(result.shape.count());
  for (const value_type& input : inputs) {
    types.push_back(input.type);
    for (std::size_t place = 0; const std::int64_t source : broadcast_sources(input.shape, result.shape))
      operands[place++].push_back(input.elements[source]);
  }
  const auto by_reference = [operation, types](std::span<const std::int64_t> numbers) {
    std::vector<host_tensor> scalars;
    scalars.reserve(types.size());
    for (const data_types type : types)
      scalars.push_back(from_elements(type, {}, numbers.subspan(scalars.size(), 1)));
    return elements_of(evaluate(operation, scalars)).front().example();
  };
  std::vector<extent> elements;
  for (const std::vector<extent>& each : operands) {
    const bool may_be_exact =
        std::ranges::all_of(types, is_index_type) && std::ranges::any_of(each, &extent::varies);
    std::optional<extent> found = may_be_exact ? integer_formula(operation, each, result.type) : std::nullopt;
    if (!found) found = derived(function_name(operation, types, result.type), each, by_reference);
    // A truth value may choose a branch or a size, so it becomes a guard.
    elements.push_back(result.type == data_types::boolean ? extent(*found != 0) : *found);
  }
  return elements;
}

std::optional<std::vector<extent>> reduced_sizes(reduce_mode mode, const value_type& input,
                                                 const value_type& result) {
  if (result.shape.count() != 1) return std::nullopt;
  const eltwise step{mode == reduce_mode::sum       ? eltwise_mode::sum
                     : mode == reduce_mode::product ? eltwise_mode::prod
                     : mode == reduce_mode::max     ? eltwise_mode::max
                                                    : eltwise_mode::min};
  value_type total{input.type, {}, {input.elements.front()}};
  for (const extent next : std::span(input.elements).subspan(1))
    total.elements = pointwise_sizes(step, std::vector<value_type>{total, {input.type, {}, {next}}}, total);
  return total.elements;
}

}  // namespace

size_table counting_table() {
  static const auto rule = std::make_shared<const table_rule>(
      [](std::span<const std::int64_t> /*sizes*/, std::int64_t place) { return place; });
  return {{}, rule};
}

host_tensor tabulate(const size_table& table, const value_type& result, const size_values& values) {
  std::vector<std::int64_t> sizes(table.sizes.size());
  std::ranges::transform(table.sizes, sizes.begin(), [&](extent size) { return values[size]; });
  if (!table.rule) return from_elements(result.type, values[result.shape], sizes);
  host_tensor elements(result.type, values[result.shape]);
  for (std::int64_t place = 0; place < elements.count(); ++place)
    elements.set_real(place, (*table.rule)(sizes, place));
  return elements;
}

host_tensor tabulate(const size_table& table, const value_type& result) {
  const std::vector<std::int64_t> sizes(table.sizes.begin(), table.sizes.end());
  return tabulate({{sizes.begin(), sizes.end()}, table.rule}, {result.type, tensor(result.shape)}, {});
}

std::vector<extent> elements_of(const host_tensor& values) {
  std::vector<extent> elements;
  elements.reserve(values.count());
  for (std::int64_t place = 0; place < values.count(); ++place) {
    if (values.type() == data_types::f64) {
      elements.emplace_back(std::bit_cast<std::int64_t>(values.real(place)));
    } else if (is_float(values.type())) {
      elements.emplace_back(std::bit_cast<std::uint32_t>(static_cast<float>(values.real(place))));
    } else {
      elements.emplace_back(values.integer(place));
    }
  }
  return elements;
}

std::optional<std::vector<extent>> compute_sizes(const primitive& operation,
                                                 std::span<const value_type> inputs,
                                                 const value_type& result) {
  if (result.shape.varies() || result.shape.count() > most_size_elements) return std::nullopt;
  switch (role_of(operation)) {
    case role::view:
    case role::concatenation:
    case role::lookup: return moved_sizes(operation, inputs, result);
    case role::pointwise:
      if (std::holds_alternative<select>(operation)) return moved_sizes(operation, inputs, result);
      return pointwise_sizes(operation, inputs, result);
    case role::reduction: return reduced_sizes(std::get<reduce>(operation).mode, inputs[0], result);
    default: return std::nullopt;
  }
}

}  // namespace clinfer::ops
