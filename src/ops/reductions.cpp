// The primitives that combine or order the elements along axes.
#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <utility>

#include "ops/functions.hpp"
#include "ops/operands.hpp"
#include "ops/rules.hpp"

namespace clinfer::ops::rules {
namespace {

struct fold {
  eltwise_mode step;
  double start;  // An infinity saturates to an integer type's limit.
};

fold fold_of(reduce_mode mode) {
  switch (mode) {
    case reduce_mode::sum:
    case reduce_mode::mean: return {eltwise_mode::sum, 0};
    case reduce_mode::product: return {eltwise_mode::prod, 1};
    case reduce_mode::max: return {eltwise_mode::max, -infinity};
    case reduce_mode::min: return {eltwise_mode::min, infinity};
    default: fail("there is no reduce mode with the number {}", static_cast<int>(mode));
  }
}

// The type that a reduction runs in. A mean needs its sum whole.
data_types working_type(reduce_mode mode, data_types type) {
  if (type == data_types::boolean) return data_types::u8;
  if (mode != reduce_mode::mean) return type;
  return is_float(type) ? widened(type) : data_types::i64;
}

std::vector<bool> reduced_axes(const reduce& operation, std::size_t rank) {
  std::vector<bool> reduced(rank, operation.axes.empty());
  for (const std::size_t axis : resolve_axes(operation.axes, rank)) reduced[axis] = true;
  return reduced;
}

extents reduced_shape(const reduce& operation, const extents& shape, bool keep_dimensions) {
  const std::vector<bool> reduced = reduced_axes(operation, shape.rank());
  std::vector<extent> dimensions;
  for (std::size_t axis = 0; axis < shape.rank(); ++axis) {
    if (keep_dimensions || !reduced[axis]) dimensions.push_back(reduced[axis] ? extent(1) : shape[axis]);
  }
  return make_shape(dimensions);
}

// The sorted axes along which there is something to combine.
std::vector<std::int64_t> effective_axes(const reduce& operation, const extents& shape) {
  const std::vector<bool> reduced = reduced_axes(operation, shape.rank());
  std::vector<std::int64_t> axes;
  for (std::size_t axis = 0; axis < shape.rank(); ++axis) {
    if (reduced[axis] && shape[axis] != 1) axes.push_back(static_cast<std::int64_t>(axis));
  }
  return axes;
}

bool is_logical(reduce_mode mode) {
  return mode == reduce_mode::any || mode == reduce_mode::all;
}

// Whether it is more than one fold over the elements as they are.
bool is_compound(const reduce& operation) {
  return operation.mode > reduce_mode::mean || operation.nans == nan_mode::skip;
}

value shifted_log_sum(value x, const std::vector<std::int64_t>& axes) {
  // An infinite shift would meet itself.
  const double largest =
      x.type() == data_types::f64 ? std::numeric_limits<double>::max() : std::numeric_limits<float>::max();
  const value shift = clamped(x.reduced(reduce_mode::max, axes), -largest, largest);
  return (x - shift).then(activation_func::exp).reduced(reduce_mode::sum, axes).then(activation_func::log) +
         shift;
}

// It keeps the dimensions.
value compound_reduction(const reduce& operation, value data) {
  using enum reduce_mode;
  const std::vector<std::int64_t>& axes = operation.axes;
  const value x = data.to(widened(data.type()));
  const bool skips = operation.nans == nan_mode::skip && is_float(x.type());
  const auto skipping = [&](value terms, double neutral) {
    return skips ? where(x.then(activation_func::is_nan), neutral, terms) : terms;
  };
  const auto total = [&](value terms) { return skipping(terms, 0).reduced(sum, axes); };
  const auto truths = [&] {
    return x.type() == data_types::boolean ? x : apply(eltwise_mode::not_equal, x, 0);
  };
  switch (operation.mode) {
    case mean:
      if (!skips) return x.reduced(mean, axes);
      return total(x) / equals(x, x).to(data_types::f32).reduced(sum, axes);
    case l1: return total(x.then(activation_func::abs));
    case l2: return total(x.as_wide_float().then(activation_func::square)).then(activation_func::sqrt);
    case sum_square: return total(x.then(activation_func::square));
    case log_sum: return total(x.as_wide_float()).then(activation_func::log);
    case log_sum_exp: return shifted_log_sum(skipping(x.as_wide_float(), -infinity), axes);
    case any: return skipping(truths(), 0).reduced(max, axes);
    case all: return skipping(truths(), 1).reduced(min, axes);
    default: return skipping(x, fold_of(operation.mode).start).reduced(operation.mode, axes);
  }
}

value expand_compound(const reduce& operation, value data, const value_type& result) {
  return compound_reduction(operation, data).to(result.type).reshaped(result.shape);
}

// The order of top_k, in which NaN is the largest.
bool is_below(const host_tensor& data, std::int64_t left, std::int64_t right) {
  if (!is_float(data.type())) return data.integer(left) < data.integer(right);
  return std::isnan(data.real(right)) ? !std::isnan(data.real(left)) : data.real(left) < data.real(right);
}

double log_add_exp(double x, double y) {
  if (x == y) return x + std::numbers::ln2;  // Infinities among them.
  return (x > y ? x : y) + std::log1p(std::exp(-std::abs(x - y)));
}

template <class Number, class Sum>
std::vector<Number> running_sums(const cumulative_sum& operation, const tensor& shape,
                                 std::vector<Number> numbers, Number start, Sum sum) {
  const lines along(shape, resolve_axis(operation.axis, shape.rank()));
  for (std::int64_t line = 0; line < along.count; ++line) {
    Number total = start;
    for (std::int64_t step = 0; step < along.size; ++step) {
      Number& element = numbers[along.at(line, operation.reverse ? along.size - 1 - step : step)];
      const Number before = std::exchange(total, sum(total, element));
      element = operation.exclusive ? before : total;
    }
  }
  return numbers;
}

}  // namespace

// reduce

void bind(reduce& operation, tensors inputs) {
  bind_attributes(inputs, {{"axes", &operation.axes}});
}

value_type infer(const reduce& operation, types inputs) {
  const reduce_mode mode = operation.mode;
  require(mode <= reduce_mode::all, "there is no reduce mode with the number {}", static_cast<int>(mode));
  require(inputs[0].type != data_types::boolean || mode == reduce_mode::max || mode == reduce_mode::min ||
              is_logical(mode),
          "the input is boolean, but only max, min, any and all reduce booleans");
  return {is_logical(mode) ? data_types::boolean : inputs[0].type,
          reduced_shape(operation, inputs[0].shape, operation.keep_dimensions)};
}

host_tensor evaluate(const reduce& operation, tensors inputs, const value_type& result) {
  if (is_compound(operation)) {
    return evaluate_by([&](composer&, values data) { return expand_compound(operation, data[0], result); },
                       inputs);
  }
  const host_tensor& data = inputs[0];
  const auto [step, start] = fold_of(operation.mode);
  const function_row& row = row_of(step);
  const std::vector<std::int64_t> targets =
      broadcast_sources(reduced_shape(operation, data.shape(), true), data.shape());
  const std::int64_t outputs = result.shape.count();
  const std::int64_t divisor = operation.mode == reduce_mode::mean ? data.count() / outputs : 1;

  if (is_float(data.type())) {
    std::vector<double> totals(outputs, start);
    for (std::int64_t index = 0; index < data.count(); ++index) {
      totals[targets[index]] = row.on_reals(totals[targets[index]], data.real(index), 0);
    }
    for (double& total : totals) total /= static_cast<double>(divisor);
    return host_tensor::from_reals(result.type, result.shape, totals);
  }
  std::vector<std::int64_t> totals(
      outputs, host_tensor::scalar(working_type(operation.mode, data.type()), start).integer(0));
  for (std::int64_t index = 0; index < data.count(); ++index) {
    totals[targets[index]] = row.on_integers(totals[targets[index]], data.integer(index));
  }
  for (std::int64_t& total : totals) total = divisor == 0 ? 0 : total / divisor;
  return host_tensor::from_integers(result.type, result.shape, totals);
}

std::optional<value> expand(const reduce& operation, composer& graph, values inputs) {
  const extents shape = inputs[0].shape();
  const value_type result = infer(operation, descriptions(inputs));
  if (is_compound(operation)) return expand_compound(operation, inputs[0], result);
  const bool is_mean = operation.mode == reduce_mode::mean;
  const reduce core{.mode = is_mean ? reduce_mode::sum : operation.mode,
                    .axes = effective_axes(operation, shape)};
  if (core.axes.empty()) return inputs[0].reshaped(result.shape);

  const data_types type = working_type(operation.mode, result.type);
  if (operation == core && type == result.type) {
    if (shape.count() == 0) return graph.filled(result, fold_of(operation.mode).start);
    return std::nullopt;
  }
  value total = graph.add(core, {inputs[0].to(type)});
  if (is_mean) {
    const extent count = shape.count() / result.shape.count();
    if (count != 0 || is_float(type)) total = total / count;
  }
  return total.to(result.type).reshaped(result.shape);
}

// arg_reduce

value expand(const arg_reduce& operation, composer& graph, values inputs) {
  require(operation.mode == reduce_mode::max || operation.mode == reduce_mode::min,
          "the mode of arg_reduce should be max or min");
  const value x = inputs[0];
  const reduce best{.mode = operation.mode, .axes = operation.axes, .nans = operation.nans};
  const std::vector<bool> reduced = reduced_axes(best, x.rank());
  extents searched = x.shape();
  for (std::size_t axis = 0; axis < x.rank(); ++axis) {
    if (!reduced[axis]) searched[axis] = 1;
  }
  const extent count = searched.count();
  require(count > 0, "the input {} has no elements along the reduced axes", x.shape());

  const bool skips = operation.nans == nan_mode::skip;
  value is_best = equals(x, x.then(best));
  if (is_float(x.type()) && !skips) is_best = is_best | x.then(activation_func::is_nan);
  // Two reductions share a kernel only if both are of floats.
  const bool fits_f32 = count <= std::int64_t{1} << std::numeric_limits<float>::digits;
  const value places = graph.counting(fits_f32 ? data_types::f32 : data_types::i32, searched);
  value found = operation.last ? where(is_best, places, -1).reduced(reduce_mode::max, operation.axes)
                               : where(is_best, places, count).reduced(reduce_mode::min, operation.axes);
  if (skips && !operation.last) found = where(found < count, found, -1);
  return found.to(data_types::i64).reshaped(reduced_shape(best, x.shape(), operation.keep_dimensions));
}

// top_k

void bind(top_k& operation, tensors inputs) {
  bind_attributes(inputs, {{"k", &operation.k}});
}

value_type infer(const top_k& operation, types inputs) {
  require_numbers("top_k", inputs[0].type);
  extents shape = inputs[0].shape;
  const std::size_t axis = resolve_axis(operation.axis, shape.rank());
  const extent k = size_at(inputs, 1, operation.k);
  require(0 <= k && k <= shape[axis], "k is {}, but axis {} of {} allows 0 to {}", k, axis, shape,
          shape[axis]);
  shape[axis] = k;
  return {data_types::i64, shape};
}

host_tensor evaluate(const top_k& operation, tensors inputs, const value_type& result) {
  const std::size_t axis = resolve_axis(operation.axis, result.shape.rank());
  const lines source(inputs[0].shape(), axis);
  const lines target(result.shape, axis);
  host_tensor output(result.type, result.shape);
  for (std::int64_t line = 0; line < source.count; ++line) {
    std::vector<std::int64_t> order = axis_range(0, source.size);
    std::ranges::stable_sort(order, [&](std::int64_t left, std::int64_t right) {
      if (operation.largest) std::swap(left, right);
      return is_below(inputs[0], source.at(line, left), source.at(line, right));
    });
    for (std::int64_t place = 0; place < target.size; ++place)
      output.set_integer(target.at(line, place), order[place]);
  }
  return output;
}

std::optional<value> expand(const top_k& operation, composer& graph, values inputs) {
  if (operation.axis >= 0) return std::nullopt;
  return graph.add(top_k{core_axis(operation.axis, inputs[0].rank()), operation.k, operation.largest},
                   {inputs.begin(), inputs.end()});
}

// cumulative_sum

void bind(cumulative_sum& operation, tensors inputs) {
  bind_attributes(inputs, {{"axis", &operation.axis}});
}

value_type infer(const cumulative_sum& operation, types inputs) {
  require_numbers("cumulative_sum", inputs[0].type);
  require(operation.mode <= cumulative_mode::log_sum_exp, "there is no cumulative mode with the number {}",
          static_cast<int>(operation.mode));
  if (operation.mode == cumulative_mode::log_sum_exp) require_floats("log_sum_exp", inputs);
  resolve_axis(operation.axis, inputs[0].shape.rank());
  return inputs[0];
}

host_tensor evaluate(const cumulative_sum& operation, tensors inputs, const value_type& result) {
  const data_types type = result.type;
  const tensor shape = result.shape;
  if (operation.mode == cumulative_mode::log_sum_exp)
    return host_tensor::from_reals(type, shape,
                                   running_sums(operation, shape, inputs[0].reals(), -infinity, log_add_exp));
  const auto [step, start] =
      fold_of(operation.mode == cumulative_mode::sum ? reduce_mode::sum : reduce_mode::product);
  const function_row& row = row_of(step);
  const auto on_reals = [&](double x, double y) { return row.on_reals(x, y, 0); };
  if (is_float(type))
    return host_tensor::from_reals(type, shape,
                                   running_sums(operation, shape, inputs[0].reals(), start, on_reals));
  return host_tensor::from_integers(type, shape,
                                    running_sums(operation, shape, inputs[0].integers(),
                                                 static_cast<std::int64_t>(start), row.on_integers));
}

std::optional<value> expand(const cumulative_sum& operation, composer& /*graph*/, values inputs) {
  if (operation.axis >= 0) return std::nullopt;
  return inputs[0].then(cumulative_sum{core_axis(operation.axis, inputs[0].rank()), operation.exclusive,
                                       operation.reverse, operation.mode});
}

}  // namespace clinfer::ops::rules
