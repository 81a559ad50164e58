// Operations that read between elements, or work on boxes.
#include <algorithm>

#include "core/checked.hpp"
#include "import/compositions.hpp"
#include "import/openvino/layer_context.hpp"
#include "import/openvino/operations.hpp"
#include "import/selections.hpp"

namespace clinfer::openvino {
namespace {

// `goal` holds either sizes or scales.
value resized(layer_context& node, const resample& operation, value data, value goal) {
  const value none = node.constant(integers{});
  return is_real(goal) ? node.add(operation, {data, none, goal})
                       : node.add(operation, {data, none, none, goal});
}

value resized_sizes(layer_context& node, const resample& operation, value data) {
  const value all = dimensions_of(node, data);
  return operation.axes.empty() ? all : node.add(gather{}, {all, node.constant(operation.axes)});
}

constexpr float scale_margin = 1e-6F;

// OpenVINO leaves an axis alone if its scale is too slight to change its size.
value effective_scales(layer_context& node, value scales, value sizes) {
  using enum eltwise_mode;
  const value present = node.convert(sizes, data_types::f32);
  const value scaled =
      node.apply(activation_func::floor, node.apply(prod, present, node.apply(sum, scales, scale_margin)));
  return node.where(node.apply(equal, scaled, present), node.scalar(data_types::f32, 1), scales);
}

// The `simple` mode rounds up along an axis that shrinks, and down along one that grows.
value resized_simply(layer_context& node, resample operation, value data, value goal) {
  const value present = is_real(goal) ? node.scalar(goal.type, 1) : resized_sizes(node, operation, data);
  operation.rounding = rounding_mode::ceil;
  data = resized(node, operation, data, node.apply(eltwise_mode::min, goal, present));
  operation.rounding = rounding_mode::floor;
  return resized(node, operation, data, is_real(goal) ? node.apply(eltwise_mode::max, goal, present) : goal);
}

void interpolate(layer_context& node) {
  using enum interpolation;
  using enum coordinate_mode;
  using enum rounding_mode;
  node.allow_flag("antialias", false, false);
  node.allow_zeros("pads_begin");
  node.allow_zeros("pads_end");
  resample operation{
      .mode = node.choice<interpolation>(
          "mode", {{"nearest", nearest}, {"linear", linear}, {"linear_onnx", linear}, {"cubic", cubic}}),
      .cubic_coefficient = node.real("cube_coeff", -0.75),
      .scale_margin = scale_margin};
  std::optional<rounding_mode> rounding;
  value goal = node.list_input(1);
  if (node.opset() == 1) {
    operation.axes = node.list("axes");
    operation.coordinates = node.flag("align_corners", true) ? align_corners : asymmetric;
  } else {
    const std::size_t scales = node.opset() < 11 ? 2 : 1;
    node.input(scales);
    if (node.choice<bool>("shape_calculation_mode", {{"sizes", false}, {"scales", true}})) {
      goal = node.convert(node.input(scales), data_types::f32);
    }
    if (node.input_count() > scales + 1) operation.axes = node.constant_list(scales + 1, "the axes");
    operation.coordinates = node.choice<coordinate_mode>("coordinate_transformation_mode",
                                                         {{"half_pixel", half_pixel},
                                                          {"pytorch_half_pixel", pytorch_half_pixel},
                                                          {"asymmetric", asymmetric},
                                                          {"tf_half_pixel_for_nn", tf_half_pixel_for_nn},
                                                          {"align_corners", align_corners}});
    rounding =
        node.choice<std::optional<rounding_mode>>("nearest_mode", {{"round_prefer_floor", round_prefer_floor},
                                                                   {"round_prefer_ceil", round_prefer_ceil},
                                                                   {"floor", floor},
                                                                   {"ceil", ceil},
                                                                   {"simple", std::nullopt}});
  }
  operation.rounding = rounding.value_or(floor);
  const bool is_simple = operation.mode == nearest && !rounding;
  const value data = node.input(0);
  if (is_real(goal)) goal = effective_scales(node, goal, resized_sizes(node, operation, data));
  node.output(is_simple ? resized_simply(node, operation, data, goal) : resized(node, operation, data, goal));
}

void sample_grid(layer_context& node) {
  using enum interpolation;
  using enum grid_padding;
  const grid_sample operation{
      node.choice<interpolation>("mode", {{"bilinear", linear}, {"nearest", nearest}, {"bicubic", cubic}}),
      node.choice<grid_padding>("padding_mode",
                                {{"zeros", zeros}, {"border", edge}, {"reflection", reflection}}),
      node.flag("align_corners")};
  node.output(operation, {node.input(0), node.input(1)});
}

void align_regions(layer_context& node) {
  node.allow("mode", {"avg"});
  const roi_align operation{
      .height = node.integer("pooled_h"),
      .width = node.integer("pooled_w"),
      .spatial_scale = node.real("spatial_scale"),
      .sampling_ratio = node.integer("sampling_ratio"),
      .half_pixel = node.choice<bool>("aligned_mode", {{"asymmetric", false}, {"half_pixel_for_nn", true}})};
  const value data = node.input(0);
  node.output(operation, {data, node.input(1),
                          checked_batch_items(node, node.convert(node.input(2), data_types::i64), data)});
}

void pool_regions(layer_context& node) {
  node.allow("method", {"max"});
  node.ignore({"output_size", "output_roi"});  // They repeat the next two.
  const roi_pooling operation{.height = node.integer("pooled_h"),
                              .width = node.integer("pooled_w"),
                              .spatial_scale = node.real("spatial_scale")};
  node.output(operation, {node.input(0), node.input(1)});
}

// Darknet's [reorg], which moves the elements as if the input had another shape.
void reorganise(layer_context& node) {
  using enum eltwise_mode;
  const integers strides = node.list("stride");
  require(!strides.empty() && strides.front() > 0, "the stride must be positive");
  const value data = node.input(0);
  const value block = joined(node, {strides.front()});
  const value batch = size_along(node, data, 0);
  const value space = dimensions_of(node, data, 2);
  const value taken_for = reshaped(node, data, {batch, -1, node.apply(prod, space, block)});
  node.output(reshaped(node, node.add(space_to_depth{strides.front()}, {taken_for}),
                       {batch, -1, node.apply(div, space, block)}));
}

value vector_of(layer_context& node, const std::vector<double>& numbers) {
  return node.constant(host_tensor::from_reals(data_types::f32, {std::ssize(numbers)}, numbers));
}

std::vector<float> variances_of(layer_context& node) {
  const std::vector<float> given = node.reals("variance");
  require(given.size() <= 1 || given.size() == 4, "variance has {} entries; expected 1 or 4", given.size());
  return given.empty() ? std::vector{0.1F} : given;
}

// Older converters copied Caffe's parameters, with zero for those that a model does not set.
void allow_unset(layer_context& node, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    if (node.number(name, 0) != 0) node.refuse(fmt::format("{} = {}", name, node.required(name)));
  }
}

void priors(layer_context& node) {
  allow_unset(node, {"img_h", "img_w", "img_size", "step_h", "step_w"});
  for (const std::string_view name : {"density", "fixed_ratio", "fixed_size"}) node.allow(name, {""});
  node.allow_flag("scale_all_sizes", true, true);
  node.allow_flag("min_max_aspect_ratios_order", true, true);
  const float step = node.real("step", 0);
  const float offset = node.real("offset", 0);
  const prior_box operation{.min_sizes = node.reals("min_size"),
                            .max_sizes = node.reals("max_size"),
                            .aspect_ratios = node.reals("aspect_ratio"),
                            .flip = node.flag("flip"),
                            .clip = node.flag("clip"),
                            .variance = variances_of(node),
                            .step_width = step,
                            .step_height = step,
                            .offset = step == 0 ? 0.5F : offset};
  // The primitive reads the shapes of tensors, and the inputs are sizes.
  const auto shaped = [&](std::size_t index) {
    return filled(node, data_types::f32, 0, joined(node, {1, 1, node.list_input(index)}));
  };
  node.output(squeeze{{0}}, {node.add(operation, {shaped(0), shaped(1)})});
}

// Every box has the coordinates x1, y1, x2, y2, and so has each vector here.
void clustered_priors(layer_context& node) {
  using enum eltwise_mode;
  allow_unset(node, {"img_h", "img_w", "img_size"});
  node.ignore({"flip"});  // It concerns aspect ratios, and these boxes have none.
  const std::vector<float> widths = node.reals("width");
  const std::vector<float> heights = node.reals("height");
  require(widths.size() == heights.size(), "it has {} widths and {} heights", widths.size(), heights.size());
  std::vector<double> corners;
  for (std::size_t box = 0; box < widths.size(); ++box) {
    for (const double side : {-0.5, 0.5})
      corners.insert(corners.end(), {side * widths[box], side * heights[box]});
  }
  const auto per_coordinate = [&](value y_and_x, std::int64_t axis) {
    return node.convert(node.add(gather{axis}, {y_and_x, node.constant(integers{1, 0, 1, 0})}),
                        data_types::f32);
  };
  const value grid = node.list_input(0);
  const value image = per_coordinate(node.list_input(1), 0);
  const value cells = unsqueezed(node, positions(node, product_of(node, grid)), {1, 2});
  const value columns = sliced(node, grid, 0, 1, 2);
  const value places = per_coordinate(
      node.add(concatenation{2}, {node.apply(div, cells, columns), node.apply(mod, cells, columns)}), 2);

  const float step = node.real("step", 0);
  const auto step_along = [&](std::string_view name) -> double {
    const float given = node.real(name, 0);
    return given != 0 ? given : step;
  };
  const double step_x = step_along("step_w");
  const double step_y = step_along("step_h");
  const value steps = step_x == 0 && step_y == 0 ? node.apply(div, image, per_coordinate(grid, 0))
                                                 : vector_of(node, {step_x, step_y, step_x, step_y});
  const value centres = node.apply(prod, node.apply(sum, places, node.real("offset")), steps);
  value boxes =
      node.apply(div, node.apply(sum, centres, reshaped(node, vector_of(node, corners), {-1, 4})), image);
  if (node.flag("clip", true)) boxes = node.add(activation{activation_func::clamp, 0, 1}, {boxes});

  const std::vector<float> variance = variances_of(node);
  const value variances = node.add(
      broadcast{}, {vector_of(node, {variance.begin(), variance.end()}), dimensions_of(node, boxes)});
  node.output(reshaped(node, node.add(concatenation{0}, {boxes, variances}), {2, -1}));
}

// Newer files leave it to the shapes.
std::int64_t class_count(layer_context& node) {
  if (node.text("num_classes")) return node.integer("num_classes");
  const integers& scores = node.declared_shape(1);
  const integers& anchors = node.declared_shape(2);
  require<unsupported>(!scores.empty() && !anchors.empty() && scores.back() > 0 && anchors.back() >= 4,
                       "an unknown number of classes");
  return scores.back() / (anchors.back() / 4);
}

// OpenVINO lists the detections of the whole batch together, by item and class. Then come a -1 and zeros.
value in_one_list(layer_context& node, value detections, std::int64_t classes) {
  using enum eltwise_mode;
  const value rows = reshaped(node, detections, {-1, 7});
  const value item = sliced(node, rows, 1, 0, 1);
  const value is_used = node.apply(greater_equal, item, 0);
  const value rank =
      node.apply(sum, node.apply(prod, item, static_cast<double>(classes)), sliced(node, rows, 1, 1, 2));
  const value keys = reshaped(node, node.where(is_used, rank, node.scalar(rank.type, infinity)), {-1});
  const value order = node.add(top_k{.largest = false}, {keys, dimensions_of(node, keys)});
  const value sorted = node.add(gather{}, {node.where(is_used, rows, node.scalar(rows.type, 0)), order});
  const value used = node.add(reduce{}, {node.convert(is_used, data_types::i64)});
  const value is_end =
      node.apply(equal, unsqueezed(node, positions(node, dimensions_of(node, keys)), {1}), used);
  return unsqueezed(node, node.where(is_end, vector_of(node, {-1, 0, 0, 0, 0, 0, 0}), sorted), {0, 1});
}

void detect(layer_context& node) {
  node.allow_flag("normalized", true, false);
  node.allow_flag("decrease_label_id", false, false);
  // They concern boxes in pixels, and the form with five inputs.
  node.ignore({"input_height", "input_width", "objectness_score"});
  // Older converters also copied what Caffe does with the results, and its threshold's decay, which 1 turns
  // off.
  node.ignore({"visualize", "visualize_threshold", "save_file", "output_directory", "output_name_prefix",
               "output_format", "label_map_file", "name_size_file", "num_test_image", "prob", "resize_mode",
               "height", "width", "height_scale", "width_scale", "pad_mode", "pad_value", "interp_mode"});
  if (node.number("eta", 1) != 1) allow_unset(node, {"eta"});
  const integers kept = node.list("keep_top_k");
  require(!kept.empty(), "the attribute keep_top_k is missing");
  if (kept.front() <= 0) node.refuse("no limit in keep_top_k");
  const detection_output operation{
      .classes = class_count(node),
      .keep_top_k = kept.front(),
      .share_location = node.flag("share_location", true),
      .background_class = node.integer("background_label_id", 0),
      .iou_threshold = node.real("nms_threshold"),
      .top_k = node.integer("top_k", -1),
      .score_threshold = node.real("confidence_threshold", 0),
      .code = node.choice<box_code>("code_type",
                                    {{"caffe.PriorBoxParameter.CORNER", box_code::corner},
                                     {"caffe.PriorBoxParameter.CENTER_SIZE", box_code::center_size}}),
      .variance_in_locations = node.flag("variance_encoded_in_target"),
      .clip = node.flag("clip_before_nms")};
  // Priors whose variances are not needed come without them.
  const value anchors =
      operation.variance_in_locations ? node.add(broadcast{{1, 2, 1}}, {node.input(2)}) : node.input(2);
  value rows = node.convert(node.add(operation, {node.input(0), node.input(1), anchors}), data_types::f32);
  if (node.flag("clip_after_nms")) {
    const value boxes = node.add(activation{activation_func::clamp, 0, 1}, {sliced(node, rows, 2, 3, 7)});
    rows = node.add(concatenation{2}, {sliced(node, rows, 2, 0, 3), boxes});
  }
  node.output(node.convert(in_one_list(node, rows, operation.classes), node.input(0).type));
}

// Each region's features are a box, whose first two are a position, an objectness and the classes' scores.
void activate_regions(layer_context& node) {
  node.ignore({"anchors"});  // They are for whoever decodes the boxes.
  const value data = node.input(0);
  const bool has_softmax = node.flag("do_softmax", true);
  const std::int64_t masked = std::ssize(node.list("mask"));
  const std::int64_t all = node.integer("num");
  const std::int64_t box = node.integer("coords");
  require(box >= 2, "coords is {}; expected at least 2", box);
  const std::int64_t scores = checked_sum(box, 1);
  const value regions =
      reshaped(node, data,
               {size_along(node, data, 0), has_softmax ? all : masked,
                checked_sum(scores, node.integer("classes")), dimensions_of(node, data, 2)});
  const auto part = [&](std::int64_t start, std::int64_t end) {
    return sliced(node, regions, 2, start, end);
  };
  const auto squashed = [&](value x) { return node.apply(activation_func::logistic, x); };
  const value classes = part(scores, to_the_end);
  const value result =
      node.add(concatenation{2}, {squashed(part(0, 2)), part(2, box), squashed(part(box, scores)),
                                  has_softmax ? node.add(softmax{2}, {classes}) : squashed(classes)});

  const std::int64_t first = node.integer("axis", 1);
  const std::int64_t last = node.integer("end_axis", 3);
  const value after = dimensions_of(node, data, last == -1 ? to_the_end : checked_sum(last, 1));
  node.output(has_softmax ? reshaped(node, result, {dimensions_of(node, data, 0, first), -1, after})
                          : reshaped(node, result, {dimensions_of(node, data)}));
}

void suppress_overlaps(layer_context& node) {
  if (node.input_count() > 5 && node.constant_number(5, "soft_nms_sigma") != 0) node.refuse("soft_nms_sigma");
  non_max_suppression operation{
      .score_threshold = 0,
      .centered = node.choice<bool>("box_encoding", {{"corner", false}, {"center", true}})};
  std::vector<value> inputs{node.input(0), node.input(1)};
  while (inputs.size() < std::min<std::size_t>(node.input_count(), 5))
    inputs.push_back(node.input(inputs.size()));
  const data_types type = node.type("output_type", data_types::i64);
  value rows = node.add(operation, inputs);
  const value count = count_of_used_rows(node, rows);
  if (node.opset() >= 5) rows = sliced(node, rows, 0, 0, count);
  const auto scores = [&] { return node.add(gather_nd{}, {node.input(1), rows}); };
  if (node.flag("sort_result_descending", true)) {
    const value is_used = node.apply(eltwise_mode::less, positions(node, size_along(node, rows, 0)), count);
    const value keys = node.where(is_used, scores(), node.scalar(node.input(1).type, -infinity));
    rows = node.add(gather{}, {rows, node.add(top_k{}, {keys, dimensions_of(node, keys)})});
  }
  // The older versions fill their result up with -1. The oldest have room for no more rows than boxes.
  if (node.opset() < 4) rows = sliced(node, rows, 0, 0, size_along(node, node.input(0), 1));
  node.output(node.convert(rows, type));
  if (node.opset() < 5) return;
  node.output(node.add(concatenation{1}, {node.convert(sliced(node, rows, 1, 0, 2), data_types::f32),
                                          node.convert(unsqueezed(node, scores(), {1}), data_types::f32)}),
              1);
  node.output(node.convert(count, type), 2);
}

// An item's proposals are followed by a row that starts with -1, and then by zeros.
void propose_regions(layer_context& node) {
  using enum eltwise_mode;
  node.allow("framework", {""});
  node.allow_flag("clip_before_nms", true, true);
  node.allow_flag("normalize", false, false);
  node.ignore({"clip_after_nms"});  // The boxes lie within the image by then.
  for (const std::string_view name : {"box_size_scale", "box_coordinate_scale"}) {
    if (node.number(name, 1) != 1) node.refuse(fmt::format("{} = {}", name, node.required(name)));
  }
  const integers& facts = node.declared_shape(2);
  if (!facts.empty() && facts.back() > 3) node.refuse("a scale for each axis of the image");
  const proposal operation{.ratios = node.reals("ratio"),
                           .scales = node.reals("scale"),
                           .base_size = node.real("base_size"),
                           .feature_stride = node.real("feat_stride"),
                           .min_size = node.real("min_size"),
                           .iou_threshold = node.real("nms_thresh"),
                           .pre_nms_top_k = node.integer("pre_nms_topn"),
                           .post_nms_top_k = node.integer("post_nms_topn")};
  const value found =
      node.add(operation, {node.input(0), node.input(1), reshaped(node, node.input(2), {-1, 3})});
  const value rows = reshaped(node, found, {size_along(node, node.input(0), 0), operation.post_nms_top_k, 5});
  const value is_spare = node.apply(less, sliced(node, rows, 2, 0, 1), 0);
  const value is_end =
      node.apply(equal, node.add(cumulative_sum{1}, {node.convert(is_spare, data_types::i32)}), 1);
  const value filling =
      node.where(is_end, vector_of(node, {-1, 0, 0, 0, 0}), node.scalar(data_types::f32, 0));
  node.output(node.convert(reshaped(node, node.where(is_spare, filling, rows), {-1, 5}), node.input(0).type));
}

// The first and last element of each bin, as (regions, bins). `column` is 1 for x and 2 for y. Corners are
// rounded before they are scaled, as in R-FCN.
std::pair<value, value> bins_along(layer_context& node, value regions, std::int64_t column,
                                   std::int64_t bins) {
  using enum eltwise_mode;
  const auto corner = [&](std::int64_t place, double shift) {
    const value given = sliced(node, regions, 1, place, place + 1);
    const value size =
        node.apply(activation_func::floor, node.apply(sum, node.apply(activation_func::abs, given), 0.5));
    const value rounded = node.apply(prod, size, node.apply(activation_func::sign, given));
    return node.apply(prod, node.apply(sum, rounded, shift), node.real("spatial_scale"));
  };
  const value start = corner(column, 0);
  const value length = node.apply(max, node.apply(sub, corner(column + 2, 1), start), 0.1);
  const value step = node.apply(div, length, static_cast<double>(bins));
  const value numbers = node.convert(positions(node, joined(node, {bins})), data_types::f32);
  const auto edge = [&](value number) { return node.apply(sum, node.apply(prod, number, step), start); };
  return {node.apply(activation_func::floor, edge(numbers)),
          node.apply(sub, node.apply(activation_func::ceil, edge(node.apply(sum, numbers, 1))), 1)};
}

// Each bin becomes a region, in a batch item that holds the bin's own features.
void pool_regions_by_position(layer_context& node) {
  using enum eltwise_mode;
  node.allow("mode", {"average"});
  node.ignore({"spatial_bins_x", "spatial_bins_y"});  // They concern the other mode.
  const std::int64_t side = node.integer("group_size", 1);
  const std::int64_t features = node.integer("output_dim");
  require(side > 0 && features > 0, "group_size and output_dim must be positive");
  const std::int64_t bins = checked_product(side, side);
  const value data = node.input(0);
  const value space = dimensions_of(node, data, 2);
  const value by_bin = node.add(permute{{0, 2, 1, 3, 4}},
                                {reshaped(node, data, {size_along(node, data, 0), features, bins, space})});

  const value regions = node.convert(node.input(1), data_types::f32);
  const value grid = joined(node, {size_along(node, regions, 0), side, side});
  const auto spread = [&](value list, const integers& axes) {
    return unsqueezed(node, node.add(broadcast{}, {unsqueezed(node, list, axes), grid}), {3});
  };
  const value item = sliced(node, regions, 1, 0, 1);
  const value own_item = node.apply(sum, node.apply(prod, item, static_cast<double>(bins)),
                                    node.convert(positions(node, joined(node, {bins})), data_types::f32));
  const value items = reshaped(node, node.where(node.apply(less, item, 0), item, own_item), {grid, 1});
  const auto [first_x, last_x] = bins_along(node, regions, 1, side);
  const auto [first_y, last_y] = bins_along(node, regions, 2, side);
  const value boxes = node.add(concatenation{3}, {items, spread(first_x, {1}), spread(first_y, {2}),
                                                  spread(last_x, {1}), spread(last_y, {2})});
  const value pooled =
      node.add(roi_pooling{roi_mode::average},
               {reshaped(node, by_bin, {-1, features, space}), reshaped(node, boxes, {-1, 5})});
  node.output(permute{{0, 3, 1, 2}}, {reshaped(node, pooled, {grid, features})});
}

constexpr auto vision_rows = std::to_array<operation_row>({
    {"DetectionOutput", detect, {1, 8}},
    {"GridSample", sample_grid, {9}},
    {"Interpolate", interpolate, {1, 4, 11}},
    {"NonMaxSuppression", suppress_overlaps, {1, 3, 4, 5, 9}},
    {"PSROIPooling", pool_regions_by_position},
    {"PriorBox", priors, {1, 8}},
    {"PriorBoxClustered", clustered_priors},
    {"Proposal", propose_regions, {1, 4}},
    {"ROIAlign", align_regions, {3, 9}},
    {"ROIPooling", pool_regions, {1, 2}},
    {"RegionYolo", activate_regions},
    {"ReorgYolo", reorganise, {1, 2}},
});

}  // namespace

std::span<const operation_row> vision_operations() {
  return vision_rows;
}

}  // namespace clinfer::openvino
