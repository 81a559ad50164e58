// Operators that read between elements, or work on boxes.
#include <algorithm>
#include <array>

#include "import/compositions.hpp"
#include "import/onnx/layers.hpp"
#include "import/onnx/node_context.hpp"
#include "import/onnx/operators.hpp"
#include "import/selections.hpp"

namespace clinfer::onnx {
namespace {

interpolation interpolation_of(node_context& node) {
  using enum interpolation;
  return node.choice<interpolation>("mode", {{"nearest", nearest}, {"linear", linear}, {"cubic", cubic}});
}

value scaled_asymmetrically(node_context& node, value data, value scales, interpolation mode,
                            rounding_mode rounding) {
  const resample operation{.mode = mode, .coordinates = coordinate_mode::asymmetric, .rounding = rounding};
  return node.add(operation, {data, node.constant(integers{}), scales});
}

value scales_attribute(node_context& node) {
  const auto scales = node.required<std::vector<float>>("scales");
  return node.constant(host_tensor::from_reals(data_types::f32, {std::ssize(scales)},
                                               std::vector<double>(scales.begin(), scales.end())));
}

// Upsample, and the first Resize.
void scale_axes(node_context& node) {
  const value data = node.input(0);
  const value scales = node.opset() < 9 ? scales_attribute(node) : node.input(1);
  const interpolation mode = interpolation_of(node);
  if (mode != interpolation::nearest) {
    node.output(scaled_asymmetrically(node, data, scales, mode, rounding_mode::floor));
    return;
  }
  // Positions round up along an axis that shrinks, and down along one that grows.
  const value shrunk =
      scaled_asymmetrically(node, data, node.apply(eltwise_mode::min, scales, 1), mode, rounding_mode::ceil);
  node.output(scaled_asymmetrically(node, shrunk, node.apply(eltwise_mode::max, scales, 1), mode,
                                    rounding_mode::floor));
}

void resize(node_context& node) {
  if (node.opset() < 11) {
    scale_axes(node);
    return;
  }
  using enum coordinate_mode;
  using enum rounding_mode;
  using enum aspect_mode;
  const resample operation{
      .mode = interpolation_of(node),
      .axes = node.list("axes"),
      .coordinates = node.choice<coordinate_mode>("coordinate_transformation_mode",
                                                  {{"half_pixel", half_pixel},
                                                   {"half_pixel_symmetric", half_pixel_symmetric},
                                                   {"pytorch_half_pixel", pytorch_half_pixel},
                                                   {"align_corners", align_corners},
                                                   {"asymmetric", asymmetric},
                                                   {"tf_half_pixel_for_nn", tf_half_pixel_for_nn},
                                                   {"tf_crop_and_resize", tf_crop_and_resize}}),
      .rounding = node.choice<rounding_mode>("nearest_mode", {{"round_prefer_floor", round_prefer_floor},
                                                              {"round_prefer_ceil", round_prefer_ceil},
                                                              {"floor", floor},
                                                              {"ceil", ceil}}),
      .aspect = node.choice<aspect_mode>(
          "keep_aspect_ratio_policy",
          {{"stretch", stretch}, {"not_larger", not_larger}, {"not_smaller", not_smaller}}),
      .cubic_coefficient = node.real("cubic_coeff_a", -0.75F),
      .exclude_outside = node.flag("exclude_outside"),
      .antialias = node.flag("antialias"),
      .outside_value = node.real("extrapolation_value", 0)};
  std::vector<value> inputs = node.inputs_with_gaps(1, 4);
  // Converters leave anything in a region that is not used.
  if (inputs.size() > 1 && operation.coordinates != tf_crop_and_resize) inputs[1] = node.constant(integers{});
  node.output(operation, inputs);
}

void sample_grid(node_context& node) {
  using enum interpolation;
  using enum grid_padding;
  const grid_sample operation{
      node.choice<interpolation>("mode", {{"linear", linear},
                                          {"bilinear", linear},
                                          {"nearest", nearest},
                                          {"cubic", cubic},
                                          {"bicubic", cubic}}),
      node.choice<grid_padding>("padding_mode",
                                {{"zeros", zeros}, {"border", edge}, {"reflection", reflection}}),
      node.flag("align_corners")};
  node.output(operation, {node.input(0), node.input(1)});
}

// Grids list x first.
value reversed(node_context& node, value lists, std::int64_t axis = 0) {
  return node.add(crop{{-1}, {-to_the_end}, {axis}, {-1}}, {lists});
}

// A row for each place of a box of up to three axes, in row-major order. Sizes and rows list x first.
value coordinates_within(node_context& node, value sizes) {
  using enum eltwise_mode;
  const value up_to_three =
      joined(node, {1, sliced(node, sizes, 0, 0, 1), product_of(node, sliced(node, sizes, 0, 0, 2))});
  const value places = unsqueezed(node, positions(node, product_of(node, sizes)), {1});
  return node.apply(mod, node.apply(div, places, sliced(node, up_to_three, 0, 0, dimensions_of(node, sizes))),
                    sizes);
}

void affine_grid(node_context& node) {
  using enum eltwise_mode;
  const value transform = node.input(0);
  const value space = sliced(node, node.input(1), 0, 2, to_the_end);
  const value rank = dimensions_of(node, space);
  const value sizes = reversed(node, space);
  const value coordinates = coordinates_within(node, sizes);

  const value last = node.apply(sub, sizes, 1);
  const value centred = node.apply(sub, node.apply(prod, coordinates, 2), last);
  const value extent = node.flag("align_corners") ? node.apply(max, last, 1) : sizes;
  const value points =
      node.apply(div, node.convert(centred, data_types::f32), node.convert(extent, data_types::f32));
  const value homogeneous = node.add(border{.pads = {0, 0, 0, 1}, .value = 1}, {points});
  const value moved = node.add(gemm{.transpose_b = true}, {homogeneous, transform});
  node.output(
      reshaped(node, node.convert(moved, transform.type), {size_along(node, transform, 0), space, rank}));
}

// Where a convolution reads its input.
struct tap_places {
  value result_space;
  value coordinates;  // (taps, places, axes), with x first.
};

tap_places taps_of(node_context& node, const convolution& window, value space, value taps) {
  using enum eltwise_mode;
  if (window.auto_pad != auto_pad_mode::none) node.refuse("auto_pad");
  const window_path path =
      path_of(node, window, space, taps, [](value list, std::int64_t /*neutral*/) { return list; });

  const auto spaced = [&](value sizes, value steps) {
    return node.apply(prod, coordinates_within(node, reversed(node, sizes)), reversed(node, steps));
  };
  const value corners = node.apply(sub, spaced(path.places, path.strides), reversed(node, path.pads));
  return {path.places, node.apply(sum, unsqueezed(node, spaced(taps, path.dilations), {1}), corners)};
}

// It samples a column for each place, as im2col does, and multiplies the weights by them.
void deformed_convolution(node_context& node) {
  using enum eltwise_mode;
  const value data = node.input(0);
  const value weights = node.input(1);
  const convolution window = convolution_of(node, weights);
  const std::int64_t sets = node.integer("offset_group", 1);
  require(sets > 0 && window.groups > 0, "group and offset_group must be positive");
  const value space = dimensions_of(node, data, 2);
  const auto [result_space, regular] = taps_of(node, window, space, dimensions_of(node, weights, 2));
  const value batch = size_along(node, data, 0);
  const value items = node.apply(prod, batch, static_cast<double>(sets));
  const value taps = size_along(node, regular, 0);
  const value places = size_along(node, regular, 1);
  const value rank = dimensions_of(node, space);
  const auto by_tap = [&](value given, std::initializer_list<list_part> dimensions) {
    return reshaped(node, node.add(reshape{}, {given, joined(node, {0, 0, result_space})}), dimensions);
  };

  const value offsets =
      node.add(permute{{0, 1, 3, 2}}, {by_tap(node.widen(node.input(2)), {items, taps, rank, places})});
  const value points = node.apply(sum, reversed(node, offsets, 3), node.convert(regular, offsets.type));
  const value sizes = node.convert(reversed(node, space), points.type);
  const value grid = node.apply(
      div, node.apply(sum, node.apply(prod, points, 2), node.apply(sub, node.scalar(sizes.type, 1), sizes)),
      sizes);
  // The grid needs as many axes as the data.
  const value spare_axes = ones_like(node, sliced(node, space, 0, 1, to_the_end));
  const value features = node.apply(div, size_along(node, data, 1), static_cast<double>(sets));
  const value samples = node.add(
      grid_sample{}, {reshaped(node, data, {items, features, space}),
                      reshaped(node, grid, {items, spare_axes, node.apply(prod, taps, places), rank})});
  value columns = reshaped(node, samples, {items, features, taps, places});
  if (const auto mask = node.optional_input(4))
    columns = node.apply(prod, columns, by_tap(*mask, {items, 1, taps, places}));

  const value depth = product_of(node, dimensions_of(node, weights, 1));
  const value sums = node.add(gemm{}, {reshaped(node, weights, {window.groups, -1, depth}),
                                       reshaped(node, columns, {batch, window.groups, depth, places})});
  const value outputs = size_along(node, weights, 0);
  value result = reshaped(node, sums, {batch, outputs, places});
  if (const auto bias = node.optional_input(3))
    result = node.apply(sum, result, reshaped(node, *bias, {outputs, 1}));
  node.output(reshaped(node, result, {batch, outputs, result_space}));
}

void pool_regions(node_context& node) {
  const auto size = node.required<integers>("pooled_shape");
  require(size.size() == 2, "pooled_shape has {} entries; expected 2", size.size());
  const value data = node.input(0);
  const value regions = node.input(1);
  const value items = node.convert(sliced(node, regions, 1, 0, 1), data_types::i64);
  const value checked =
      node.add(concatenation{1}, {node.convert(checked_batch_items(node, items, data), regions.type),
                                  sliced(node, regions, 1, 1, to_the_end)});
  node.output(roi_pooling{roi_mode::max, size[0], size[1], node.real("spatial_scale", 1)}, {data, checked});
}

void align_regions(node_context& node) {
  const roi_align operation{
      .mode = node.choice<roi_mode>("mode", {{"avg", roi_mode::average}, {"max", roi_mode::max}}),
      .height = node.integer("output_height", 1),
      .width = node.integer("output_width", 1),
      .spatial_scale = node.real("spatial_scale", 1),
      .sampling_ratio = node.integer("sampling_ratio", 0),
      .half_pixel =
          node.opset() >= 16 && node.choice<bool>("coordinate_transformation_mode",
                                                  {{"half_pixel", true}, {"output_half_pixel", false}})};
  const value data = node.input(0);
  node.output(operation, {data, node.input(1), checked_batch_items(node, node.input(2), data)});
}

void suppress_overlaps(node_context& node) {
  const value rows =
      node.add(non_max_suppression{.centered = node.flag("center_point_box")}, node.inputs_with_gaps(2, 5));
  node.output(sliced(node, rows, 0, 0, count_of_used_rows(node, rows)));
}

constexpr auto sampling_rows = std::to_array<operator_row>({
    {"AffineGrid", affine_grid, 20},
    {"DeformConv", deformed_convolution, 19, "One to three spatial axes."},
    {"GridSample", sample_grid, 16},
    {"MaxRoiPool", pool_regions, 1},
    {"NonMaxSuppression", suppress_overlaps, 10},
    {"Resize", resize, 10},
    {"RoiAlign", align_regions, 10},
    {"Upsample", scale_axes, 7},
});

}  // namespace

std::span<const operator_row> sampling_operators() {
  return sampling_rows;
}

}  // namespace clinfer::onnx
