// Operators with weights or windows: products, convolutions, poolings and recurrent layers.
#include "import/onnx/layers.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "import/compositions.hpp"
#include "import/onnx/node_context.hpp"
#include "import/onnx/operators.hpp"

namespace clinfer::onnx {
namespace {

template <class Padded>
Padded with_pads(node_context& node, Padded operation) {
  const integers pads = node.list("pads");
  require(pads.size() % 2 == 0, "pads has {} entries; expected two an axis", pads.size());
  const auto middle = pads.begin() + std::ssize(pads) / 2;
  operation.pad.assign(pads.begin(), middle);
  operation.pad_end.assign(middle, pads.end());
  return operation;
}

// Reads the attributes that convolution and pooling share.
template <class Windowed>
Windowed with_window(node_context& node, Windowed operation) {
  operation.stride = node.list("strides");
  operation.dilation = node.list("dilations");

  const auto mode = node.attribute<std::string_view>("auto_pad").value_or("");
  if (mode.empty() || mode == "NOTSET") return with_pads(node, operation);

  const integers pads = node.list("pads");
  require(std::ranges::count(pads, 0) == std::ssize(pads), "it has both pads and auto_pad = {}", mode);
  if (mode == "SAME_UPPER") {
    operation.auto_pad = auto_pad_mode::same_upper;
  } else if (mode == "SAME_LOWER") {
    operation.auto_pad = auto_pad_mode::same_lower;
  } else {
    require(mode == "VALID", "auto_pad is \"{}\"; expected NOTSET, SAME_UPPER, SAME_LOWER or VALID", mode);
  }
  return operation;
}

// The weights' shape decides; kernel_shape only repeats it.
void check_window(node_context& node, value filters) {
  const integers window = node.list("kernel_shape");
  if (const auto weights = node.known(filters); weights && !window.empty()) {
    const tensor& shape = weights->shape();
    require(shape.rank() == window.size() + 2 && std::equal(window.begin(), window.end(), shape.begin() + 2),
            "kernel_shape does not match the weights, which are {}", shape);
  }
}

void convolve(node_context& node) {
  node.output(convolution_of(node, node.input(1)), node.inputs_with_optional(2));
}

void convolve_transposed(node_context& node) {
  check_window(node, node.input(1));
  const deconvolution operation{.groups = node.integer("group", 1),
                                .output_padding = node.list("output_padding"),
                                .output_size = node.list("output_shape")};
  node.output(with_window(node, operation), node.inputs_with_optional(2));
}

void general_product(node_context& node) {
  if (node.opset() < 7) node.ignore({"broadcast"});  // It only permits what later opsets always do.
  node.output(gemm_of(node), node.inputs_with_optional(2));
}

void matrix_product(node_context& node) {
  node.output(gemm{}, {node.input(0), node.input(1)});
}

void contract(node_context& node) {
  node.output(einsum{std::string(node.required<std::string_view>("equation"))}, node.inputs());
}

// Every row meets every group's weights, and the indices pick from the products.
void grouped_product(node_context& node) {
  const value weights = node.input(1);
  std::vector<value> operands{node.input(0), weights};
  if (const auto bias = node.optional_input(3)) operands.push_back(unsqueezed(node, *bias, {1}));
  const value products = node.add(gemm{.transpose_b = node.flag("transB")}, operands);
  node.output(take{{1}}, {node.add(permute{{1, 0, 2}}, {products}), unsqueezed(node, node.input(2), {2})});
}

pooling pooling_of(node_context& node, pooling_mode mode) {
  const pooling operation{
      .mode = mode, .size = node.list("kernel_shape"), .ceil_mode = node.flag("ceil_mode")};
  require(!operation.size.empty(), "the attribute kernel_shape is missing");
  return with_window(node, operation);
}

void max_pool(node_context& node) {
  const pooling operation = pooling_of(node, pooling_mode::max);
  const bool column_major = node.flag("storage_order");
  node.output(operation, {node.input(0)});
  if (node.has_output(1)) node.output(node.add(pooling_indices{operation, column_major}, {node.input(0)}), 1);
}

void average_pool(node_context& node) {
  node.output(average_pooling_of(node), {node.input(0)});
}

void norm_pool(node_context& node) {
  pooling operation = pooling_of(node, pooling_mode::lp);
  operation.p = static_cast<float>(node.integer("p", 2));
  node.output(operation, {node.input(0)});
}

template <pooling_mode Mode>
void global_pool(node_context& node) {
  node.output(pooling{.mode = Mode}, {node.input(0)});
}

void global_norm_pool(node_context& node) {
  node.output(pooling{.mode = pooling_mode::lp, .p = static_cast<float>(node.integer("p", 2))},
              {node.input(0)});
}

// The primitive takes at most three spatial axes, but its indices do not depend on how those are divided.
value unpooled_shape(node_context& node, const max_unpooling& operation, value data) {
  using enum eltwise_mode;
  const auto list_or = [&](const integers& list, std::int64_t each) {
    return node.constant(list.empty() ? integers(operation.size.size(), each) : list);
  };
  const value last =
      node.apply(prod, node.apply(sub, dimensions_of(node, data, 2), 1), list_or(operation.stride, 1));
  const value padded = node.apply(sum, last, node.constant(operation.size));
  return joined(node,
                {dimensions_of(node, data, 0, 2),
                 node.add(eltwise{sub}, {padded, list_or(operation.pad, 0), list_or(operation.pad_end, 0)})});
}

void max_unpool(node_context& node) {
  max_unpooling operation = with_pads(
      node, max_unpooling{.size = node.required<integers>("kernel_shape"), .stride = node.list("strides")});
  std::vector<value> inputs = node.inputs_with_optional(2);
  std::optional<value> shape;
  if (operation.size.size() > 3) {
    shape = inputs.size() > 2 ? inputs[2] : unpooled_shape(node, operation, inputs[0]);
    const auto in_one_axis = [&](value sizes) {
      return joined(node,
                    {sliced(node, sizes, 0, 0, 2), product_of(node, sliced(node, sizes, 0, 2, to_the_end))});
    };
    const value flat = in_one_axis(dimensions_of(node, inputs[0]));
    inputs = {reshaped(node, inputs[0], {flat}), reshaped(node, inputs[1], {flat}), in_one_axis(*shape)};
    operation = {.size = {1}};
  }
  // The primitive would drop a value whose index is -1.
  const value places = product_of(node, dimensions_of(node, node.add(operation, inputs)));
  inputs[1] = checked_below(node, inputs[1], places);
  const value result = node.add(operation, inputs);
  node.output(shape ? reshaped(node, result, {*shape}) : result);
}

// Col2Im along one axis. Each is a size.
struct block_axis {
  value image;
  value pad;
  value stride;
  value dilation;
  value reach;
  value blocks;
};

// For each place of the image, the blocks that may cover it. All are matrices (candidates, places).
struct block_sources {
  value entry;
  value block;
  value covers;
};

block_sources sources_along(node_context& node, const block_axis& axis) {
  using enum eltwise_mode;
  const value places = node.apply(sum, positions(node, axis.image), axis.pad);
  const value candidates = node.apply(sum, node.apply(div, node.apply(sub, axis.reach, 1), axis.stride), 1);
  const value block = node.apply(sub, node.apply(div, places, axis.stride),
                                 unsqueezed(node, positions(node, candidates), {1}));
  const value offset = node.apply(sub, places, node.apply(prod, block, axis.stride));
  const value covers = node.add(
      eltwise{logical_and},
      {node.apply(greater_equal, block, 0), node.apply(less, block, axis.blocks),
       node.apply(less, offset, axis.reach), node.apply(equal, node.apply(mod, offset, axis.dilation), 0)});
  const value zero = node.scalar(data_types::i64, 0);
  return {node.where(covers, node.apply(div, offset, axis.dilation), zero), node.where(covers, block, zero),
          covers};
}

// Each place of the image looks up the entries that fall on it. The number of axes may not be known yet, so
// there are always three, of which the first ones may have size 1.
void columns_to_image(node_context& node) {
  using enum eltwise_mode;
  constexpr std::int64_t axes = 3;
  const value data = node.input(0);
  const value image = node.input(1);
  if (const auto sizes = node.known(image); sizes && sizes->count() > axes)
    node.refuse("more than three spatial axes");
  const auto window =
      with_pads(node, convolution{.stride = node.list("strides"), .dilation = node.list("dilations")});
  const auto extended = [&](value list, std::int64_t neutral) {
    const value one_an_axis = node.add(broadcast{}, {list, dimensions_of(node, image)});
    return sliced(node, joined(node, {neutral, neutral, one_an_axis}), 0, -axes, to_the_end);
  };
  const value sizes = extended(image, 1);
  const value entries = extended(node.input(2), 1);
  const window_path path = path_of(node, window, sizes, entries, extended);

  const value batch = size_along(node, data, 0);
  const value features = node.apply(div, size_along(node, data, 1), product_of(node, entries));
  // The lookup's axes are the planes, the candidates along each axis, and the places along each.
  std::vector operands{reshaped(node, data, {node.apply(prod, batch, features), entries, path.places})};
  std::vector<value> masks;
  for (std::int64_t axis = 0; axis < axes; ++axis) {
    const auto own = [&](value list) { return sliced(node, list, 0, axis, axis + 1); };
    const auto [entry, block, covers] =
        sources_along(node, {own(sizes), own(path.pads), own(path.strides), own(path.dilations),
                             own(path.reach), own(path.places)});
    integers others = axes_between(0, 2 * axes);
    std::erase_if(others, [&](std::int64_t other) { return other % axes == axis; });
    operands.insert(operands.end(), {unsqueezed(node, entry, others), unsqueezed(node, block, others)});
    masks.push_back(unsqueezed(node, covers, others));
  }
  value terms = node.add(take{{1, 4, 2, 5, 3, 6}}, operands);
  for (const value covers : masks) terms = node.where(covers, terms, node.scalar(data.type, 0));
  node.output(reshaped(node, node.add(reduce{.axes = {1, 2, 3}}, {terms}), {batch, features, image}));
}

std::vector<activation> recurrent_activations(node_context& node) {
  const auto parameters = [&](std::string_view name) {
    return activation_parameters{node.attribute<std::vector<float>>(name).value_or(std::vector<float>{})};
  };
  activation_parameters alphas = parameters("activation_alpha");
  activation_parameters betas = parameters("activation_beta");
  std::vector<activation> result;
  using names = std::vector<std::string_view>;
  for (const std::string_view name : node.attribute<names>("activations").value_or(names{}))
    result.push_back(named_activation(name, alphas, betas));
  return result;
}

template <recurrent_cell Cell>
void recur(node_context& node) {
  output_recurrent(node, Cell, node.inputs_with_gaps(3, Cell == recurrent_cell::lstm ? 8 : 6));
}

constexpr std::string_view spatial = "One to three spatial axes.";
constexpr std::string_view no_scaled_tanh = "No `ScaledTanh`.";

constexpr auto layer_rows = std::to_array<operator_row>({
    {"AveragePool", average_pool, 1, spatial},
    {"Col2Im", columns_to_image, 18, spatial},
    {"Conv", convolve, 1, spatial},
    {"ConvTranspose", convolve_transposed, 1, spatial},
    {"Einsum", contract, 12},
    {"GRU", recur<recurrent_cell::gru>, 3, no_scaled_tanh},
    {"Gemm", general_product, 1, "With integers, `alpha` and `beta` must be whole."},
    {"GlobalAveragePool", global_pool<pooling_mode::average>, 1, spatial},
    {"GlobalLpPool", global_norm_pool, 2, spatial},
    {"GlobalMaxPool", global_pool<pooling_mode::max>, 1, spatial},
    {"GroupedMatMul", grouped_product, 29, "It multiplies by every group, selected or not."},
    {"LSTM", recur<recurrent_cell::lstm>, 1, no_scaled_tanh},
    {"LpPool", norm_pool, 2, spatial},
    {"MatMul", matrix_product},
    {"MaxPool", max_pool, 1, spatial},
    {"MaxUnpool", max_unpool, 9, "Indices count within `output_shape`, as in ONNX Runtime."},
    {"RNN", recur<recurrent_cell::rnn>, 1, no_scaled_tanh},
});

}  // namespace

window_path path_of(node_context& node, const convolution& window, value space, value taps,
                    const std::function<value(value, std::int64_t)>& fit) {
  using enum eltwise_mode;
  const auto attribute = [&](std::string_view name, const integers& list, std::int64_t least) {
    require(std::ranges::all_of(list, [&](std::int64_t entry) { return entry >= least; }),
            "{} has an entry below {}", name, least);
    return fit(node.constant(list.empty() ? integers{least} : list), least);
  };
  const value pads = attribute("pads", window.pad, 0);
  const value strides = attribute("strides", window.stride, 1);
  const value dilations = attribute("dilations", window.dilation, 1);
  const value reach = node.apply(sum, node.apply(prod, node.apply(sub, taps, 1), dilations), 1);
  const value padded = node.add(eltwise{sum}, {space, pads, attribute("pads", window.pad_end, 0), strides});
  return {pads, strides, dilations, reach, node.apply(div, node.apply(sub, padded, reach), strides)};
}

activation named_activation(std::string_view name, activation_parameters& alphas,
                            activation_parameters& betas) {
  struct row {
    std::string_view name;
    activation_func function;
    std::optional<float> alpha{};
    std::optional<float> beta{};
  };
  using enum activation_func;
  static constexpr auto functions = std::to_array<row>({
      {"Affine", linear, 1, 0},
      {"Clip", clamp, std::numeric_limits<float>::lowest(), std::numeric_limits<float>::max()},
      {"Elu", scaled_elu, 1},
      {"HardSigmoid", hard_sigmoid, 0.2F, 0.5F},
      {"HardSwish", hard_swish},
      {"LeakyRelu", relu_negative_slope, 0.01F},
      {"Relu", relu},
      {"Selu", scaled_elu, 1.6732632F, 1.050701F},
      {"Sigmoid", logistic},
      {"Softplus", softplus},
      {"Softsign", softsign},
      {"Tanh", tanh},
      {"ThresholdedRelu", thresholded_relu, 1},
  });
  const auto* found = std::ranges::find(functions, name, &row::name);
  require<unsupported>(found != functions.end(), "the activation {}", name);
  activation result{found->function, 0, found->function == scaled_elu ? 1.0F : 0.0F};
  if (found->alpha) result.alpha = alphas.next_or(*found->alpha);
  if (found->beta) result.beta = betas.next_or(*found->beta);
  return result;
}

void output_recurrent(node_context& node, recurrent_cell cell, std::vector<value> inputs) {
  using enum recurrent_direction;
  const bool is_lstm = cell == recurrent_cell::lstm;
  node.ignore({"hidden_size", "output_sequence"});  // The weights and the outputs tell the same.
  recurrent operation{
      .cell = cell,
      .direction = node.choice<recurrent_direction>(
          "direction", {{"forward", forward}, {"reverse", reverse}, {"bidirectional", bidirectional}}),
      .activations = recurrent_activations(node),
      .clip = node.attribute<float>("clip"),
      .input_forget = is_lstm && node.flag("input_forget"),
      .linear_before_reset = cell == recurrent_cell::gru && node.flag("linear_before_reset"),
      .batch_first = node.flag("layout")};
  // RNN's default names a function for each of two directions, even if there is one.
  if (cell == recurrent_cell::rnn && operation.direction != bidirectional &&
      operation.activations.size() == 2) {
    operation.activations.pop_back();
  }
  if (const auto lengths = node.optional_input(4))
    inputs[4] = checked_up_to(node, *lengths, size_along(node, inputs[0], operation.batch_first ? 1 : 0));
  constexpr std::array results{recurrent_result::sequence, recurrent_result::last_hidden,
                               recurrent_result::last_cell};
  for (std::size_t index = 0; index < (is_lstm ? 3 : 2); ++index) {
    operation.result = results.at(index);
    if (node.has_output(index)) node.output(node.add(operation, inputs), index);
  }
}

gemm gemm_of(node_context& node) {
  return {node.flag("transA"), node.flag("transB"), node.real("alpha", 1), node.real("beta", 1)};
}

convolution convolution_of(node_context& node, value weights) {
  check_window(node, weights);
  return with_window(node, convolution{.groups = node.integer("group", 1)});
}

pooling average_pooling_of(node_context& node) {
  return pooling_of(
      node, node.flag("count_include_pad") ? pooling_mode::average : pooling_mode::average_no_padding);
}

std::span<const operator_row> layer_operators() {
  return layer_rows;
}

}  // namespace clinfer::onnx
