// Operators that combine or order the elements along axes: normalisations, reductions and losses.
#include <array>
#include <utility>

#include "import/compositions.hpp"
#include "import/loop_draft.hpp"
#include "import/onnx/node_context.hpp"
#include "import/onnx/operators.hpp"

namespace clinfer::onnx {
namespace {

// It normalises by the batch's own statistics, and moves the running ones towards them.
void training_batch_normalization(node_context& node, const batch_norm& operation) {
  using enum eltwise_mode;
  const value data = node.input(0);
  const value planes =
      reshaped(node, node.widen(data),
               {dimensions_of(node, data, 0, 2), product_of(node, dimensions_of(node, data, 2))});
  const reduce by_feature{reduce_mode::mean, {0, 2}, false};
  const value mean = node.add(by_feature, {planes});
  const value centred = node.apply(sub, planes, unsqueezed(node, mean, {1}));
  const value variance = node.add(by_feature, {node.apply(activation_func::square, centred)});
  node.output(operation, {data, mean, variance, node.input(1), node.input(2)});

  const double momentum = node.real("momentum", 0.9F);
  for (const auto& [index, current] : {std::pair{1U, mean}, std::pair{2U, variance}}) {
    const value running = node.input(index + 2);
    if (!node.has_output(index)) continue;
    const value moved = node.apply(sum, node.apply(prod, node.widen(running), momentum),
                                   node.apply(prod, current, 1 - momentum));
    node.output(node.convert(moved, running.type), index);
  }
}

void batch_normalization(node_context& node) {
  node.ignore({"momentum", "is_test"});
  if (!node.flag("spatial", true)) node.refuse("spatial = 0");
  const batch_norm operation{node.real("epsilon", 1e-5F)};
  // Before opset 14 it is the outputs that ask for the batch's own statistics, whatever is_test says.
  const bool gives_statistics =
      node.has_output(1) || node.has_output(2) || node.has_output(3) || node.has_output(4);
  if (node.flag("training_mode") || (node.opset() < 14 && gives_statistics)) {
    training_batch_normalization(node, operation);
    return;
  }
  const value scale = node.input(1);
  const value shift = node.input(2);
  node.output(operation, {node.input(0), node.input(3), node.input(4), scale, shift});
}

// Statistics are always gathered in f32.
void ignore_stash_type(node_context& node) {
  node.ignore({"stash_type"});
}

void layer_normalization(node_context& node) {
  using enum eltwise_mode;
  const layer_norm operation{node.integer("axis", -1), node.real("epsilon", 1e-5F)};
  node.output(operation, node.inputs_with_optional(2));
  const data_types statistics_type = node.type("stash_type", data_types::f32);
  if (!node.has_output(1) && !node.has_output(2)) return;

  const value data = node.widen(node.input(0));
  const value axes = sliced(node, positions(node, rank_of(node, data)), 0, operation.axis, to_the_end);
  const value mean = node.add(reduce{reduce_mode::mean}, {data, axes});
  const value squares = node.apply(activation_func::square, node.apply(sub, data, mean));
  const value variance = node.add(reduce{reduce_mode::mean}, {squares, axes});
  const value deviation = node.apply(activation_func::sqrt, node.apply(sum, variance, operation.epsilon));
  node.output(node.convert(mean, statistics_type), 1);
  if (node.has_output(2)) {
    node.output(node.convert(node.apply(activation_func::reciprocal, deviation), statistics_type), 2);
  }
}

void rms_normalization(node_context& node) {
  ignore_stash_type(node);
  const value factors = node.input(1);
  const value result =
      node.add(rms_norm{node.integer("axis", -1), node.real("epsilon", 1e-5F)}, {node.input(0), factors});
  node.output(node.convert(result, factors.type));
}

void normalize_groups(node_context& node, std::int64_t groups) {
  node.output(group_norm{groups, node.real("epsilon", 1e-5F)}, {node.input(0), node.input(1), node.input(2)});
}

void instance_normalization(node_context& node) {
  normalize_groups(node, 0);
}

void group_normalization(node_context& node) {
  ignore_stash_type(node);
  const auto groups = node.required<std::int64_t>("num_groups");
  require(groups > 0, "num_groups is {}; expected a positive number", groups);
  normalize_groups(node, groups);
}

void mean_variance_normalization(node_context& node) {
  const mvn operation{.axes = node.attribute<integers>("axes").value_or(integers{0, 2, 3}),
                      .epsilon = node.real("epsilon", 1e-9F),
                      .epsilon_inside_root = false};
  if (operation.axes.empty()) node.refuse("no axes");
  node.output(operation, {node.input(0)});
}

void norm_normalization(node_context& node) {
  node.output(normalize{{node.integer("axis", -1)}, node.integer("p", 2)}, {node.input(0)});
}

void local_response_normalization(node_context& node) {
  node.output(lrn{node.required<std::int64_t>("size"), node.real("bias", 1), node.real("alpha", 1e-4F),
                  node.real("beta", 0.75F)},
              {node.input(0)});
}

value softmax_along(node_context& node, value data, std::int64_t axis) {
  return node.add(softmax{axis}, {data});
}

// The logarithm of a probability near 1 would round to 0, so it is taken from the sum of the others.
value log_softmax_along(node_context& node, value data, std::int64_t axis) {
  const value logarithms = node.add(softmax{axis, true}, {node.widen(data)});
  const value is_near_one = node.apply(eltwise_mode::greater, logarithms, -0.01);
  const value others =
      node.where(is_near_one, node.scalar(logarithms.type, 0), node.apply(activation_func::exp, logarithms));
  const value lack =
      node.apply(activation_func::negative, node.add(reduce{reduce_mode::sum, {axis}}, {others}));
  return node.convert(node.where(is_near_one, log_near_one(node, lack), logarithms), data.type);
}

value hardmax_along(node_context& node, value data, std::int64_t axis) {
  const value largest = node.add(arg_reduce{.axes = {axis}, .keep_dimensions = false}, {data});
  return node.add(one_hot{.axis = axis, .data_type = data.type}, {largest, size_along(node, data, axis)});
}

template <value (*Function)(node_context&, value, std::int64_t)>
void along_axis(node_context& node) {
  const value data = node.input(0);
  const std::int64_t axis = node.integer("axis", node.opset() < 13 ? 1 : -1);
  if (node.opset() >= 13 || axis == -1) {
    node.output(Function(node, data, axis));
    return;
  }
  // Before opset 13 it runs over the axis and all later ones together. That is nearly always the last one
  // alone, and flattening would then hide attention from the compiler.
  const value flattened =
      reshaped(node, Function(node, flattened_at(node, data, axis), -1), {dimensions_of(node, data)});
  const value is_last = node.apply(eltwise_mode::equal, rank_of(node, data), static_cast<double>(axis) + 1);
  node.output(branch{}, {Function(node, data, -1), flattened, is_last});
}

void reduce_by(node_context& node, reduce_mode mode) {
  const value data = node.input(0);
  reduce operation{mode, node.list("axes"), node.flag("keepdims", true)};
  const bool empty_means_none = node.flag("noop_with_empty_axes");
  if (const auto axes = operation.axes.empty() ? node.optional_input(1) : std::nullopt) {
    const auto known_axes = node.known_list(*axes);
    if (!known_axes) {
      node.output(empty_means_none ? reduced_over_any(node, operation, data, *axes)
                                   : node.add(operation, {data, *axes}));
      return;
    }
    require(axes->type == data_types::i64, "the axes are {}; expected i64", axes->type);
    operation.axes = *known_axes;
  }
  // Over no axes, a norm still takes each element's magnitude.
  node.output(operation.axes.empty() && empty_means_none
                  ? reduced_over_any(node, operation, data, node.constant(integers{}))
                  : node.add(operation, {data}));
}

template <reduce_mode Mode>
void reduction(node_context& node) {
  reduce_by(node, Mode);
}

template <reduce_mode Mode>
void place_of_extreme(node_context& node) {
  node.output(arg_reduce{.mode = Mode,
                         .axes = {node.integer("axis", 0)},
                         .keep_dimensions = node.flag("keepdims", true),
                         .last = node.flag("select_last_index")},
              {node.input(0)});
}

void best_elements(node_context& node) {
  node.ignore({"sorted"});  // They always are.
  const value data = node.input(0);
  const top_k operation{.axis = node.integer("axis", -1), .largest = node.flag("largest", true)};
  const value count = node.opset() < 10 ? joined(node, {node.required<std::int64_t>("k")}) : node.input(1);
  const value indices = node.add(operation, {data, count});
  node.output(gather_elements{operation.axis}, {data, indices});
  node.output(indices, 1);
}

template <cumulative_mode Mode>
void running_total(node_context& node) {
  node.output(
      cumulative_sum{.exclusive = node.flag("exclusive"), .reverse = node.flag("reverse"), .mode = Mode},
      {node.input(0), node.input(1)});
}

void running_log_sum_exp(node_context& node) {
  node.output(cumulative_sum{.axis = node.integer("axis", 0), .mode = cumulative_mode::log_sum_exp},
              {node.input(0)});
}

// Gaussian elimination of all matrices at once, with the largest pivot of each column.
void determinant(node_context& node) {
  using enum eltwise_mode;
  const value data = node.input(0);
  const value batches = dimensions_of(node, data, 0, -2);
  const value count = product_of(node, batches);
  const value size = size_along(node, data, -2);
  const value given = reshaped(node, node.widen(data), {count, size, size});
  const value rows = reshaped(node, positions(node, size), {1, size, 1});
  const value zero = node.scalar(given.type, 0);
  const value ones = filled(node, given.type, 1, joined(node, {count, 1, 1}));

  loop_draft columns(node);
  const value matrices = columns.variable(given);
  const value product = columns.variable(ones);
  const value step = unsqueezed(node, columns.index(), {0});
  const auto column_of = [&](value from) { return node.add(gather{2}, {from, step}); };
  const value magnitudes = node.where(node.apply(less, rows, step), node.scalar(given.type, -1),
                                      node.apply(activation_func::abs, column_of(matrices)));
  const value best = node.add(arg_reduce{.axes = {1}}, {magnitudes});
  const value pivot_row = node.add(take{{1}}, {matrices, best});
  const value pivot = column_of(pivot_row);
  // Half a swap is enough, because the upper row is not read again.
  const value swapped =
      node.where(node.apply(equal, rows, best), node.add(gather{1}, {matrices, step}), matrices);
  const value factors =
      node.where(node.apply(equal, pivot, zero), zero, node.apply(div, column_of(swapped), pivot));
  columns.hand_on(matrices, node.apply(sub, swapped, node.apply(prod, factors, pivot_row)));
  const value signed_pivot =
      node.where(node.apply(equal, best, step), pivot, node.apply(activation_func::negative, pivot));
  columns.hand_on(product, node.apply(prod, product, signed_pivot));
  columns.close(size);
  node.output(node.convert(reshaped(node, columns.result(product), {batches}), data.type));
}

// The loss for the node's targets and weights, given the logarithms of the classes' probabilities.
void output_loss(node_context& node, value logarithms) {
  using enum eltwise_mode;
  const data_types wide = logarithms.type == data_types::f64 ? data_types::f64 : data_types::f32;
  const value given = node.convert(node.input(1), data_types::i64);
  const auto ignored = node.attribute<std::int64_t>("ignore_index");
  const auto or_zero = [&](value kept) {
    if (!ignored) return kept;
    const value marker = node.constant(host_tensor::from_integers(data_types::i64, {}, integers{*ignored}));
    return node.where(node.apply(equal, given, marker), node.scalar(kept.type, 0), kept);
  };
  const value targets = or_zero(given);
  const value picked = node.add(gather_elements{1}, {logarithms, unsqueezed(node, targets, {1})});
  const value surprises =
      node.apply(activation_func::negative, node.convert(node.add(squeeze{{1}}, {picked}), wide));
  const auto table = node.optional_input(2);
  const value weights = or_zero(table ? node.add(gather{}, {node.convert(*table, wide), targets})
                                      : filled(node, wide, 1, dimensions_of(node, targets)));
  value loss = or_zero(node.apply(prod, surprises, weights));

  const auto mode = node.choice<std::optional<reduce_mode>>(
      "reduction", {{"mean", reduce_mode::mean}, {"sum", reduce_mode::sum}, {"none", std::nullopt}});
  const reduce total{.keep_dimensions = false};
  if (mode) loss = node.add(total, {loss});
  if (mode == reduce_mode::mean) loss = node.apply(div, loss, node.add(total, {weights}));
  node.output(node.convert(loss, logarithms.type));
}

void likelihood_loss(node_context& node) {
  output_loss(node, node.input(0));
}

void cross_entropy_loss(node_context& node) {
  const value logarithms = log_softmax_along(node, node.input(0), 1);
  output_loss(node, logarithms);
  if (node.has_output(1)) node.output(logarithms, 1);
}

constexpr auto statistics_rows = std::to_array<operator_row>({
    {"ArgMax", place_of_extreme<reduce_mode::max>},
    {"ArgMin", place_of_extreme<reduce_mode::min>},
    {"BatchNormalization", batch_normalization, 1, "No `spatial = 0`, and no `saved_mean` or `saved_var`."},
    {"CumProd", running_total<cumulative_mode::product>, 26},
    {"CumSum", running_total<cumulative_mode::sum>, 11},
    {"Det", determinant, 11},
    {"GroupNormalization", group_normalization, 18},
    {"Hardmax", along_axis<hardmax_along>},
    {"InstanceNormalization", instance_normalization},
    {"LRN", local_response_normalization},
    {"LayerNormalization", layer_normalization, 1, "Before opset 17 it is ONNX Runtime's own."},
    {"LogCumSumExp", running_log_sum_exp, 29},
    {"LogSoftmax", along_axis<log_softmax_along>},
    {"LpNormalization", norm_normalization},
    {"MeanVarianceNormalization", mean_variance_normalization, 9},
    {"NegativeLogLikelihoodLoss", likelihood_loss, 12},
    {"RMSNormalization", rms_normalization, 23},
    {"ReduceL1", reduction<reduce_mode::l1>},
    {"ReduceL2", reduction<reduce_mode::l2>},
    {"ReduceLogSum", reduction<reduce_mode::log_sum>},
    {"ReduceLogSumExp", reduction<reduce_mode::log_sum_exp>},
    {"ReduceMax", reduction<reduce_mode::max>},
    {"ReduceMean", reduction<reduce_mode::mean>},
    {"ReduceMin", reduction<reduce_mode::min>},
    {"ReduceProd", reduction<reduce_mode::product>},
    {"ReduceSum", reduction<reduce_mode::sum>},
    {"ReduceSumSquare", reduction<reduce_mode::sum_square>},
    {"SimplifiedLayerNormalization", rms_normalization, 1,
     "It is ONNX Runtime's own, and gives no deviation."},
    {"Softmax", along_axis<softmax_along>},
    {"SoftmaxCrossEntropyLoss", cross_entropy_loss, 12},
    {"TopK", best_elements},
});

}  // namespace

std::span<const operator_row> statistics_operators() {
  return statistics_rows;
}

}  // namespace clinfer::onnx
