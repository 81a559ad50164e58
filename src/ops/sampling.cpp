// Reading at coordinates that arrive as data: grids and regions.
#include <algorithm>
#include <array>
#include <utility>

#include "core/utility.hpp"
#include "ops/operands.hpp"
#include "ops/rules.hpp"

namespace clinfer::ops::rules {
namespace {

// A place along one axis that a sample reads.
struct reading {
  value index;
  value weight;
  std::optional<value> is_inside{};  // If empty, always.
};

value within(value place, std::int64_t size) {
  return clamped(place.to(data_types::i32), 0, size - 1);
}

// Combines the weighted elements at every choice of one reading an axis. The last axes of `lookup` are those;
// `operands` has the data and the indices of any before them.
value combine_corners(eltwise_mode mode, const take& lookup, const std::vector<value>& operands,
                      const std::vector<std::vector<reading>>& axes) {
  const composer graph = operands[0].graph();
  std::vector<value> terms;
  std::size_t corners = 1;
  for (const std::vector<reading>& each : axes) corners *= each.size();
  for (std::size_t corner = 0; corner < corners; ++corner) {
    std::vector<reading> chosen;
    std::vector<value> all = operands;
    std::size_t rest = corner;
    for (const std::vector<reading>& each : axes) {
      chosen.push_back(each[rest % each.size()]);
      all.push_back(chosen.back().index);
      rest /= each.size();
    }
    value sample = graph.add(lookup, all).to(data_types::f32);
    for (const auto& [index, weight, is_inside] : chosen)
      sample = (is_inside ? where(*is_inside, sample, 0) : sample) * weight;
    terms.push_back(sample);
  }
  return terms.size() == 1 ? terms[0] : graph.add(eltwise{mode}, terms);
}

reading padded(const grid_sample& operation, value place, value weight, std::int64_t size) {
  if (operation.padding == grid_padding::zeros)
    return {within(place, size), weight, (place >= 0) & (place < size)};
  if (operation.padding == grid_padding::reflection && size > 1) {
    const std::int64_t period = operation.align_corners ? 2 * size - 2 : 2 * size;
    const value turn = place % period;
    place = smaller(turn, (operation.align_corners ? period : period - 1) - turn);
  }
  return {within(place, size), weight};
}

std::vector<reading> grid_readings(const grid_sample& operation, value coordinate, std::int64_t size) {
  const double centre = static_cast<double>(size - 1) / 2;
  const value position = finite(coordinate) * (operation.align_corners ? centre : centre + 0.5) + centre;
  if (operation.mode == interpolation::nearest) {
    return {padded(operation, position.then(activation_func::round),
                   position.graph().scalar(data_types::f32, 1), size)};
  }
  const value low = position.then(activation_func::floor);
  const value after = position - low;
  const value before = 1 - after;
  const auto tap = [&](int offset, value weight) { return padded(operation, low + offset, weight, size); };
  if (operation.mode == interpolation::linear) return {tap(0, before), tap(1, after)};
  // Keys' cubic, with the coefficient -0.75.
  const auto inner = [](value x) { return (1.25 * x - 2.25) * x * x + 1; };
  const value outer = -0.75 * before * after;
  return {tap(-1, outer * before), tap(0, inner(after)), tap(1, inner(before)), tap(2, outer * after)};
}

// Both kinds of region pooling work in the space (regions, f, bins down, bins across, taps down, taps
// across).
constexpr std::size_t region_rank = 6;

// Index 0 is y, and index 1 is x.
struct region_axis {
  std::size_t index;
  std::int64_t size;  // Of the data.
  std::int64_t bins;
  value start;  // In the data's coordinates.
  value end;

