// Matrix products.
#include <numeric>
#include <utility>

#include "ops/operands.hpp"
#include "ops/rules.hpp"

namespace clinfer::ops::rules {
namespace {

// An operand of gemm, seen as lines along the axis that is summed over: the rows of A, the columns of B.
struct factor {
  tensor batches;
  std::int64_t lines = 1;
  std::int64_t depth = 0;
  bool depth_is_last = true;
};

factor factor_of(std::string_view name, const tensor& shape, bool depth_is_last) {
  const std::size_t rank = shape.rank();
  require(rank > 0, "{} is a scalar, but should be a vector or a matrix", name);
  if (rank == 1) return {.batches = {}, .depth = shape[0]};
  return {.batches = axes_between(shape, 0, rank - 2),
          .lines = shape[depth_is_last ? rank - 2 : rank - 1],
          .depth = shape[depth_is_last ? rank - 1 : rank - 2],
          .depth_is_last = depth_is_last};
}

permute transposition(std::size_t rank) {
  std::vector<std::int64_t> order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[rank - 2], order[rank - 1]);
  return {order};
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

bool reads_c(const gemm& operation, std::size_t input_count) {
  return input_count == 3 && operation.beta != 0;
}

// `vector_form` is the shape of the matrix that a vector stands for.
value as_matrix(composer& graph, value operand, bool transposed, const tensor& vector_form) {
  const std::size_t rank = graph.shape(operand).rank();
  if (rank == 1) return graph.reshaped(operand, vector_form);
  return transposed ? graph.add(transposition(rank), {operand}) : operand;
}

tensor flattened(const tensor& shape) {
  return {shape[0], axes_between(shape, 1).count()};
}

}  // namespace

// gemm

value_type infer(const gemm& operation, types inputs) {
  require_floats<unsupported>("gemm", inputs);
  const factor a = factor_of("A", inputs[0].shape, !operation.transpose_a);
  const factor b = factor_of("B", inputs[1].shape, operation.transpose_b);
  require(a.depth == b.depth, "A ({}{}) has {} columns, but B ({}{}) has {} rows", inputs[0].shape,
          operation.transpose_a ? ", transposed" : "", a.depth, inputs[1].shape,
          operation.transpose_b ? ", transposed" : "", b.depth);
  std::vector<std::int64_t> dimensions = broadcast_shape(a.batches, b.batches).sizes();
  if (inputs[0].shape.rank() > 1) dimensions.push_back(a.lines);
  if (inputs[1].shape.rank() > 1) dimensions.push_back(b.lines);
  const tensor shape = make_shape(dimensions);
  if (inputs.size() == 3) {
    require(broadcasts_to(inputs[2].shape, shape), "C has shape {}, but should broadcast to the product's {}",
            inputs[2].shape, shape);
  }
  return {inputs[0].type, shape};
}

host_tensor evaluate(const gemm& operation, tensors inputs, const value_type& result) {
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
        output.set_real(index, operation.alpha * sum + (c.empty() ? 0 : operation.beta * c[index]));
      }
    }
  }
  return output;
}

std::optional<value> expand(const gemm& operation, composer& graph, values inputs) {
  const value_type result = infer(operation, graph.descriptions(inputs));
  const tensor a_shape = graph.shape(inputs[0]);
  const tensor b_shape = graph.shape(inputs[1]);
  if (operation == gemm{} && inputs.size() == 2 && a_shape.rank() > 1 && b_shape.rank() > 1) {
    if (a_shape.count() == 0) return graph.filled(result, 0);
    return std::nullopt;
  }
  // A product beyond f16's range may come back into it by alpha.
  const value wide_a = operation.alpha == 1 ? inputs[0] : graph.converted(inputs[0], data_types::f32);
  const value a = as_matrix(graph, wide_a, operation.transpose_a, {1, a_shape[0]});
  const value b = as_matrix(graph, inputs[1], operation.transpose_b, {b_shape[0], 1});
  value sum = graph.scaled(graph.reshaped(graph.add(gemm{}, {a, b}), result.shape), operation.alpha);
  if (reads_c(operation, inputs.size()))
    sum = graph.apply(eltwise_mode::sum, sum, graph.scaled(inputs[2], operation.beta));
  return graph.converted(sum, result.type);
}

// fully_connected

value_type infer(const fully_connected& /*operation*/, types inputs) {
  require_floats<unsupported>("fully_connected", inputs);
  const tensor& data = inputs[0].shape;
  const tensor& weights = inputs[1].shape;
  require(data.rank() > 1 && weights.rank() > 1,
          "the input and the weights have shapes {} and {}, but each needs at least 2 axes", data, weights);
  const std::int64_t given = flattened(data)[1];
  const std::int64_t expected = flattened(weights)[1];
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
  operands[0] = graph.reshaped(inputs[0], flattened(graph.shape(inputs[0])));
  operands[1] = graph.reshaped(inputs[1], flattened(graph.shape(inputs[1])));
  return graph.add(gemm{.transpose_b = true}, operands);
}

}  // namespace clinfer::ops::rules
