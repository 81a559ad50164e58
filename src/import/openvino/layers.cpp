// Operations with weights, windows or statistics.
#include <algorithm>
#include <cmath>

#include "core/checked.hpp"
#include "import/compositions.hpp"
#include "import/openvino/bytes.hpp"
#include "import/openvino/layer_context.hpp"
#include "import/openvino/operations.hpp"

namespace clinfer::openvino {
namespace {

// Reads the attributes that convolution and pooling share.
template <class Windowed>
Windowed with_window(layer_context& node, Windowed operation) {
  using enum auto_pad_mode;
  operation.stride = node.list("strides");
  operation.dilation = node.list("dilations");
  const auto mode = node.choice<std::optional<auto_pad_mode>>("auto_pad", {{"explicit", std::nullopt},
                                                                           {"notset", std::nullopt},
                                                                           {"valid", none},
                                                                           {"same_upper", same_upper},
                                                                           {"same_lower", same_lower}});
  if (mode) {
    node.ignore({"pads_begin", "pads_end"});  // They hold for the shape that the model was converted with.
    operation.auto_pad = *mode;
  } else {
    operation.pad = node.list("pads_begin");
    operation.pad_end = node.list("pads_end");
    operation.pad_end.resize(std::max(operation.pad.size(), operation.pad_end.size()));
  }
  return operation;
}

struct filters {
  value weights;
  std::int64_t groups = 1;
};

// Grouped weights have an axis of groups in front, which primitives have merged with the next.
filters filters_of(layer_context& node, bool is_grouped) {
  const value weights = node.input(1);
  if (!is_grouped) return {weights};
  const integers& shape = node.declared_shape(1);
  require<unsupported>(!shape.empty() && shape.front() >= 0, "an unknown number of groups");
  return {reshaped(node, weights, {-1, dimensions_of(node, weights, 2)}), shape.front()};
}

template <bool IsGrouped>
void convolve(layer_context& node) {
  node.allow_zeros("output_padding");
  const auto [weights, groups] = filters_of(node, IsGrouped);
  output_saturated(node,
                   node.add(with_window(node, convolution{.groups = groups}), {node.input(0), weights}));
}

template <bool IsGrouped>
void convolve_transposed(layer_context& node) {
  const auto [weights, groups] = filters_of(node, IsGrouped);
  auto operation =
      with_window(node, deconvolution{.groups = groups, .output_padding = node.list("output_padding")});
  const bool is_same = operation.auto_pad != auto_pad_mode::none;
  if (node.input_count() > 2) {
    operation.output_size = node.constant_list(2, "the output's shape");
    if (!is_same) node.refuse("an output shape, unless auto_pad is same_upper or same_lower");
    // OpenVINO cuts an odd cell from the other end than the primitive does.
    const bool is_upper = operation.auto_pad == auto_pad_mode::same_upper;
    operation.auto_pad = is_upper ? auto_pad_mode::same_lower : auto_pad_mode::same_upper;
  } else if (is_same) {
    operation.auto_pad = auto_pad_mode::none;  // Without a shape to reach, nothing is cut.
  }
  node.output(operation, {node.input(0), weights});
}

std::int64_t entry(const integers& list, std::size_t axis, std::int64_t fallback) {
  return axis < list.size() ? list[axis] : fallback;
}

// Whether rounding up can give a window that starts after the data. Only `ceil` keeps such a one.
bool may_start_in_padding(const pooling& operation) {
  for (std::size_t axis = 0; axis < operation.size.size(); ++axis) {
    const std::int64_t reach =
        checked_product(checked_difference(operation.size[axis], 1), entry(operation.dilation, axis, 1));
    const std::int64_t slack =
        checked_sum(entry(operation.pad_end, axis, 0), entry(operation.stride, axis, 1));
    if (slack > checked_sum(reach, 1)) return true;
  }
  return false;
}

pooling pooling_of(layer_context& node, pooling_mode mode) {
  enum class rounding : std::uint8_t { floor, ceil, ceil_torch };
  auto operation = with_window(node, pooling{.mode = mode, .size = node.list("kernel")});
  require(!operation.size.empty(), "the attribute kernel is missing");
  const auto kind = node.choice<rounding>(
      "rounding_type",
      {{"floor", rounding::floor}, {"ceil", rounding::ceil}, {"ceil_torch", rounding::ceil_torch}});
  operation.ceil_mode = kind != rounding::floor && operation.auto_pad == auto_pad_mode::none;
  if (!operation.ceil_mode) return operation;

  // What rounding up adds counts as padding too, but only where the layer has pads of its own.
  const auto has_any = [](const integers& pads) { return std::ranges::count(pads, 0) != std::ssize(pads); };
  const bool counts_padding =
      mode == pooling_mode::average && (has_any(operation.pad) || has_any(operation.pad_end));
  if ((kind == rounding::ceil || counts_padding) && may_start_in_padding(operation)) {
    node.refuse("a rounding_type that may give a window of nothing but padding");
  }
  if (counts_padding) {
    operation.ceil_mode = false;
    operation.pad_end.resize(std::max(operation.pad_end.size(), operation.size.size()));
    for (std::size_t axis = 0; axis < operation.size.size(); ++axis) {
      const std::int64_t added = checked_difference(entry(operation.stride, axis, 1), 1);
      operation.pad_end[axis] = checked_sum(operation.pad_end[axis], added);
    }
    operation.pad.resize(operation.pad_end.size());
  }
  return operation;
}

void max_pool(layer_context& node) {
  // Old converters write the same attributes for both kinds of pooling.
  node.ignore({"exclude-pad", "exclude_pad"});
  node.allow("pool-method", {"max"});
  const pooling operation = pooling_of(node, pooling_mode::max);
  const data_types index_type = node.type("index_element_type", data_types::i64);
  node.output(operation, {node.input(0)});
  if (node.integer("axis", 0) == 0 && node.output_count() > 1) {
    node.output(node.convert(node.add(pooling_indices{operation}, {node.input(0)}), index_type), 1);
  }
}

// The mean of bytes is rounded to the nearest.
void output_mean(layer_context& node, value mean) {
  const value data = node.input(0);
  node.output(is_byte(data) ? node.add(quantize{data.type}, {mean}) : node.convert(mean, data.type));
}

void average_pool(layer_context& node) {
  node.allow("pool-method", {"avg"});
  const bool excludes = node.flag("exclude-pad", node.flag("exclude_pad"));
  const pooling operation =
      pooling_of(node, excludes ? pooling_mode::average_no_padding : pooling_mode::average);
  output_mean(node, node.add(operation, {node.input(0)}));
}

// Each bin looks up as many elements as the longest has, and leaves out those that are not its own.
value averaged_in_bins(layer_context& node, value data, std::int64_t axis, std::int64_t bins) {
  using enum eltwise_mode;
  require(bins > 0, "the output's shape has a size of {}; expected positive ones", bins);
  const value size = size_along(node, data, axis);
  const value count = joined(node, {bins});
  const value scaled = node.apply(prod, positions(node, count), size);
  const value starts = node.apply(div, scaled, count);
  const value ends =
      node.apply(sum, node.apply(div, node.apply(sub, node.apply(sum, scaled, size), 1), count), 1);
  const value lengths = node.apply(sub, ends, starts);
  const value steps = unsqueezed(node, positions(node, node.add(reduce{reduce_mode::max}, {lengths})), {1});
  const value is_own = node.apply(less, steps, lengths);
  const value elements =
      node.add(gather{axis}, {data, node.where(is_own, node.apply(sum, starts, steps), starts)});
  const value terms =
      node.where(aligned_at(node, is_own, elements, axis), elements, node.scalar(data.type, 0));
  return node.apply(div, node.add(reduce{reduce_mode::sum, {axis}, false}, {terms}),
                    aligned_at(node, node.convert(lengths, data.type), data, axis));
}

void adaptive_average_pool(layer_context& node) {
  const integers sizes = node.constant_list(1, "the output's shape");
  if (std::ranges::count(sizes, 1) == std::ssize(sizes)) {
    output_mean(node, node.add(pooling{.mode = pooling_mode::average}, {node.input(0)}));
    return;
  }
  // The permutation checks the rank.
  value means = node.add(permute{axes_between(0, std::ssize(sizes) + 2)}, {node.widen(node.input(0))});
  for (std::int64_t axis = 2; const std::int64_t bins : sizes)
    means = averaged_in_bins(node, means, axis++, bins);
  output_mean(node, means);
}

void matrix_product(layer_context& node) {
  output_saturated(node, node.add(gemm{node.flag("transpose_a"), node.flag("transpose_b")},
                                  {node.input(0), node.input(1)}));
}

void contract(layer_context& node) {
  node.output(einsum{std::string(node.required("equation"))}, node.inputs());
}

void attend(layer_context& node) {
  attention operation{.causal = node.flag("causal")};
  std::vector<value> inputs{node.input(0), node.input(1), node.input(2)};
  // A zero holds the place of the mask before a scale.
  if (const auto mask = node.optional_input(3);
      mask && !operation.causal && (!is_real(*mask) || node.known_scalar(*mask) != 0.0)) {
    inputs.push_back(*mask);
  }
  if (const auto factor = node.optional_input(4)) {
    const std::optional<double> number = node.known_scalar(*factor);
    operation.scale = static_cast<float>(number.value_or(1));
    if (!number) inputs[0] = node.apply(eltwise_mode::prod, inputs[0], *factor);
  }
  node.output(operation, inputs);
}

template <bool Logarithm>
void soft_maximum(layer_context& node) {
  node.output(softmax{node.integer("axis", 1), Logarithm}, {node.input(0)});
}

void batch_normalization(layer_context& node) {
  node.output(batch_norm{node.real("epsilon")},
              {node.input(0), node.input(3), node.input(4), node.input(1), node.input(2)});
}

void group_normalization(layer_context& node) {
  const std::int64_t groups = node.integer("num_groups");
  require(groups > 0, "num_groups is {}; expected a positive number", groups);
  node.output(group_norm{groups, node.real("epsilon")}, {node.input(0), node.input(1), node.input(2)});
}

// For axes that only a plan knows. Converters count them from the data's rank.
value normalized_over(layer_context& node, const mvn& operation, value data, value axes) {
  using enum eltwise_mode;
  const auto mean = [&](value x) { return reduced_over_any(node, {reduce_mode::mean}, x, axes); };
  const auto root = [&](value x) { return node.apply(activation_func::sqrt, x); };
  const value centred = node.apply(sub, data, mean(data));
  if (!operation.normalize_variance) return centred;
  const value variance = mean(node.apply(activation_func::square, centred));
  return node.apply(div, centred,
                    operation.epsilon_inside_root ? root(node.apply(sum, variance, operation.epsilon))
                                                  : node.apply(sum, root(variance), operation.epsilon));
}

void mean_variance_normalization(layer_context& node) {
  mvn operation{.normalize_variance = node.flag("normalize_variance", true), .epsilon = node.real("eps")};
  if (node.opset() >= 6) {
    operation.epsilon_inside_root =
        node.choice<bool>("eps_mode", {{"inside_sqrt", true}, {"outside_sqrt", false}});
    if (!node.known(node.input(1))) {
      const value wide = node.widen(node.input(0));
      node.output(
          node.convert(normalized_over(node, operation, wide, node.list_input(1)), node.input(0).type));
      return;
    }
    operation.axes = node.constant_list(1, "the axes");
  } else {
    const std::int64_t first = node.flag("across_channels") ? 1 : 2;
    operation.axes = node.list("reduction_axes");
    if (operation.axes.empty()) operation.axes = axes_between(first, std::ssize(node.declared_shape(0)));
  }
  if (operation.axes.empty()) node.refuse("no axes");
  node.output(operation, {node.input(0)});
}

void norm_normalization(layer_context& node) {
  const value data = node.input(0);
  const integers axes = node.constant_list(1, "the axes");
  if (axes.empty()) node.refuse("no axes");
  const auto mode =
      node.choice<eltwise_mode>("eps_mode", {{"add", eltwise_mode::sum}, {"max", eltwise_mode::max}});
  const value wide = node.widen(data);
  const value squares = node.add(reduce{reduce_mode::sum_square, axes}, {wide});
  const value norm = node.apply(activation_func::sqrt, node.apply(mode, squares, node.real("eps")));
  node.output(node.convert(node.apply(eltwise_mode::div, wide, norm), data.type));
}

void local_response_normalization(layer_context& node) {
  const integers axes = node.constant_list(1, "the axes");
  const bool is_spatial = axes == axes_between(2, std::ssize(node.declared_shape(0))) && !axes.empty();
  if (!is_spatial && axes != integers{1}) node.refuse("axes that are neither the channels nor all of space");
  const lrn operation{node.integer("size"), node.real("bias"), node.real("alpha"), node.real("beta"),
                      is_spatial ? lrn_region::within_channel : lrn_region::across_channels};
  if (operation.size % 2 == 0) node.refuse("an even size");
  node.output(operation, {node.input(0)});
}

template <reduce_mode Mode>
void reduction(layer_context& node) {
  const reduce operation{.mode = Mode, .keep_dimensions = node.flag("keep_dims")};
  const bool may_overflow = is_byte(node.input(0)) && (Mode == reduce_mode::sum || Mode == reduce_mode::l1 ||
                                                       Mode == reduce_mode::product);
  // No integer holds a long product.
  const data_types wide = Mode == reduce_mode::product ? data_types::f32 : data_types::i32;
  const value data = may_overflow ? node.convert(node.input(0), wide) : node.input(0);
  const value axes = node.list_input(1);
  const auto listed = node.known(axes);
  const bool has_axes = listed && listed->count() > 0;
  const value result =
      has_axes ? node.add(operation, {data, axes}) : reduced_over_any(node, operation, data, axes);
  if (may_overflow) {
    output_saturated(node, result);
  } else {
    node.output(result);
  }
}

void best_elements(layer_context& node) {
  node.ignore({"stable"});  // It always is.
  const value data = node.input(0);
  const top_k operation{.axis = node.integer("axis"),
                        .largest = node.choice<bool>("mode", {{"max", true}, {"min", false}})};
  const value count =
      node.apply(eltwise_mode::min, node.list_input(1), size_along(node, data, operation.axis));
  value indices = node.add(operation, {data, count});
  if (node.choice<bool>("sort", {{"value", false}, {"none", false}, {"index", true}})) {
    const value order = node.add(top_k{.axis = operation.axis, .largest = false}, {indices, count});
    indices = node.add(gather_elements{operation.axis}, {indices, order});
  }
  node.output(gather_elements{operation.axis}, {data, indices});
  node.output(node.convert(indices, node.type("index_element_type", data_types::i32)), 1);
}

void running_sum(layer_context& node) {
  node.output(cumulative_sum{.exclusive = node.flag("exclusive"), .reverse = node.flag("reverse")},
              {node.input(0), node.input_count() > 1 ? node.list_input(1) : joined(node, {0})});
}

constexpr auto layer_rows = std::to_array<operation_row>({
    {"AdaptiveAvgPool", adaptive_average_pool, {8}},
    {"AvgPool", average_pool, {1, 14, 16}},
    {"BatchNormInference", batch_normalization, {5}},
    {"Convolution", convolve<false>},
    {"ConvolutionBackpropData", convolve_transposed<false>},
    {"CumSum", running_sum, {3}},
    {"Einsum", contract, {7}},
    {"GroupConvolution", convolve<true>},
    {"GroupConvolutionBackpropData", convolve_transposed<true>},
    {"GroupNormalization", group_normalization, {12}},
    {"LRN", local_response_normalization},
    {"LogSoftmax", soft_maximum<true>, {5}},
    {"MVN", mean_variance_normalization, {1, 2, 6}},
    {"MatMul", matrix_product},
    {"MaxPool", max_pool, {1, 8, 14}},
    {"NormalizeL2", norm_normalization},
    {"ReduceL1", reduction<reduce_mode::l1>, {4}},
    {"ReduceL2", reduction<reduce_mode::l2>, {4}},
    {"ReduceLogicalAnd", reduction<reduce_mode::all>},
    {"ReduceLogicalOr", reduction<reduce_mode::any>},
    {"ReduceMax", reduction<reduce_mode::max>},
    {"ReduceMean", reduction<reduce_mode::mean>},
    {"ReduceMin", reduction<reduce_mode::min>},
    {"ReduceProd", reduction<reduce_mode::product>},
    {"ReduceSum", reduction<reduce_mode::sum>},
    {"ScaledDotProductAttention", attend, {13}},
    {"SoftMax", soft_maximum<false>, {1, 8}},
    {"TopK", best_elements, {1, 3, 11}},
});

}  // namespace

std::span<const operation_row> layer_operations() {
  return layer_rows;
}

}  // namespace clinfer::openvino
