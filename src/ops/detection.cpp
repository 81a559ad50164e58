// Boxes: anchors, decoding and suppression. In definitions a tensor of boxes ends in an axis of four corners.
#include <algorithm>
#include <array>
#include <cmath>

#include "core/checked.hpp"
#include "ops/operands.hpp"
#include "ops/rules.hpp"

namespace clinfer::ops::rules {
namespace {

using box = std::array<float, 4>;

// In f32, as kernels compute it, so that a ratio equal to the threshold is so for both.
bool overlaps(const box& left, const box& right, const box_suppression& operation) {
  const auto area = [&](const box& which) {
    const auto side = [&](std::size_t axis) {
      return std::max(which[axis + 2] - which[axis] + operation.pixel_offset, 0.0F);
    };
    return side(0) * side(1);
  };
  const float shared = area({std::max(left[0], right[0]), std::max(left[1], right[1]),
                             std::min(left[2], right[2]), std::min(left[3], right[3])});
  return shared > 0 && shared / (area(left) + area(right) - shared) > operation.iou_threshold;
}

value lower_half(value boxes) {
  return boxes.sliced(-1, 0, 2);
}

value upper_half(value boxes) {
  return boxes.sliced(-1, 2, 2);
}

value side_by_side(const std::vector<value>& columns) {
  return columns[0].graph().add(concatenation{-1}, columns);
}

value around(value centre, value size) {
  const value half = size * 0.5;
  return side_by_side({centre - half, centre + half});
}

// `places` ends in an axis of any length; the result's boxes lie along it.
value boxes_at(value boxes, value places) {
  return boxes.graph().add(take{{-2}}, {boxes, places.then(unsqueeze{{-1}})});
}

value elements_at(value data, value places) {
  return data.graph().add(take{{-1}}, {data, places});
}

value best_places(value scores, extent count) {
  const composer graph = scores.graph();
  return count.varies() ? graph.add(top_k{}, {scores, graph.sizes({&count, 1})})
                        : scores.then(top_k{.k = count});
}

// The best of each list of boxes, by falling score, and which of them survive.
struct ranking {
  value order;
  value scores;
  value boxes;
  value is_kept;
};

// Boxes (lists..., n, 4) broadcast against the scores and candidates (lists..., n).
ranking suppressed(value boxes, value scores, value is_candidate, extent most, const box_suppression& rule) {
  const extent count = min_of(most, scores.size(-1));
  const value order = best_places(where(is_candidate, scores, -infinity), count);
  const value sorted = boxes_at(boxes, order);
  const extent lists = axes_between(order.shape(), 0, order.rank() - 1).count();
  const value is_kept = boxes.graph().add(
      rule, {sorted.reshaped({lists, count, 4}), elements_at(is_candidate, order).reshaped({lists, count})});
  return {order, elements_at(scores, order), sorted, is_kept.reshaped(order.shape())};
}

// Along the last axis, the places of the first `count` marks; -1 where they run out.
value marked_places(value marks, extent count) {
  const composer graph = marks.graph();
  const value slots = marks.to(data_types::i32).then(cumulative_sum{.exclusive = true});
  const value places = graph.counting(data_types::i64, {marks.size(-1)}).stretched(marks.shape());
  // A spare slot takes everything else.
  extents shape = marks.shape();
  shape[shape.rank() - 1] = count + 1;
  const value targets = where(marks, smaller(slots, count), count);
  return graph.add(scatter{-1}, {graph.filled({data_types::i64, shape}, -1), targets, places})
      .sliced(-1, 0, count);
}

// Rows (b, count, columns) that start with the batch item, and are all -1 where they are not in use.
value numbered_rows(value is_used, std::vector<value> columns) {
  const composer graph = is_used.graph();
  const value items = graph.counting(data_types::f32, {is_used.size(0), 1, 1});
  columns.insert(columns.begin(), items.stretched({is_used.size(0), is_used.size(1), 1}));
  return where(is_used.then(unsqueeze{{-1}}), side_by_side(columns), -1);
}

void require_positive(std::string_view what, const std::vector<float>& numbers) {
  for (const float number : numbers) {
    require(number > 0 && std::isfinite(number), "one of the {} is {}, but should be positive and finite",
            what, number);
  }
}

// Widths and heights, in pixels.
std::vector<std::array<double, 2>> prior_sizes(const prior_box& operation) {
  require(!operation.min_sizes.empty(), "prior_box needs a minimum size");
  require(operation.max_sizes.empty() || operation.max_sizes.size() == operation.min_sizes.size(),
          "there are {} maximum sizes, but {} minimum sizes", operation.max_sizes.size(),
          operation.min_sizes.size());
  require_positive("minimum sizes", operation.min_sizes);
  require_positive("maximum sizes", operation.max_sizes);
  require_positive("aspect ratios", operation.aspect_ratios);
  require_tabulable(4 * std::ssize(operation.min_sizes) * std::ssize(operation.aspect_ratios));
  std::vector<double> ratios{1};
  for (const double ratio : operation.aspect_ratios) {
    if (std::ranges::any_of(ratios, [&](double other) { return std::abs(ratio - other) < 1e-6; })) continue;
    ratios.push_back(ratio);
    if (operation.flip) ratios.push_back(1 / ratio);
  }
  std::vector<std::array<double, 2>> sizes;
  for (std::size_t index = 0; index < operation.min_sizes.size(); ++index) {
    const double side = operation.min_sizes[index];
    sizes.push_back({side, side});
    if (!operation.max_sizes.empty()) {
      const double mean = std::sqrt(side * operation.max_sizes[index]);
      sizes.push_back({mean, mean});
    }
    for (const double ratio : std::span(ratios).subspan(1))
      sizes.push_back({side * std::sqrt(ratio), side / std::sqrt(ratio)});
  }
  return sizes;
}

struct box_axis {
  bool is_x;
  double positions;  // Of the feature map.
  double pixels;     // Of the image.
};

// Boxes of each size around every position of a feature map, as (y * x * sizes, 4). `place` gives the
// coordinate along an axis that lies an offset from a position.
value tiled_boxes(const composer& graph, const extents& features, const extents& image,
                  const std::vector<std::array<double, 2>>& sizes,
                  const std::function<double(const box_axis& axis, double position, double offset)>& place) {
  const extent count = extents{features[2], features[3], std::ssize(sizes)}.count();
  const std::vector lengths{features[3], features[2], image[3], image[2]};
  return graph.table(data_types::f32, {count, 4}, lengths, [=](auto known, std::int64_t element) {
    const std::size_t axis = element % 2;
    const std::int64_t cell = element / 4 / std::ssize(sizes);
    const std::int64_t position = axis == 0 ? cell % known[0] : cell / known[0];
    return place({axis == 0, static_cast<double>(known[axis]), static_cast<double>(known[2 + axis])},
                 static_cast<double>(position),
                 sizes[element / 4 % std::ssize(sizes)][axis] * (element % 4 < 2 ? -0.5 : 0.5));
  });
}

// Moves a box by fractions of its size, and scales it by exponentials.
value shifted_and_scaled(value lower, value size, value deltas) {
  const value centre = lower + size * (lower_half(deltas) + 0.5);
  return around(centre, size * upper_half(deltas).then(activation_func::exp));
}

// The locations are (b, 1 or classes, priors, 4).
value decoded(const detection_output& operation, value locations, value priors) {
  const value both = finite(priors).reshaped({priors.size(0), 2, locations.size(2), 4});
  const value corners = both.sliced(1, 0);
  const value deltas = operation.variance_in_locations ? locations : locations * both.sliced(1, 1);
  if (operation.code == box_code::corner) return corners + deltas;
  const value size = upper_half(corners) - lower_half(corners);
  if (operation.code == box_code::corner_size) return corners + deltas * side_by_side({size, size});
  return shifted_and_scaled(lower_half(corners), size, deltas);
}

value anchors_of(const proposal& operation, const composer& graph, const extents& features) {
  require_positive("ratios", operation.ratios);
  require_positive("scales", operation.scales);
  require_tabulable(4 * std::ssize(operation.ratios) * std::ssize(operation.scales));
  // Sizes count whole pixels, and a box reaches from the centre of its first to that of its last.
  std::vector<std::array<double, 2>> spans;
  for (const double ratio : operation.ratios) {
    const double width = std::nearbyint(operation.base_size / std::sqrt(ratio));
    for (const double factor : operation.scales)
      spans.push_back({width * factor - 1, std::nearbyint(width * ratio) * factor - 1});
  }
  return tiled_boxes(graph, features, features, spans, [=](const box_axis&, double position, double offset) {
    return position * operation.feature_stride + (operation.base_size - 1) / 2.0 + offset;
  });
}

}  // namespace

// box_suppression

value_type infer(const box_suppression& operation, types inputs) {
  require_floats("box_suppression", inputs.first(1));
  const data_types type = inputs[1].type;
  const extents& shape = inputs[1].shape;
  require(type == data_types::boolean, "the candidates are {}, but should be boolean", type);
  require_rank("candidates", shape, 2);
  require_shape("boxes", inputs[0].shape, {shape[0], shape[1], 4});
  require_at_least("limit", operation.limit, 0);
  require(operation.iou_threshold >= 0, "the threshold is {}, but should be at least 0",
          operation.iou_threshold);
  return inputs[1];
}

host_tensor evaluate(const box_suppression& operation, tensors inputs, const value_type& result) {
  const host_tensor corners = inputs[0].converted(data_types::f32);
  const std::int64_t count = result.shape[1];
  host_tensor output(result.type, result.shape);
  for (std::int64_t first = 0; first < output.count(); first += count) {
    std::vector<box> kept;
    for (std::int64_t place = first; place < first + count && std::ssize(kept) < operation.limit; ++place) {
      box next{};
      std::ranges::copy(corners.elements<float>().subspan(4 * place, 4), next.begin());
      const auto suppresses = [&](const box& earlier) { return overlaps(earlier, next, operation); };
      if (inputs[1].integer(place) == 0 || std::ranges::any_of(kept, suppresses)) continue;
      kept.push_back(next);
      output.set_integer(place, 1);
    }
  }
  return output;
}

// non_max_suppression

void bind(non_max_suppression& operation, tensors inputs) {
  bind_attributes(inputs, {{"limit", &operation.limit},
                           {"IoU threshold", &operation.iou_threshold},
                           {"score threshold", &operation.score_threshold}});
}

value expand(const non_max_suppression& operation, composer& /*graph*/, values inputs) {
  require_floats("non_max_suppression", descriptions(inputs));
  const extents shape = inputs[1].shape();
  require_rank("scores", shape, 3);
  require_shape("boxes", inputs[0].shape(), {shape[0], shape[2], 4});
  const value given = finite(inputs[0]).then(unsqueeze{{1}});
  const value first = lower_half(given);
  const value second = upper_half(given);
  const value boxes = operation.centered ? around(first, second)
                                         : side_by_side({smaller(first, second), larger(first, second)});
  const value scores = inputs[1].to(data_types::f32);
  const value is_candidate =
      operation.score_threshold ? scores > *operation.score_threshold : equals(scores, scores);
  const extent limit = min_of(std::max<std::int64_t>(operation.limit, 0), shape[2]);
  const ranking ranked = suppressed(
      boxes, scores, is_candidate, shape[2],
      {.iou_threshold = operation.iou_threshold, .limit = std::max<std::int64_t>(operation.limit, 0)});
  const extents flat{shape.count()};
  const value found = ranked.is_kept.then(non_zero{});
  if (operation.result == suppression_result::count) return found.sliced(0, flat[0]).reshaped({});

  const value places = found.sliced(0, 0, shape[0] * shape[1] * limit).then(unsqueeze{{-1}});
  const value list = places / shape[2];
  return where(
      places >= 0,
      side_by_side({list / shape[1], list % shape[1], elements_at(ranked.order.reshaped(flat), places)}), -1);
}

// prior_box

value expand(const prior_box& operation, composer& graph, values inputs) {
  const extents features = inputs[0].shape();
  const extents image = inputs[1].shape();
  require_rank("features", features, 4);
  require_rank("image", image, 4);
  const std::vector<float>& variance = operation.variance;
  require(variance.size() == 1 || variance.size() == 4, "there are {} variances, but should be 1 or 4",
          variance.size());
  const value boxes =
      tiled_boxes(graph, features, image, prior_sizes(operation),
                  [=](const box_axis& axis, double position, double offset) {
                    const double given = axis.is_x ? operation.step_width : operation.step_height;
                    const double step = given != 0 ? given : axis.pixels / axis.positions;
                    const double fraction = ((position + operation.offset) * step + offset) / axis.pixels;
                    return operation.clip ? std::clamp(fraction, 0.0, 1.0) : fraction;
                  });
  const extents row{1, 1, boxes.shape().count()};
  const value variances = graph.table(data_types::f32, row, {}, [variance](auto, std::int64_t place) {
    return variance[place % std::ssize(variance)];
  });
  return graph.add(concatenation{1}, {boxes.reshaped(row), variances});
}

// detection_output

value expand(const detection_output& operation, composer& graph, values inputs) {
  require_floats("detection_output", descriptions(inputs));
  require_at_least("number of classes", operation.classes, 1);
  require_at_least("keep_top_k", operation.keep_top_k, 0);
  require_at_least("top_k", operation.top_k, -1);
  const extent items = inputs[0].shape().batch();
  require_rank("priors", inputs[2].shape(), 3);
  const extent count = inputs[2].size(2) / 4;
  require_shape("priors", inputs[2].shape(), {inputs[2].size(0) == 1 ? extent(1) : items, 2, 4 * count});
  const std::int64_t kinds = operation.share_location ? 1 : operation.classes;
  require_shape("locations", inputs[0].shape(), {items, 4 * count * kinds});
  require_shape("scores", inputs[1].shape(), {items, count * operation.classes});

  const value locations = finite(inputs[0]).reshaped({items, count, kinds, 4}).then(permute{{0, 2, 1, 3}});
  const value boxes = decoded(operation, locations, inputs[2]);
  const value scores =
      inputs[1].reshaped({items, count, operation.classes}).then(permute{{0, 2, 1}}).to(data_types::f32);
  const value is_object =
      apply(eltwise_mode::not_equal, graph.counting(data_types::i64, {operation.classes, 1}),
            operation.background_class);
  const ranking ranked = suppressed(
      operation.clip ? clamped(boxes, 0, 1) : boxes, scores, is_object & (scores > operation.score_threshold),
      operation.top_k < 0 ? count : extent(operation.top_k),
      {.iou_threshold = operation.iou_threshold, .limit = operation.keep_top_k});

  const extent per_class = ranked.order.size(-1);
  const extents all{items, operation.classes * per_class};
  const value survivors = where(ranked.is_kept, ranked.scores, -infinity).reshaped(all);
  const value best = best_places(survivors, std::min<extent>(operation.keep_top_k, all[1]));
  const value best_scores = elements_at(survivors, best);
  const value rows =
      numbered_rows(best_scores > -infinity, {(best / per_class).to(data_types::f32).then(unsqueeze{{-1}}),
                                              best_scores.then(unsqueeze{{-1}}),
                                              boxes_at(ranked.boxes.reshaped(joined({all, {4}})), best)});
  return rows.then(border{.pads = {0, operation.keep_top_k - best.size(1)}, .value = -1, .axes = {1}});
}

// proposal

value expand(const proposal& operation, composer& graph, values inputs) {
  require_floats("proposal", descriptions(inputs));
  require_at_least("pre_nms_top_k", operation.pre_nms_top_k, 1);
  require_at_least("post_nms_top_k", operation.post_nms_top_k, 0);
  const extents shape = inputs[0].shape();
  require_rank("scores", shape, 4);
  const std::int64_t kinds = std::ssize(operation.ratios) * std::ssize(operation.scales);
  require_shape("scores", shape, {shape[0], 2 * kinds, shape[2], shape[3]});
  require_shape("deltas", inputs[1].shape(), {shape[0], 4 * kinds, shape[2], shape[3]});
  require_shape("image", inputs[2].shape(), {inputs[2].shape().batch() == 1 ? extent(1) : shape[0], 3});
  const value anchors = anchors_of(operation, graph, shape);
  const extent count = anchors.size(0);
  require_at_least("number of anchors", count, 1);

  const permute features_last{{0, 2, 3, 1}};
  const value scores =
      inputs[0].sliced(1, kinds, kinds).then(features_last).reshaped({shape[0], count}).to(data_types::f32);
  const value deltas = finite(inputs[1].then(features_last).reshaped({shape[0], count, 4}));
  const value image = finite(inputs[2]).then(unsqueeze{{1}});
  const value last_pixel =
      elements_at(image, graph.table(data_types::i32, {4}, {},
                                     [](auto, std::int64_t place) { return 1 - place % 2; })) -
      1;
  const value boxes =
      clamped(shifted_and_scaled(lower_half(anchors), upper_half(anchors) - lower_half(anchors) + 1, deltas),
              0, last_pixel);
  const value is_large =
      (upper_half(boxes) - lower_half(boxes) + 1 >= image.sliced(-1, 2) * operation.min_size)
          .then(reduce{reduce_mode::all, {-1}, false});

  const ranking ranked = suppressed(
      boxes, scores, is_large & equals(scores, scores), operation.pre_nms_top_k,
      {.iou_threshold = operation.iou_threshold, .pixel_offset = 1, .limit = operation.post_nms_top_k});
  const value places = marked_places(ranked.is_kept, operation.post_nms_top_k);
  return numbered_rows(places >= 0, {boxes_at(ranked.boxes, places)}).reshaped({places.shape().count(), 5});
}

}  // namespace clinfer::ops::rules
