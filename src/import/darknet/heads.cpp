// The layers that detect. Each gives the tensor that it does in Darknet, which a later layer may read, and
// decodes its boxes.
#include <numeric>

#include "core/errors.hpp"
#include "import/darknet/layer_context.hpp"

namespace clinfer::darknet {
namespace {

using enum eltwise_mode;

constexpr std::size_t max_heads = 64;
constexpr std::int64_t max_anchors = 1024;

// A slot holds x, y, width, height, objectness and then the classes.
constexpr std::int64_t box_fields = 5;

// Each is (batch, rows, columns, slots, its own fields).
struct fields {
  value centre;
  value size;
  value objectness;
  value classes;
};

fields split_fields(layer_context& net, const section& keys, std::int64_t slots) {
  const std::int64_t classes = keys.integer("classes", 20);
  const auto [channels, height, width] = net.previous().size;
  require(channels == slots * (box_fields + classes),
          "{} anchors with {} classes need {} channels, but the previous layer gives {}", slots, classes,
          slots * (box_fields + classes), channels);
  require(net.whole.heads.size() < max_heads, "the model has more than {} detection layers", max_heads);
  require(net.whole.heads.empty() || classes == net.whole.model.detection.classes,
          "classes is {}, but an earlier layer has {}", classes, net.whole.model.detection.classes);
  net.whole.model.detection.classes = classes;

  value all = net.add(permute{{0, 2, 3, 1}}, {net.previous().values});
  all = net.add(reshape{{0, height, width, slots, -1}}, {all});
  return {slice(net, all, -1, 0, 2), slice(net, all, -1, 2, 2), slice(net, all, -1, 4, 1),
          slice(net, all, -1, box_fields, classes)};
}

value joined(layer_context& net, const fields& parts) {
  return net.add(concatenation{-1}, {parts.centre, parts.size, parts.objectness, parts.classes});
}

value logistic(layer_context& net, value x) {
  return net.apply(activation_func::logistic, x);
}

// The anchors that a layer's slots use.
std::vector<std::int64_t> slots_of(const section& keys) {
  const std::int64_t count = keys.integer("num", 1, 1, max_anchors);
  std::vector<std::int64_t> mask = keys.integers("mask");
  for (const std::int64_t anchor : mask) {
    require(anchor >= 0 && anchor < count, "mask has {}, but num is {}", anchor, count);
  }
  if (mask.empty()) {
    mask.resize(static_cast<std::size_t>(count));
    std::iota(mask.begin(), mask.end(), 0);
  }
  return mask;
}

// Each slot's width and height, as fractions of `whole`.
value anchors_of(layer_context& net, const section& keys, const std::vector<std::int64_t>& slots,
                 const extent& whole) {
  std::vector<double> pairs = keys.reals("anchors");
  pairs.resize(2 * max_anchors, 0.5);
  std::vector<double> sizes;
  for (const std::int64_t anchor : slots) {
    sizes.push_back(pairs[2 * static_cast<std::size_t>(anchor)] / static_cast<double>(whole.width));
    sizes.push_back(pairs[2 * static_cast<std::size_t>(anchor) + 1] / static_cast<double>(whole.height));
  }
  return floats(net, {std::ssize(slots), 2}, sizes);
}

// The pairs (0, 0), (1, 0), (2, 0)... for `coordinate` 0, and (0, 0), (0, 1), (0, 2)... for 1.
std::vector<double> counting(std::int64_t count, std::size_t coordinate) {
  std::vector<double> pairs(2 * static_cast<std::size_t>(count));
  for (std::size_t place = 0; 2 * place < pairs.size(); ++place) {
    pairs[2 * place + coordinate] = static_cast<double>(place);
  }
  return pairs;
}

// `decoded` has centres within their cells, and sizes in units of the anchors.
void add_head(layer_context& net, const fields& decoded, value anchors) {
  const std::int64_t rows = net.previous().size.height;
  const std::int64_t columns = net.previous().size.width;
  value centre = net.apply(sum, decoded.centre, floats(net, {columns, 1, 2}, counting(columns, 0)));
  centre = net.apply(sum, centre, floats(net, {rows, 1, 1, 2}, counting(rows, 1)));
  centre = net.apply(eltwise_mode::div, centre,
                     floats(net, {2}, {static_cast<double>(columns), static_cast<double>(rows)}));
  const value boxes = net.add(concatenation{-1}, {centre, net.apply(prod, decoded.size, anchors)});
  const value scores = net.apply(prod, decoded.objectness, decoded.classes);
  net.whole.heads.push_back({net.add(reshape{{0, -1, 4}}, {boxes}),
                             net.add(reshape{{0, -1}}, {decoded.objectness}),
                             net.add(reshape{{0, -1, net.whole.model.detection.classes}}, {scores})});
}

std::optional<float> distance_exponent_of(const section& keys) {
  constexpr float usual = 0.6F;
  const std::string_view kind = keys.word("nms_kind", "default");
  if (kind == "greedynms") return usual;  // Despite its name, and whatever beta_nms says.
  if (kind == "diounms") return static_cast<float>(keys.real("beta_nms", usual));
  return std::nullopt;
}

}  // namespace

layer yolo(layer_context& net, const section& keys) {
  const std::vector<std::int64_t> slots = slots_of(keys);
  // With the new coordinates, the convolution before has applied the logistic function to every field.
  const bool is_new = keys.flag("new_coords");
  const double stretch = keys.real("scale_x_y", 1);
  fields parts = split_fields(net, keys, std::ssize(slots));
  if (!is_new) {
    for (value* field : {&parts.centre, &parts.objectness, &parts.classes}) *field = logistic(net, *field);
  }
  parts.centre = affine(net, parts.centre, stretch, (1 - stretch) / 2);
  const value result = net.add(permute{{0, 3, 4, 1, 2}}, {joined(net, parts)});

  parts.size = is_new ? net.apply(activation_func::square, affine(net, parts.size, 2))
                      : net.apply(activation_func::exp, parts.size);
  add_head(net, parts, anchors_of(net, keys, slots, net.whole.image->size));
  net.whole.model.detection.distance_exponent = distance_exponent_of(keys);
  return as_layer(net, result, net.previous().size);
}

layer region(layer_context& net, const section& keys) {
  const std::vector<std::int64_t> slots = slots_of(keys);
  fields parts = split_fields(net, keys, std::ssize(slots));
  parts.objectness = logistic(net, parts.objectness);
  if (keys.flag("softmax")) parts.classes = net.add(softmax{}, {parts.classes});
  const value result = joined(net, parts);  // Darknet leaves it with the fields innermost.

  parts.centre = logistic(net, parts.centre);
  parts.size = net.apply(activation_func::exp, parts.size);
  if (keys.integer("classfix", 0, -max_number) == -1) {
    const value is_weak = net.apply(less, parts.objectness, 0.5);
    parts.objectness = net.where(is_weak, net.scalar(data_types::f32, 0), parts.objectness);
  }
  add_head(net, parts, anchors_of(net, keys, slots, net.previous().size));
  net.whole.model.detection.distance_exponent.reset();
  return as_layer(net, result, net.previous().size);
}

}  // namespace clinfer::darknet
