// Reading at coordinates that arrive as data.
#include <optional>
#include <vector>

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

// Even for NaN, which converts to 0.
value within(value place, extent size) {
  return clamped(place.to(data_types::i32), 0, size - 1);
}

// Adds up the weighted elements at every choice of one reading for each spatial axis.
value sum_of_corners(value data, const std::vector<std::vector<reading>>& axes) {
  const composer graph = data.graph();
  const take lookup{axis_range(2, data.rank())};
  std::vector<value> terms;
  std::size_t corners = 1;
  for (const std::vector<reading>& each : axes) corners *= each.size();
  for (std::size_t corner = 0; corner < corners; ++corner) {
    std::vector<reading> chosen;
    std::vector<value> all{data};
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
  return terms.size() == 1 ? terms[0] : graph.add(eltwise{eltwise_mode::sum}, terms);
}

reading padded(const grid_sample& operation, value place, value weight, extent size) {
  if (operation.padding == grid_padding::zeros)
    return {within(place, size), weight, (place >= 0) & (place < size)};
  if (operation.padding == grid_padding::reflection && size > 1) {
    const extent period = operation.align_corners ? 2 * size - 2 : 2 * size;
    const value turn = place % period;
    place = smaller(turn, (operation.align_corners ? period : period - 1) - turn);
  }
  return {within(place, size), weight};
}

std::vector<reading> grid_readings(const grid_sample& operation, value coordinate, extent size) {
  const value centre = coordinate.graph().size(data_types::f32, size - 1) / 2;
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

}  // namespace

value expand(const grid_sample& operation, composer& /*graph*/, values inputs) {
  const value data = inputs[0];
  const value grid = inputs[1];
  require_floats("grid_sample", descriptions(inputs));
  require(data.rank() > 2, "the input has shape {}, but needs batch, feature and at least one spatial axis",
          data.shape());
  require_rank("grid", grid.shape(), data.rank());
  const extents places = axes_between(grid.shape(), 1, grid.rank() - 1);
  const auto count = static_cast<std::int64_t>(places.rank());
  require_shape("grid", grid.shape(), joined({{data.size(0)}, places, {count}}));

  std::vector<std::vector<reading>> axes;
  for (std::int64_t axis = 0; axis < count; ++axis) {
    const value coordinate = grid.sliced(-1, count - 1 - axis).reshaped(joined({{data.size(0), 1}, places}));
    axes.push_back(grid_readings(operation, coordinate, data.size(2 + axis)));
  }
  return sum_of_corners(data, axes).to(data.type());
}

}  // namespace clinfer::ops::rules