  value bin_numbers(data_types type) const {
    return start.graph().counting(type, line_shape(bins, 2 + index, region_rank));
  }
  value tap_numbers(data_types type, std::int64_t count) const {
    return start.graph().counting(type, line_shape(count, 4 + index, region_rank));
  }
  // The most elements in a bin of a region that is twice as large as the data.
  std::int64_t widest_bin() const { return divide_up(2 * size, bins); }
};

value by_region(value column) {
  return column.reshaped(line_shape(column.size(0), 0, region_rank));
}

// The last four columns of `regions` are the corners.
template <class Primitive>
std::array<region_axis, 2> region_axes(const Primitive& operation, value data, value regions,
                                       std::int64_t columns) {
  require_floats("pooling over regions", descriptions(std::vector{data, regions}));
  require_rank("data", data.shape(), 4);
  require_shape("regions", regions.shape(), {regions.shape().batch(), columns});
  require_at_least("height", operation.height, 1);
  require_at_least("width", operation.width, 1);
  require_tabulable(std::max(operation.height, operation.width));
  require(data.size(2) > 0 && data.size(3) > 0, "the data {} has no elements to pool", data.shape());
  const auto corner = [&](std::int64_t index) {
    return finite(by_region(regions.sliced(1, columns - 4 + index))) * operation.spatial_scale;
  };
  return {{{0, data.size(2), operation.height, corner(1), corner(3)},
           {1, data.size(3), operation.width, corner(0), corner(2)}}};
}

// Halves go away from zero. The limit keeps products with a bin's number within 64 bits.
value whole_coordinate(value x) {
  constexpr double limit = 0x1p30;
  return clamped(x + 0.5 * x.then(activation_func::sign), -limit, limit).to(data_types::i64);
}

value pooled_regions(value result, data_types type) {
  return result.to(type).reshaped(axes_between(result.shape(), 0, 4));
}

}  // namespace

// grid_sample

value expand(const grid_sample& operation, composer& /*graph*/, values inputs) {
  const value data = inputs[0];
  const value grid = inputs[1];
  require_floats("grid_sample", descriptions(inputs));
  require(data.rank() > 2, "the input has shape {}, but needs batch, feature and at least one spatial axis",
          data.shape());
  require_rank("grid", grid.shape(), data.rank());
  const tensor places = axes_between(grid.shape(), 1, grid.rank() - 1);
  const auto count = static_cast<std::int64_t>(places.rank());
  require_shape("grid", grid.shape(), joined({{data.size(0)}, places, {count}}));

  std::vector<std::vector<reading>> axes;
  for (std::int64_t axis = 0; axis < count; ++axis) {
    const value coordinate = grid.sliced(-1, count - 1 - axis).reshaped(joined({{data.size(0), 1}, places}));
    axes.push_back(grid_readings(operation, coordinate, data.size(2 + axis)));
  }
  return combine_corners(eltwise_mode::sum, take{axis_range(2, data.rank())}, {data}, axes).to(data.type());
}

// roi_pooling

value expand(const roi_pooling& operation, composer& graph, values inputs) {
  const std::array<region_axis, 2> axes = region_axes(operation, inputs[0], inputs[1], 5);
  const tensor shape = inputs[0].shape();
  const tensor bins = operation.position_sensitive ? tensor{operation.height, operation.width} : ones(2);
  require(shape[1] % bins.count() == 0, "{} bins should divide the {} features", bins.count(), shape[1]);
  std::vector operands{
      inputs[0].reshaped(joined({{shape[0], shape[1] / bins.count()}, bins, axes_between(shape, 2)})),
      by_region(inputs[1].sliced(1, 0)).to(data_types::i32)};
  std::vector<value> masks;
  value area = graph.scalar(data_types::i64, 1);
  value fits = graph.scalar(data_types::boolean, 1);
  for (const region_axis& axis : axes) {
    const value start = whole_coordinate(axis.start);
    const value length = larger(whole_coordinate(axis.end) - start + 1, 1);
    const value bin = axis.bin_numbers(data_types::i64);
    const value first = clamped(start + bin * length / axis.bins, 0, axis.size);
    const value end = clamped(start + ((bin + 1) * length + (axis.bins - 1)) / axis.bins, 0, axis.size);
    const value place = first + axis.tap_numbers(data_types::i64, std::min(axis.size, axis.widest_bin() + 1));
    operands.push_back(smaller(place, axis.size - 1));
    masks.push_back(place < end);
    area = area * (end - first);
    fits = fits & (length <= 2 * axis.size);
  }
  const bool is_max = operation.mode == roi_mode::max;
  value pooled = graph.add(take{{0, 4, 5}}, operands).to(data_types::f32);
  for (const value is_inside : masks) pooled = where(is_inside, pooled, is_max ? -infinity : 0);
  pooled = pooled.reduced(is_max ? reduce_mode::max : reduce_mode::sum, {4, 5});
  if (!is_max) pooled = pooled / area.to(data_types::f32);
  return pooled_regions(where(fits, where(area > 0, pooled, 0), not_a_number), inputs[0].type());
}

// roi_align

value expand(const roi_align& operation, composer& graph, values inputs) {
  const std::array<region_axis, 2> axes = region_axes(operation, inputs[0], inputs[1], 4);
  require_vector("list of batch items", inputs[2].shape(), inputs[1].size(0));
  require_at_least("sampling ratio", operation.sampling_ratio, 0);
  const bool adapts = operation.sampling_ratio == 0;
  std::vector<std::vector<reading>> readings;
  std::vector<value> masks;
  value samples = graph.scalar(data_types::f32, 1);
  value fits = graph.scalar(data_types::boolean, 1);
  for (const region_axis& axis : axes) {
    const value length = operation.half_pixel ? axis.end - axis.start : larger(axis.end - axis.start, 1);
    // In integers, since a device's quotient may lie just above a whole number.
    const value count =
        adapts ? ((larger(length.then(activation_func::ceil), 0).to(data_types::i32).to(data_types::i64) +
                   (axis.bins - 1)) /
                  axis.bins)
                     .to(data_types::f32)
               : graph.scalar(data_types::f32, static_cast<double>(operation.sampling_ratio));
    const value tap =
        axis.tap_numbers(data_types::f32, adapts ? axis.widest_bin() : operation.sampling_ratio);
    const value steps = axis.bin_numbers(data_types::f32) + (tap + 0.5) / larger(count, 1);
    const value position = axis.start - (operation.half_pixel ? 0.5 : 0) + steps * (length / axis.bins);
    const value is_inside = (position >= -1) & (position <= axis.size);
    const value nearest = clamped(position, 0, axis.size - 1);
    const value low = nearest.then(activation_func::floor);
    readings.push_back({{within(low, axis.size), 1 - (nearest - low), is_inside},
                        {within(low + 1, axis.size), nearest - low, is_inside}});
    masks.push_back(tap < count);
    samples = samples * count;
    if (adapts) fits = fits & (length <= 2 * axis.size);
  }
  const bool is_max = operation.mode == roi_mode::max;
  value pooled = combine_corners(is_max ? eltwise_mode::max : eltwise_mode::sum, take{{0, 4, 5}},
                                 {inputs[0].then(unsqueeze{{2, 3}}), by_region(inputs[2])}, readings);
  for (const value is_used : masks) pooled = where(is_used, pooled, is_max ? -infinity : 0);
  pooled = pooled.reduced(is_max ? reduce_mode::max : reduce_mode::sum, {4, 5});
  if (!is_max) pooled = pooled / samples;
  return pooled_regions(where(fits, where(samples > 0, pooled, 0), not_a_number), inputs[0].type());
}

}  // namespace clinfer::ops::rules
