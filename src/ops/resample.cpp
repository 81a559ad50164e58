// Resizing: indices and weights come from the host, one axis at a time.
#include <algorithm>
#include <cmath>

#include "ops/operands.hpp"
#include "ops/rules.hpp"

namespace clinfer::ops::rules {
namespace {

// How one axis is resized. The scale is `grown / base`, which keeps a ratio of sizes exact.
struct resized_axis {
  std::int64_t axis = 0;
  double input = 0;
  double output = 0;
  double grown = 1;
  double base = 1;
  double region_start = 0;
  double region_end = 1;

  double scale() const { return grown / base; }
  std::int64_t size() const { return static_cast<std::int64_t>(output); }
};

void share_one_scale(std::vector<resized_axis>& axes, aspect_mode aspect) {
  const resized_axis chosen = aspect == aspect_mode::not_larger
                                  ? std::ranges::min(axes, {}, &resized_axis::scale)
                                  : std::ranges::max(axes, {}, &resized_axis::scale);
  for (resized_axis& each : axes) {
    each.grown = chosen.grown;
    each.base = chosen.base;
    each.output = std::round(each.input * each.grown / each.base);
  }
}

std::vector<resized_axis> axes_of(const resample& operation, const tensor& shape) {
  const std::vector<std::size_t> listed =
      resolve_axes(operation.axes.empty() ? axis_range(0, shape.rank()) : operation.axes, shape.rank());
  const std::size_t count = listed.size();
  const bool has_sizes = !operation.sizes.empty();
  require(
      operation.scales.size() == (has_sizes ? 0 : count) && operation.sizes.size() == (has_sizes ? count : 0),
      "there are {} scales and {} sizes, but should be either for each of {} axes", operation.scales.size(),
      operation.sizes.size(), count);
  require(operation.scale_margin >= 0 && operation.scale_margin < 1,
          "scale_margin is {}, but should be from 0 to below 1", operation.scale_margin);
  const bool has_region =
      operation.coordinates == coordinate_mode::tf_crop_and_resize && !operation.region.empty();
  require(!has_region || operation.region.size() == 2 * count,
          "the region has {} numbers, but should have two for each of {} axes", operation.region.size(),
          count);

  std::vector<resized_axis> axes;
  for (std::size_t index = 0; index < count; ++index) {
    resized_axis each{.axis = static_cast<std::int64_t>(listed[index]),
                      .input = static_cast<double>(shape[listed[index]])};
    if (has_region) {
      each.region_start = operation.region[index];
      each.region_end = operation.region[count + index];
      require(std::isfinite(each.region_end - each.region_start), "the region should be finite");
    }
    if (has_sizes) {
      require_at_least("size", operation.sizes[index], 0);
      each.output = each.grown = static_cast<double>(operation.sizes[index]);
      each.base = std::max(each.input, 1.0);
    } else {
      const float factor = operation.scales[index];
      require(factor > 0 && std::isfinite(factor), "a scale is {}, but should be positive and finite",
              factor);
      each.grown = factor;
      // In f32, where 0.7 times 10 is 7.
      each.output = factor == 1
                        ? each.input
                        : std::floor(static_cast<float>(each.input * (factor + operation.scale_margin)));
    }
    axes.push_back(each);
  }
  if (has_sizes && operation.aspect != aspect_mode::stretch) share_one_scale(axes, operation.aspect);
  for (const resized_axis& each : axes) {
    require_tabulable(host_tensor::scalar(data_types::i64, each.output).integer(0));
    require(each.input > 0 || each.output == 0, "axis {} of {} has no elements to resample", each.axis,
            shape);
  }
  return axes;
}

double position_of(coordinate_mode mode, const resized_axis& axis, std::int64_t place) {
  const auto x = static_cast<double>(place);
  const double centre = (x + 0.5) * axis.base / axis.grown;
  const double last = axis.input - 1;
  const double extent = (axis.region_end - axis.region_start) * last;
  switch (mode) {
    case coordinate_mode::half_pixel: return centre - 0.5;
    case coordinate_mode::half_pixel_symmetric:
      return centre - 0.5 + (axis.input - axis.output * axis.base / axis.grown) / 2;
    case coordinate_mode::pytorch_half_pixel: return axis.output == 1 ? 0 : centre - 0.5;
    case coordinate_mode::align_corners: return axis.output == 1 ? 0 : x * last / (axis.output - 1);
    case coordinate_mode::asymmetric: return x * axis.base / axis.grown;
    // Models list the batch and the features with a scale of 1, and do not mean to shift them.
    case coordinate_mode::tf_half_pixel_for_nn: return axis.scale() == 1 ? x : centre;
    case coordinate_mode::tf_crop_and_resize:
      return axis.region_start * last + (axis.output == 1 ? extent / 2 : x * extent / (axis.output - 1));
  }
  fail("there is no coordinate mode with the number {}", static_cast<int>(mode));
}

bool subtracts_a_half(coordinate_mode mode) {
  return mode == coordinate_mode::half_pixel || mode == coordinate_mode::half_pixel_symmetric ||
         mode == coordinate_mode::pytorch_half_pixel;
}

double nearest_source(const resample& operation, const resized_axis& axis, std::int64_t place) {
  double position = position_of(operation.coordinates, axis, place);
  // Scales and regions have only f32's digits, so 3 / 0.6 must count as 5, and 1.5 / 0.6 - 0.5 as 2.
  const bool is_inexact =
      operation.sizes.empty() || operation.coordinates == coordinate_mode::tf_crop_and_resize;
  const double shift = subtracts_a_half(operation.coordinates) ? 0.5 : 0;
  if (is_inexact && position < 0x1p20) position = static_cast<float>(position + shift) - shift;
  const auto rounded = [&] {
    switch (operation.rounding) {
      case rounding_mode::round_prefer_floor: return std::ceil(position - 0.5);
      case rounding_mode::round_prefer_ceil: return std::floor(position + 0.5);
      case rounding_mode::floor: return std::floor(position);
      default: return std::ceil(position);
    }
  };
  return std::clamp(rounded(), 0.0, axis.input - 1);
}

double filter_weight(const resample& operation, double distance) {
  const double x = std::abs(distance);
  if (operation.mode == interpolation::linear) return std::max(1 - x, 0.0);
  const double a = operation.cubic_coefficient;
  if (x <= 1) return ((a + 2) * x - (a + 3)) * x * x + 1;
  return x < 2 ? a * (x - 1) * (x - 2) * (x - 2) : 0;
}

// Both are (taps, outputs).
struct filter {
  std::int64_t taps;
  std::vector<double> sources;
  std::vector<double> weights;
};

filter filter_of(const resample& operation, const resized_axis& axis) {
  const double narrowing = operation.antialias ? std::min(axis.scale(), 1.0) : 1;
  const auto radius =
      static_cast<std::int64_t>(std::ceil((operation.mode == interpolation::linear ? 1 : 2) / narrowing));
  const std::int64_t count = tensor{2 * radius, axis.size()}.count();
  require_tabulable(count);
  filter result{2 * radius, std::vector<double>(count), std::vector<double>(count)};
  for (std::int64_t place = 0; place < axis.size(); ++place) {
    const double position = position_of(operation.coordinates, axis, place);
    double total = 0;
    for (std::int64_t step = 0; step < result.taps; ++step) {
      const double source = std::floor(position) + static_cast<double>(step + 1 - radius);
      const double inside = std::clamp(source, 0.0, axis.input - 1);
      const double weight = operation.exclude_outside && source != inside
                                ? 0
                                : filter_weight(operation, (source - position) * narrowing);
      result.sources[step * axis.size() + place] = inside;
      result.weights[step * axis.size() + place] = weight;
      total += weight;
    }
    for (std::int64_t step = 0; total != 0 && step < result.taps; ++step)
      result.weights[step * axis.size() + place] /= total;
  }
  return result;
}

value filtered(const resample& operation, const resized_axis& axis, value data) {
  const composer graph = data.graph();
  const filter taps = filter_of(operation, axis);
  const tensor shape = joined({{taps.taps}, line_shape(axis.size(), axis.axis, data.rank())});
  const value sources = graph.constant(host_tensor::from_reals(data_types::i32, shape, taps.sources));
  const value weights = graph.constant(host_tensor::from_reals(data_types::f32, shape, taps.weights));
  const auto weighted = [&](value places, value factors) {
    return graph.add(take{{axis.axis}}, {data, places}).to(data_types::f32) * factors;
  };
  // A few taps are faster side by side than in a loop.
  if (taps.taps > 4) return weighted(sources, weights).then(reduce{.axes = {0}, .keep_dimensions = false});
  const auto term = [&](std::int64_t step) {
    return weighted(sources.sliced(0, step).then(squeeze{{0}}), weights.sliced(0, step).then(squeeze{{0}}));
  };
  value total = term(0);
  for (std::int64_t step = 1; step < taps.taps; ++step) total = total + term(step);
  return total;
}

bool changes_nothing(const resample& operation, const resized_axis& axis) {
  if (axis.input != axis.output || (operation.antialias && axis.scale() < 1)) return false;
  for (std::int64_t place = 0; place < axis.size(); ++place) {
    if (position_of(operation.coordinates, axis, place) != static_cast<double>(place)) return false;
  }
  return true;
}

value nearest(const resample& operation, const std::vector<resized_axis>& axes, value data) {
  take lookup;
  std::vector operands{data};
  for (const resized_axis& axis : axes) {
    lookup.axes.push_back(axis.axis);
    operands.push_back(
        data.graph().table(data_types::i32, line_shape(axis.size(), axis.axis, data.rank()),
                           [&](std::int64_t place) { return nearest_source(operation, axis, place); }));
  }
  return data.graph().add(lookup, operands);
}

value interpolated(const resample& operation, std::vector<resized_axis> axes, value data) {
  // The innermost axis reads element by element, so it goes first, before the tensor has grown.
  std::ranges::sort(axes, std::greater(), &resized_axis::axis);
  value result = data;
  for (const resized_axis& axis : axes) result = filtered(operation, axis, result);
  return (is_float(data.type()) ? result : result.then(activation_func::round)).to(data.type());
}

}  // namespace

void bind(resample& operation, tensors inputs) {
  bind_attributes(
      inputs, {{"region", &operation.region}, {"scales", &operation.scales}, {"sizes", &operation.sizes}});
}

value_type infer(const resample& operation, types inputs) {
  if (operation.mode != interpolation::nearest) require_numbers("interpolation", inputs[0].type);
  value_type result = inputs[0];
  for (const resized_axis& axis : axes_of(operation, inputs[0].shape)) result.shape[axis.axis] = axis.size();
  return result;
}

value expand(const resample& operation, composer& graph, values inputs) {
  std::vector<resized_axis> axes = axes_of(operation, inputs[0].shape());
  std::erase_if(axes, [&](const resized_axis& axis) { return changes_nothing(operation, axis); });
  if (axes.empty()) return inputs[0];
  value result = operation.mode == interpolation::nearest ? nearest(operation, axes, inputs[0])
                                                          : interpolated(operation, axes, inputs[0]);
  if (operation.coordinates != coordinate_mode::tf_crop_and_resize) return result;
  for (const resized_axis& axis : axes) {
    const value is_inside = graph.table(
        data_types::boolean, line_shape(axis.size(), axis.axis, result.rank()), [&](std::int64_t place) {
          const double position = position_of(operation.coordinates, axis, place);
          return 0 <= position && position <= axis.input - 1;
        });
    result = where(is_inside, result, operation.outside_value);
  }
  return result;
}

}  // namespace clinfer::ops::rules
