// Resizing: indices and weights come from the host, one axis at a time.
#include <algorithm>
#include <cmath>

#include "ops/operands.hpp"
#include "ops/rules.hpp"

namespace clinfer::ops::rules {
namespace {

// How one axis is resized. The scale is `grown / base`, which keeps a ratio of sizes exact.
struct resized_axis {
  double input = 0;
  double output = 0;
  double grown = 1;
  double base = 1;
  double region_start = 0;
  double region_end = 1;

  double scale() const { return grown / base; }
};

// The same in sizes that may vary. A scale that is given has no ratio.
struct sized_axis {
  std::int64_t axis = 0;
  extent input;
  extent output;
  std::optional<std::pair<extent, extent>> ratio{};
  float factor = 1;
  double region_start = 0;
  double region_end = 1;

  std::vector<extent> sizes() const {
    return {input, output, ratio ? ratio->first : extent(0), ratio ? ratio->second : extent(0)};
  }
  // For the values of `sizes`.
  resized_axis at(std::span<const std::int64_t> values) const {
    const auto real = [&](std::size_t index) { return static_cast<double>(values[index]); };
    return {real(0), real(1), ratio ? real(2) : factor, ratio ? real(3) : 1, region_start, region_end};
  }
  bool shrinks() const { return ratio ? ratio->first < ratio->second : factor < 1; }
};

void share_one_scale(std::vector<sized_axis>& axes, aspect_mode aspect) {
  const auto is_smaller = [](const sized_axis& left, const sized_axis& right) {
    return left.ratio->first * right.ratio->second < right.ratio->first * left.ratio->second;
  };
  const auto [grown, base] = *(aspect == aspect_mode::not_larger ? std::ranges::min(axes, is_smaller)
                                                                 : std::ranges::max(axes, is_smaller))
                                  .ratio;
  for (sized_axis& each : axes) {
    each.ratio = {grown, base};
    each.output = (2 * each.input * grown + base) / (2 * base);
  }
}

// In f32, where 0.7 times 10 is 7.
extent scaled_size(extent input, float factor, float margin) {
  constexpr std::int64_t largest_exact = 1 << 24;
  if (factor == 1) return input;
  if (margin == 0 && factor == std::trunc(factor) && factor <= largest_exact) {
    if (const extent size = input * static_cast<std::int64_t>(factor); size <= largest_exact) return size;
  }
  return derived(fmt::format("times_{}", factor + margin), {input}, [=](auto sizes) {
    const double size = std::floor(static_cast<float>(static_cast<double>(sizes[0]) * (factor + margin)));
    return host_tensor::scalar(data_types::i64, size).integer(0);
  });
}

std::vector<sized_axis> axes_of(const resample& operation, types inputs) {
  const extents& shape = inputs[0].shape;
  const std::vector<extent> sizes = sizes_at(inputs, 3, operation.sizes);
  const std::vector<std::size_t> listed =
      resolve_axes(operation.axes.empty() ? axis_range(0, shape.rank()) : operation.axes, shape.rank());
  const std::size_t count = listed.size();
  const bool has_sizes = !sizes.empty();
  require(operation.scales.size() == (has_sizes ? 0 : count) && sizes.size() == (has_sizes ? count : 0),
          "there are {} scales and {} sizes, but should be either for each of {} axes",
          operation.scales.size(), sizes.size(), count);
  require(operation.scale_margin >= 0 && operation.scale_margin < 1,
          "scale_margin is {}, but should be from 0 to below 1", operation.scale_margin);
  const bool has_region =
      operation.coordinates == coordinate_mode::tf_crop_and_resize && !operation.region.empty();
  require(!has_region || operation.region.size() == 2 * count,
          "the region has {} numbers, but should have two for each of {} axes", operation.region.size(),
          count);

  std::vector<sized_axis> axes;
  for (std::size_t index = 0; index < count; ++index) {
    sized_axis each{static_cast<std::int64_t>(listed[index]), shape[listed[index]], 0};
    if (has_region) {
      each.region_start = operation.region[index];
      each.region_end = operation.region[count + index];
      require(std::isfinite(each.region_end - each.region_start), "the region should be finite");
    }
    if (has_sizes) {
      require_at_least("size", sizes[index], 0);
      each.output = sizes[index];
      each.ratio = {sizes[index], std::max<extent>(each.input, 1)};
    } else {
      each.factor = operation.scales[index];
      require(each.factor > 0 && std::isfinite(each.factor),
              "a scale is {}, but should be positive and finite", each.factor);
      each.output = scaled_size(each.input, each.factor, operation.scale_margin);
    }
    axes.push_back(each);
  }
  if (has_sizes && operation.aspect != aspect_mode::stretch) share_one_scale(axes, operation.aspect);
  for (const sized_axis& each : axes) {
    require_tabulable(each.output);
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
      !operation.scales.empty() || operation.coordinates == coordinate_mode::tf_crop_and_resize;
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

// One tap of the filter for one output.
struct filter_tap {
  double source;
  double weight;  // Before the weights are scaled to a sum of 1.
};

double narrowing_of(const resample& operation, const resized_axis& axis) {
  return operation.antialias ? std::min(axis.scale(), 1.0) : 1;
}

std::int64_t radius_of(const resample& operation, const resized_axis& axis) {
  return static_cast<std::int64_t>(
      std::ceil((operation.mode == interpolation::linear ? 1 : 2) / narrowing_of(operation, axis)));
}

filter_tap tap_of(const resample& operation, const resized_axis& axis, std::int64_t place,
                  std::int64_t step) {
  const double position = position_of(operation.coordinates, axis, place);
  const double source = std::floor(position) + static_cast<double>(step + 1 - radius_of(operation, axis));
  const double inside = std::clamp(source, 0.0, axis.input - 1);
  if (operation.exclude_outside && source != inside) return {inside, 0};
  return {inside, filter_weight(operation, (source - position) * narrowing_of(operation, axis))};
}

double weight_of(const resample& operation, const resized_axis& axis, std::int64_t place, std::int64_t step) {
  double total = 0;
  for (std::int64_t other = 0; other < 2 * radius_of(operation, axis); ++other)
    total += tap_of(operation, axis, place, other).weight;
  return tap_of(operation, axis, place, step).weight / (total != 0 ? total : 1);
}

extent count_taps(const resample& operation, const sized_axis& axis) {
  if (!operation.antialias) return operation.mode == interpolation::linear ? 2 : 4;
  const std::string name =
      fmt::format("taps_{}_{}", static_cast<int>(operation.mode), axis.ratio ? 0 : axis.factor);
  return derived(name, axis.sizes(), [=](auto sizes) { return 2 * radius_of(operation, axis.at(sizes)); });
}

value filtered(const resample& operation, const sized_axis& axis, value data) {
  const composer graph = data.graph();
  const extents line = line_shape(axis.output, axis.axis, data.rank());
  const auto weighted = [&](const extents& shape, std::int64_t first) {
    const value places =
        graph.table(data_types::i32, shape, axis.sizes(), [=](auto sizes, std::int64_t place) {
          return tap_of(operation, axis.at(sizes), place % sizes[1], first + place / sizes[1]).source;
        });
    const value factors =
        graph.table(data_types::f32, shape, axis.sizes(), [=](auto sizes, std::int64_t place) {
          return weight_of(operation, axis.at(sizes), place % sizes[1], first + place / sizes[1]);
        });
    return graph.add(take{{axis.axis}}, {data, places}).to(data_types::f32) * factors;
  };
  // A few taps are faster side by side than in a loop.
  const extent taps = count_taps(operation, axis);
  if (!is_surely_at_most(taps, 4))
    return weighted(joined({{taps}, line}), 0).then(reduce{.axes = {0}, .keep_dimensions = false});
  value total = weighted(line, 0);
  for (std::int64_t step = 1; step < taps; ++step) total = total + weighted(line, step);
  return total;
}

bool changes_nothing(const resample& operation, const sized_axis& axis) {
  if (axis.input != axis.output || (operation.antialias && axis.shrinks())) return false;
  const bool has_scale_of_one = axis.ratio ? axis.ratio->first == axis.ratio->second : axis.factor == 1;
  if (has_scale_of_one && operation.coordinates != coordinate_mode::tf_crop_and_resize) return true;
  const std::string name = fmt::format("stays_{}_{}_{}_{}", static_cast<int>(operation.coordinates),
                                       axis.factor, axis.region_start, axis.region_end);
  const auto stays = [=](std::span<const std::int64_t> sizes) {
    for (std::int64_t place = 0; place < sizes[1]; ++place) {
      if (position_of(operation.coordinates, axis.at(sizes), place) != static_cast<double>(place))
        return false;
    }
    return true;
  };
  return derived(name, axis.sizes(), stays) != 0;
}

value nearest(const resample& operation, const std::vector<sized_axis>& axes, value data) {
  take lookup;
  std::vector operands{data};
  for (const sized_axis& axis : axes) {
    lookup.axes.push_back(axis.axis);
    operands.push_back(data.graph().table(
        data_types::i32, line_shape(axis.output, axis.axis, data.rank()), axis.sizes(),
        [=](auto sizes, std::int64_t place) { return nearest_source(operation, axis.at(sizes), place); }));
  }
  return data.graph().add(lookup, operands);
}

value interpolated(const resample& operation, std::vector<sized_axis> axes, value data) {
  // The innermost axis reads element by element, so it goes first, before the tensor has grown.
  std::ranges::sort(axes, std::greater(), &sized_axis::axis);
  value result = data;
  for (const sized_axis& axis : axes) result = filtered(operation, axis, result);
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
  for (const sized_axis& axis : axes_of(operation, inputs)) result.shape[axis.axis] = axis.output;
  return result;
}

value expand(const resample& operation, composer& graph, values inputs) {
  std::vector<sized_axis> axes = axes_of(operation, descriptions(inputs));
  std::erase_if(axes, [&](const sized_axis& axis) { return changes_nothing(operation, axis); });
  if (axes.empty()) return inputs[0];
  value result = operation.mode == interpolation::nearest ? nearest(operation, axes, inputs[0])
                                                          : interpolated(operation, axes, inputs[0]);
  if (operation.coordinates != coordinate_mode::tf_crop_and_resize) return result;
  for (const sized_axis& axis : axes) {
    const value is_inside =
        graph.table(data_types::boolean, line_shape(axis.output, axis.axis, result.rank()), axis.sizes(),
                    [=](auto sizes, std::int64_t place) {
                      const double position = position_of(operation.coordinates, axis.at(sizes), place);
                      return 0 <= position && position <= axis.at(sizes).input - 1;
                    });
    result = where(is_inside, result, operation.outside_value);
  }
  return result;
}

}  // namespace clinfer::ops::rules
