// Matrix products.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "ops/operands.hpp"
#include "ops/rules.hpp"

namespace clinfer::ops::rules {
namespace {

// An operand of gemm, seen as lines along the axis that is summed over: the rows of A, the columns of B.
struct factor {
  extents batches;
  extent lines = 1;
  extent depth = 0;
  bool depth_is_last = true;
};

factor factor_of(std::string_view name, const extents& shape, bool depth_is_last) {
  const std::size_t rank = shape.rank();
  require(rank > 0, "{} is a scalar, but should be a vector or a matrix", name);
  if (rank == 1) return {.batches = {}, .depth = shape[0]};
  return {.batches = axes_between(shape, 0, rank - 2),
          .lines = shape[depth_is_last ? rank - 2 : rank - 1],
          .depth = shape[depth_is_last ? rank - 1 : rank - 2],
          .depth_is_last = depth_is_last};
}

// The elements, with each line contiguous.
std::vector<double> lines_of(const host_tensor& operand, const factor& form) {
  if (form.depth_is_last) return operand.reals();
  return ops::evaluate(transposition(operand.shape().rank()), {&operand, 1}).reals();
}

double dot(const std::vector<double>& left, std::int64_t left_line, const std::vector<double>& right,
           std::int64_t right_line, std::int64_t depth) {
  const auto first = left.begin() + left_line * depth;
  return std::transform_reduce(first, first + depth, right.begin() + right_line * depth, 0.0);
}

bool is_wide_integer(data_types type) {
  return is_integer(type) && !is_byte(type);
}

data_types gemm_type(const gemm& operation, types inputs) {
  if (is_byte(inputs[0].type)) {
    require_bytes("a gemm of 8-bit integers", inputs);
    require(inputs.size() == 2 && operation.alpha == 1, "a gemm of 8-bit integers takes neither alpha nor C");
    return data_types::i32;
  }
  const data_types type = common_type(inputs);
  require_numbers("gemm", type);
  require(is_float(type) || (operation.alpha == std::trunc(operation.alpha) &&
                             operation.beta == std::trunc(operation.beta)),
          "alpha and beta are {} and {}, but should be whole numbers for {}", operation.alpha, operation.beta,
          type);
  return inputs[0].type;
}

bool reads_c(const gemm& operation, std::size_t input_count) {
  return input_count == 3 && operation.beta != 0;
}

extents flattened(const extents& shape) {
  return {shape[0], axes_between(shape, 1).count()};
}

// Kernels multiply only bytes and floats up to f32, so this sums a broadcast product.
value gemm_by_sums(const gemm& operation, values inputs, const extents& result) {
  const value a = as_matrix(inputs[0], operation.transpose_a, {1, inputs[0].size(0)});
  const value b = as_matrix(inputs[1], operation.transpose_b, {inputs[1].size(0), 1});
  const auto times = [](value x, float factor) {
    return factor == 1 || is_float(x.type()) ? scaled(x, factor)
                                             : (x.to(data_types::i64) * factor).to(x.type());
  };
  const value terms = a.then(unsqueeze{{-1}}) * b.then(unsqueeze{{-3}});
  const value product = times(terms.reduced(reduce_mode::sum, {-2}), operation.alpha).reshaped(result);
  return reads_c(operation, inputs.size()) ? product + times(inputs[2], operation.beta) : product;
}

}  // namespace

// gemm

value_type infer(const gemm& operation, types inputs) {
  const data_types type = gemm_type(operation, inputs);
  const factor a = factor_of("A", inputs[0].shape, !operation.transpose_a);
  const factor b = factor_of("B", inputs[1].shape, operation.transpose_b);
  require(a.depth == b.depth, "A ({}{}) has {} columns, but B ({}{}) has {} rows", inputs[0].shape,
          operation.transpose_a ? ", transposed" : "", a.depth, inputs[1].shape,
          operation.transpose_b ? ", transposed" : "", b.depth);
  std::vector<extent> dimensions = broadcast_shape(a.batches, b.batches).list();
  if (inputs[0].shape.rank() > 1) dimensions.push_back(a.lines);
  if (inputs[1].shape.rank() > 1) dimensions.push_back(b.lines);
  const extents shape = make_shape(dimensions);
  if (inputs.size() == 3) {
    require(broadcasts_to(inputs[2].shape, shape), "C has shape {}, but should broadcast to the product's {}",
            inputs[2].shape, shape);
  }
  return {type, shape};
}

host_tensor evaluate(const gemm& operation, tensors inputs, const value_type& result) {
  if (is_wide_integer(inputs[0].type())) {
    return evaluate_by(
        [&](composer&, values operands) { return gemm_by_sums(operation, operands, result.shape); }, inputs);
  }
  const factor a = factor_of("A", inputs[0].shape(), !operation.transpose_a);
  const factor b = factor_of("B", inputs[1].shape(), operation.transpose_b);
  const tensor batches = broadcast_shape(a.batches, b.batches);
  const std::vector<std::int64_t> a_batch = broadcast_sources(a.batches, batches);
  const std::vector<std::int64_t> b_batch = broadcast_sources(b.batches, batches);
  const std::vector<double> rows = lines_of(inputs[0], a);
  const std::vector<double> columns = lines_of(inputs[1], b);
  const std::vector<double> c =
      reads_c(operation, inputs.size()) ? stretched(inputs[2], result.shape).reals() : std::vector<double>();

  host_tensor output(result.type, result.shape);
  std::int64_t index = 0;
  for (std::size_t item = 0; item < a_batch.size(); ++item) {
    for (std::int64_t row = 0; row < a.lines; ++row) {
      for (std::int64_t column = 0; column < b.lines; ++column, ++index) {
        const double sum =
            dot(rows, a_batch[item] * a.lines + row, columns, b_batch[item] * b.lines + column, a.depth);
        store_sum(output, index, operation.alpha * sum + (c.empty() ? 0 : operation.beta * c[index]));
      }
    }
  }
  return output;
}

std::optional<value> expand(const gemm& operation, composer& graph, values inputs) {
  const value_type result = infer(operation, descriptions(inputs));
  if (is_wide_integer(inputs[0].type())) return gemm_by_sums(operation, inputs, result.shape);
  if (inputs[0].type() == data_types::f64 || inputs[1].type() == data_types::f64)
    return gemm_by_sums(operation, inputs, result.shape).to(result.type);
  const extents a_shape = inputs[0].shape();
  const extents b_shape = inputs[1].shape();
  if (operation == gemm{} && inputs.size() == 2 && a_shape.rank() > 1 && b_shape.rank() > 1) {
    if (a_shape.count() == 0) return graph.filled(result, 0);
    return std::nullopt;
  }
  // A product beyond f16's range may come back into it by alpha.
  const value wide_a = operation.alpha == 1 ? inputs[0] : inputs[0].as_wide_float();
  const value a = as_matrix(wide_a, operation.transpose_a, {1, a_shape[0]});
  const value b = as_matrix(inputs[1], operation.transpose_b, {b_shape[0], 1});
  value sum = scaled(graph.add(gemm{}, {a, b}).reshaped(result.shape), operation.alpha);
  if (reads_c(operation, inputs.size())) sum = sum + scaled(inputs[2], operation.beta);
  return sum.to(result.type);
}

// fully_connected

value_type infer(const fully_connected& /*operation*/, types inputs) {
  require_floats<unsupported>("fully_connected", inputs);
  const extents& data = inputs[0].shape;
  const extents& weights = inputs[1].shape;
  require(data.rank() > 1 && weights.rank() > 1,
          "the input and the weights have shapes {} and {}, but each needs at least 2 axes", data, weights);
  const extent given = flattened(data)[1];
  const extent expected = flattened(weights)[1];
  require(given == expected, "the weights {} expect {} values a batch item, but the input {} has {}", weights,
          expected, data, given);
  if (inputs.size() == 3) require_vector("bias", inputs[2].shape, weights[0]);
  return {inputs[0].type, {data[0], weights[0]}};
}

host_tensor evaluate(const fully_connected& /*operation*/, tensors inputs, const value_type& result) {
  const std::int64_t depth = flattened(inputs[0].shape())[1];
  const std::int64_t outputs = result.shape[1];
  const std::vector<double> data = inputs[0].reals();
  const std::vector<double> weights = inputs[1].reals();
  host_tensor output(result.type, result.shape);
  for (std::int64_t item = 0; item < result.shape[0]; ++item) {
    for (std::int64_t row = 0; row < outputs; ++row) {
      const double bias = inputs.size() == 3 ? inputs[2].real(row) : 0;
      output.set_real(item * outputs + row, dot(data, item, weights, row, depth) + bias);
    }
  }
  return output;
}

value expand(const fully_connected& /*operation*/, composer& graph, values inputs) {
  std::vector<value> operands(inputs.begin(), inputs.end());
  operands[0] = inputs[0].reshaped(flattened(inputs[0].shape()));
  operands[1] = inputs[1].reshaped(flattened(inputs[1].shape()));
  return graph.add(gemm{.transpose_b = true}, operands);
}

}  // namespace clinfer::ops::rules
