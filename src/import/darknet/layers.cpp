// Every layer but those that detect.
#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "import/darknet/layer_context.hpp"

namespace clinfer::darknet {
namespace {

using enum eltwise_mode;

layer activated(layer_context& net, const section& keys, std::string_view fallback, layer result) {
  const activation_func function = activation_named(keys.word("activation", fallback)).value();
  if (function != activation_func::identity) result.values = net.apply(function, result.values);
  return result;
}

// A pair for y and x.
struct strides {
  std::int64_t y = 1;
  std::int64_t x = 1;
};

strides strides_of(const section& keys) {
  const auto along = [&](std::string_view key) {
    const std::int64_t given = keys.integer(key, 0, -max_number);
    return given > 0 ? given : keys.integer("stride", 1);
  };
  return {along("stride_y"), along("stride_x")};
}

// `padding` is the total of both sides.
extent slid(const extent& input, std::int64_t window, std::int64_t padding, strides step) {
  require(window <= std::min(input.height, input.width) + padding,
          "a window of {} does not fit the input {} with a padding of {} in all", window, input.as_tensor(),
          padding);
  return {input.channels, (input.height + padding - window) / step.y + 1,
          (input.width + padding - window) / step.x + 1};
}

// An antialiased layer runs at stride 1, and leaves its strides to a blur.
strides own_strides(const section& keys) {
  return keys.flag("antialiasing") ? strides{} : strides_of(keys);
}

layer antialiased(layer_context& net, const section& keys, layer result) {
  const std::int64_t kind = keys.integer("antialiasing", 0, 0, 2);
  if (kind == 0) return result;
  const std::int64_t window = kind == 1 ? 3 : 2;
  const std::int64_t pad = kind == 1 ? 1 : 0;
  const std::int64_t channels = result.size.channels;
  const value taps = kind == 1 ? affine(net, floats(net, {3, 3}, {1, 2, 1, 2, 4, 2, 1, 2, 1}), 1.0 / 16)
                               : net.scalar(data_types::f32, 0.25);
  const strides step = strides_of(keys);
  result.values = net.add(convolution{.stride = {step.y, step.x}, .pad = {pad, pad}, .groups = channels},
                          {result.values, net.add(broadcast{{channels, 1, window, window}}, {taps})});
  result.size = slid(result.size, window, 2 * pad, step);
  return result;
}

std::vector<value> read_statistics(layer_context& net, const section& keys, std::int64_t count) {
  if (keys.flag("dontloadscales")) {
    const auto filled = [&](double number) {
      return net.add(broadcast{{count}}, {net.scalar(data_types::f32, number)});
    };
    return {filled(0), filled(0), filled(1)};
  }
  const value scale = net.stored({count});
  const value mean = net.stored({count});
  return {mean, net.stored({count}), scale};
}

value read_weights(layer_context& net, const tensor& shape, bool is_transposed) {
  if (!is_transposed) return net.stored(shape);
  const value columns = net.stored({shape.count() / shape[0], shape[0]});
  return net.add(reshape{shape.sizes()}, {net.add(permute{}, {columns})});
}

value normalised(layer_context& net, value x, const std::vector<value>& statistics, value shift) {
  return net.add(batch_norm{1e-5F}, {x, statistics[0], statistics[1], statistics[2], shift});
}

value product_with(layer_context& net, const primitive& product, const parameters& given) {
  const value x = net.previous().values;
  if (given.statistics.empty()) return net.add(product, {x, given.weights, given.bias});
  return normalised(net, net.add(product, {x, given.weights}), given.statistics, given.bias);
}

parameters read_filters(layer_context& net, const section& keys, const tensor& shape) {
  const bool has_norm = keys.flag("batch_normalize") || keys.flag("cbn");
  if (keys.has("share_index")) {
    const auto& shared = net.earlier("share_index", keys.integer("share_index", {}, -max_number)).filters;
    require(shared && shared->shape == shape && shared->statistics.empty() != has_norm,
            "share_index must name a convolution with weights of {}, {} batch_normalize", shape,
            has_norm ? "with" : "without");
    return *shared;
  }
  const value bias = net.stored({shape[0]});
  std::vector<value> statistics = has_norm ? read_statistics(net, keys, shape[0]) : std::vector<value>{};
  return {shape, read_weights(net, shape, keys.flag("flipped")), bias, std::move(statistics)};
}

layer convolutional(layer_context& net, const section& keys) {
  const extent input = net.previous().size;
  const std::int64_t filters = keys.integer("filters", 1);
  const std::int64_t window = keys.integer("size", 1);
  const std::int64_t groups = keys.integer("groups", 1);
  const std::int64_t dilation = window == 1 ? 1 : keys.integer("dilation", 1);
  const std::int64_t pad = keys.flag("pad") ? window / 2 : keys.integer("padding", 0, 0);
  require(input.channels % groups == 0 && filters % groups == 0,
          "groups is {}, which must divide the {} channels and the {} filters", groups, input.channels,
          filters);
  // Darknet's own sizes contradict its sampling otherwise.
  require(dilation == 1 || 2 * pad == window - 1, "dilation needs an odd size and pad=1");

  const strides step = own_strides(keys);
  extent size = slid(input, window, 2 * pad, step);
  size.channels = filters;
  const parameters given = read_filters(net, keys, {filters, input.channels / groups, window, window});
  const convolution product{.stride = {step.y, step.x},
                            .pad = {pad * dilation, pad * dilation},
                            .dilation = {dilation, dilation},
                            .groups = groups};
  return antialiased(net, keys,
                     activated(net, keys, "logistic", {product_with(net, product, given), size, given}));
}

layer connected(layer_context& net, const section& keys) {
  const std::int64_t outputs = keys.integer("output", 1);
  const tensor shape{outputs, net.previous().size.count()};
  const value bias = net.stored({outputs});
  parameters given{shape, read_weights(net, shape, net.whole.weights.has_transposed_matrices()), bias, {}};
  if (keys.flag("batch_normalize")) given.statistics = read_statistics(net, keys, outputs);
  return activated(net, keys, "logistic",
                   as_layer(net, product_with(net, fully_connected{}, given), {outputs, 1, 1}));
}

layer batchnorm(layer_context& net, const section& keys) {
  const layer& input = net.previous();
  const value shift = net.stored({input.size.channels});
  return {normalised(net, input.values, read_statistics(net, keys, input.size.channels), shift), input.size};
}

layer pooled(layer_context& net, const section& keys, pooling_mode mode) {
  const std::int64_t window = keys.integer("size", keys.integer("stride", 1));
  const std::int64_t padding = keys.integer("padding", window - 1, 0);
  const std::int64_t before = padding / 2;
  const std::int64_t after = padding - before;
  const strides step = own_strides(keys);
  const layer& input = net.previous();
  return {net.add(pooling{mode, {window, window}, {step.y, step.x}, {before, before}, {after, after}},
                  {input.values}),
          slid(input.size, window, padding, step)};
}

// Each result is the maximum over every `outputs`th channel.
layer pooled_in_depth(layer_context& net, const section& keys) {
  const auto [channels, height, width] = net.previous().size;
  const std::int64_t outputs = keys.integer("out_channels", 1, 1, channels);
  value x = net.previous().values;
  if (const std::int64_t missing = round_up(channels, outputs) - channels; missing > 0) {
    x = net.add(border{.pads = {0, missing}, .value = -std::numeric_limits<double>::infinity(), .axes = {1}},
                {x});
  }
  x = net.add(reshape{{0, -1, outputs, height, width}}, {x});
  return {net.add(reduce{reduce_mode::max, {1}, false}, {x}), {outputs, height, width}};
}

layer maxpool(layer_context& net, const section& keys) {
  return antialiased(
      net, keys,
      keys.flag("maxpool_depth") ? pooled_in_depth(net, keys) : pooled(net, keys, pooling_mode::max));
}

layer local_avgpool(layer_context& net, const section& keys) {
  return pooled(net, keys, pooling_mode::average_no_padding);
}

layer avgpool(layer_context& net, const section& /*keys*/) {
  const layer& input = net.previous();
  return {net.add(pooling{pooling_mode::average}, {input.values}), {input.size.channels, 1, 1}};
}

std::vector<layer> listed(const layer_context& net, const section& keys, std::string_view key) {
  std::vector<layer> sources;
  for (const std::int64_t reference : keys.integers(key)) sources.push_back(net.earlier(key, reference));
  require(!sources.empty(), "the key {} is missing", key);
  return sources;
}

layer route(layer_context& net, const section& keys) {
  const std::int64_t groups = keys.integer("groups", 1);
  const std::int64_t group = keys.integer("group_id", 0, 0, groups - 1);
  const std::vector<layer> sources = listed(net, keys, "layers");
  extent size{0, sources.front().size.height, sources.front().size.width};
  std::vector<value> parts;
  for (const layer& source : sources) {
    require(
        source.size.height == size.height && source.size.width == size.width,
        "it joins {} and {}, which differ in height or width; most networks need an input whose sides are "
        "multiples of 32, and some of 64",
        sources.front().size.as_tensor(), source.size.as_tensor());
    require(source.size.channels % groups == 0, "groups is {}, which must divide the {} channels", groups,
            source.size.channels);
    const std::int64_t count = source.size.channels / groups;
    parts.push_back(groups == 1 ? source.values : slice(net, source.values, 1, group * count, count));
    size.channels += count;
  }
  return {parts.size() == 1 ? parts.front() : net.add(concatenation{1}, parts), size};
}

// What a shortcut adds to a tensor of another shape. A larger map is sampled, a smaller one is spread among
// zeros, and channels are dropped or filled up with zeros.
value fitted(layer_context& net, const layer& source, const extent& target) {
  const extent& own = source.size;
  if (own == target) return source.values;
  require(own.width / target.width == own.height / target.height &&
              target.width / own.width == target.height / own.height,
          "it adds {} to {}, whose heights and widths are in different ratios", own.as_tensor(),
          target.as_tensor());
  const std::int64_t step = std::max<std::int64_t>(own.width / target.width, 1);
  const std::int64_t spread = std::max<std::int64_t>(target.width / own.width, 1);
  extent size{std::min(own.channels, target.channels), std::min(own.height, target.height),
              std::min(own.width, target.width)};
  value x = net.add(
      crop{{0, 0, 0}, {size.channels, size.height * step, size.width * step}, {1, 2, 3}, {1, step, step}},
      {source.values});
  if (spread > 1) {
    x = net.add(unsqueeze{{3, 5}}, {x});
    x = net.add(border{.pads = {0, 0, spread - 1, spread - 1}, .axes = {3, 5}}, {x});
    size = {size.channels, size.height * spread, size.width * spread};
    x = as_layer(net, x, size).values;
  }
  if (size == target) return x;
  const tensor missing = target.as_tensor() - size.as_tensor();
  return net.add(border{.pads = {0, 0, 0, missing[0], missing[1], missing[2]}, .axes = {1, 2, 3}}, {x});
}

// One row for each of a shortcut's terms.
value read_factors(layer_context& net, const section& keys, std::int64_t terms) {
  const bool per_channel = keys.word("weights_type", "") == "per_channel";
  value factors = net.stored({terms, per_channel ? net.previous().size.channels : 1, 1, 1});
  const std::string_view normalisation = keys.word("weights_normalization", "none");
  if (normalisation == "none") return factors;
  if (normalisation == "softmax") {
    factors = net.apply(sub, factors, net.add(reduce{reduce_mode::max, {0}}, {factors}));
    factors = net.apply(activation_func::exp, factors);
  } else {
    factors = net.apply(max, factors, 0.001);
  }
  return net.apply(eltwise_mode::div, factors,
                   affine(net, net.add(reduce{reduce_mode::sum, {0}}, {factors}), 1, 1e-4));
}

layer shortcut(layer_context& net, const section& keys) {
  const extent size = net.previous().size;
  std::vector<value> terms{net.previous().values};
  for (const layer& source : listed(net, keys, "from")) terms.push_back(fitted(net, source, size));
  if (keys.word("weights_type", "none") != "none") {
    const value factors = read_factors(net, keys, std::ssize(terms));
    std::int64_t row = 0;
    for (value& term : terms) term = net.apply(prod, term, slice(net, factors, 0, row++, 1));
  }
  return activated(net, keys, "linear", {net.add(eltwise{sum}, terms), size});
}

layer upsample(layer_context& net, const section& keys) {
  const std::int64_t stride = keys.integer("stride", 2, -max_side, max_side);
  const double factor = keys.real("scale", 1);
  const auto [channels, height, width] = net.previous().size;
  const value x = net.previous().values;
  if (stride > 0) {
    const resample repeat{.sizes = {height * stride, width * stride},
                          .axes = {2, 3},
                          .coordinates = coordinate_mode::asymmetric,
                          .rounding = rounding_mode::floor};
    return {affine(net, net.add(repeat, {x}), factor), {channels, height * stride, width * stride}};
  }
  const std::int64_t block = -stride;
  require(block > 0 && height % block == 0 && width % block == 0,
          "stride is {}, which must divide the height {} and the width {}", stride, height, width);
  const value means = net.add(pooling{pooling_mode::average, {block, block}, {block, block}}, {x});
  return {affine(net, means, factor * static_cast<double>(block * block)),
          {channels, height / block, width / block}};
}

extent deeper(const extent& size, std::int64_t block) {
  require(size.height % block == 0 && size.width % block == 0,
          "stride is {}, which must divide the height and the width of {}", block, size.as_tensor());
  return {size.channels * block * block, size.height / block, size.width / block};
}

extent wider(const extent& size, std::int64_t block) {
  require(size.channels % (block * block) == 0, "stride is {}, whose square must divide the channels of {}",
          block, size.as_tensor());
  return {size.channels / (block * block), size.height * block, size.width * block};
}

// In one direction each, [reorg] and [reorg3d] move the elements as if the input had another shape. Weights
// are trained on that scramble, so it is part of the format.
layer reorganised(layer_context& net, const section& keys, bool scrambles) {
  const std::int64_t block = keys.integer("stride", 1, 1, max_side);
  const bool reverse = keys.flag("reverse");
  const extent input = net.previous().size;
  const extent output = reverse ? wider(input, block) : deeper(input, block);
  const primitive move = reverse ? primitive(depth_to_space{block}) : space_to_depth{block};
  if (!scrambles) return {net.add(move, {net.previous().values}), output};

  const extent taken_for = wider(input, block);
  require(!reverse || taken_for.channels % (block * block) == 0,
          "stride is {}, whose fourth power must divide the {} channels", block, input.channels);
  return as_layer(net, net.add(move, {as_layer(net, net.previous().values, taken_for).values}), output);
}

layer reorg(layer_context& net, const section& keys) {
  return reorganised(net, keys, !keys.flag("reverse"));
}

layer reorg3d(layer_context& net, const section& keys) {
  return reorganised(net, keys, keys.flag("reverse"));
}

const layer& scaled_source(const layer_context& net, const section& keys) {
  return net.earlier("from", keys.integer("from", {}, -max_number));
}

layer multiplied(layer_context& net, const section& keys, const extent& factors) {
  const layer& source = scaled_source(net, keys);
  require(net.previous().size == factors, "the previous layer gives {}, but scaling {} takes {}",
          net.previous().size.as_tensor(), source.size.as_tensor(), factors.as_tensor());
  return activated(net, keys, "linear", {net.apply(prod, source.values, net.previous().values), source.size});
}

layer scale_channels(layer_context& net, const section& keys) {
  const auto [channels, height, width] = scaled_source(net, keys).size;
  return multiplied(net, keys, keys.flag("scale_wh") ? extent{1, height, width} : extent{channels, 1, 1});
}

layer sam(layer_context& net, const section& keys) {
  return multiplied(net, keys, scaled_source(net, keys).size);
}

layer unchanged(layer_context& net, const section& /*keys*/) {
  return {net.previous().values, net.previous().size};
}

layer activation_layer(layer_context& net, const section& keys) {
  return activated(net, keys, "linear", unchanged(net, keys));
}

layer softmax_layer(layer_context& net, const section& keys) {
  const layer& input = net.previous();
  if (keys.flag("spatial")) return {net.add(softmax{1}, {input.values}), input.size};
  const std::int64_t groups = keys.integer("groups", 1);
  const double temperature = keys.real("temperature", 1);
  require(input.size.count() % groups == 0, "groups is {}, which must divide the {} elements", groups,
          input.size.count());
  require(temperature > 0, "temperature has {}; expected more than 0", temperature);
  const value runs = net.add(reshape{{0, groups, -1}}, {affine(net, input.values, 1 / temperature)});
  return as_layer(net, net.add(softmax{}, {runs}), input.size);
}

}  // namespace

std::span<const layer_kind> layer_kinds() {
  static constexpr auto kinds = std::to_array<layer_kind>({
      {"convolutional", "conv", convolutional,
       "filters size stride stride_x stride_y groups dilation pad padding batch_normalize cbn activation "
       "antialiasing share_index flipped assisted_excitation grad_centr reverse angle dot"},
      {"connected", "conn", connected, "output batch_normalize activation"},
      {"batchnorm", "", batchnorm, ""},
      {"maxpool", "max", maxpool,
       "size stride stride_x stride_y padding antialiasing maxpool_depth out_channels pad"},
      {"local_avgpool", "local_avg", local_avgpool, "size stride stride_x stride_y padding pad"},
      {"avgpool", "avg", avgpool, ""},
      {"route", "", route, "layers groups group_id"},
      {"shortcut", "", shortcut, "from activation weights_type weights_normalization"},
      {"upsample", "", upsample, "stride scale"},
      {"reorg", "", reorg, "stride reverse"},
      {"reorg3d", "", reorg3d, "stride reverse"},
      {"scale_channels", "", scale_channels, "from activation scale_wh"},
      {"sam", "", sam, "from activation"},
      {"activation", "", activation_layer, "activation"},
      {"softmax", "soft", softmax_layer, "groups temperature spatial noloss"},
      {"dropout", "", unchanged, "*"},
      {"empty", "silence", unchanged, "*"},
      {"cost", "", unchanged, "*"},
      {"yolo", "", yolo,
       "classes num mask anchors scale_x_y new_coords nms_kind beta_nms max counters_per_class "
       "label_smooth_eps "
       "objectness_smooth max_delta show_details iou_normalizer obj_normalizer cls_normalizer "
       "delta_normalizer "
       "uc_normalizer iou_loss iou_thresh iou_thresh_kind ignore_thresh truth_thresh jitter resize random "
       "focal_loss beta1 embedding_layer track_history_size track_ciou_norm sim_thresh dets_for_track "
       "dets_for_show"},
      {"region", "", region,
       "classes num coords softmax anchors classfix max log sqrt focal_loss jitter resize random rescore "
       "thresh "
       "absolute bias_match coord_scale object_scale noobject_scale mask_scale class_scale"},
  });
  return kinds;
}

std::optional<activation_func> activation_named(std::string_view name) {
  using enum activation_func;
  using row = std::pair<std::string_view, activation_func>;
  static constexpr auto functions = std::to_array<row>({
      // clang-format off
      {"linear", identity}, {"logistic", logistic}, {"loggy", loggy}, {"tanh", tanh}, {"relu", relu},
      {"relu6", relu6}, {"leaky", leaky}, {"revleaky", revleaky}, {"relie", relie}, {"ramp", ramp},
      {"elu", elu}, {"selu", selu}, {"gelu", gelu_tanh}, {"plse", plse}, {"stair", stair},
      {"hardtan", hardtan}, {"lhtan", lhtan}, {"swish", swish}, {"mish", mish}, {"hard_mish", hard_mish},
      {"normalize_channels", normalize_channels}, {"normalize_channels_softmax", normalize_channels_softmax},
      {"normalize_channels_softmax_maxval", normalize_channels_softmax_maxval},
      // clang-format on
  });
  const auto* found = std::ranges::find(functions, name, &row::first);
  return found != functions.end() ? std::optional(found->second) : std::nullopt;
}

}  // namespace clinfer::darknet
