// Pooling over regions whose corners arrive as data. Positions are in f32, as in standalone/regions.cl,
// since their last bit decides whether a sample on the edge of the data counts.
#include <algorithm>
#include <cmath>

#include "core/utility.hpp"
#include "ops/operands.hpp"
#include "ops/rules.hpp"

namespace clinfer::ops::rules {
namespace {

// It bounds the time that one element of the result can take.
constexpr std::int64_t largest_sampling_ratio = 4096;

// The last four of the regions' columns are the corners.
template <class Primitive>
value_type pooled_type(const Primitive& operation, types inputs, std::int64_t columns) {
  const extents& data = inputs[0].shape;
  const extents& regions = inputs[1].shape;
  require_floats("pooling over regions", inputs.first(2));
  require_rank("data", data, 4);
  require_shape("regions", regions, {regions.batch(), columns});
  require_at_least("height", operation.height, 1);
  require_at_least("width", operation.width, 1);
  require_tabulable(std::max(operation.height, operation.width));
  require(data[2] > 0 && data[3] > 0 && (data[0] > 0 || regions[0] == 0),
          "the data {} has no elements to pool", data);
  return {inputs[0].type, {regions[0], data[1], operation.height, operation.width}};
}

// One bin of a region, along y or x.
struct region_axis {
  float start;  // Of the region, in the data's coordinates.
  float end;
  std::int64_t bin;
  std::int64_t bins;
  std::int64_t size;  // Of the data.
};

// One feature map of the data.
struct feature_map {
  const host_tensor* data;
  std::int64_t number;

  double at(std::int64_t y, std::int64_t x) const {
    return data->real((number * data->shape()[2] + y) * data->shape()[3] + x);
  }
};

// Gives each element of the result what `pool` makes of its feature map and its two axes.
template <class Pool>
host_tensor pool_each_bin(tensors inputs, const std::vector<std::int64_t>& items, float scale,
                          const value_type& result, Pool pool) {
  const tensor& data = inputs[0].shape();
  const std::int64_t features = result.shape[1];
  const std::int64_t height = result.shape[2];
  const std::int64_t width = result.shape[3];
  const std::int64_t bins = height * width;
  host_tensor output(result.type, result.shape);
  for (std::int64_t place = 0; place < output.count(); ++place) {
    const std::int64_t region = place / bins / features;
    const std::int64_t item = items[region];
    if (item == -1) continue;
    require(item >= 0 && item < data[0], "region {} lies in batch item {}, but the data has {}", region, item,
            data[0]);
    const auto corner = [&](std::int64_t index) {
      const double given = inputs[1].real((region + 1) * inputs[1].shape()[1] - 4 + index);
      return std::clamp(static_cast<float>(given) * scale, -1e30F, 1e30F);
    };
    const region_axis y{corner(1), corner(3), place % bins / width, height, data[2]};
    const region_axis x{corner(0), corner(2), place % width, width, data[3]};
    const std::int64_t feature =
        data[1] == features ? place / bins % features : place % (features * bins);  // Or by position.
    output.set_real(place, std::isnan(y.start + y.end + x.start + x.end)
                               ? not_a_number
                               : pool(feature_map{inputs.data(), item * data[1] + feature}, y, x));
  }
  return output;
}

double pooled_with(roi_mode mode, double total, double term) {
  if (mode == roi_mode::average) return total + term;
  return term > total || std::isnan(term) ? term : total;
}

// The first element of the bin that lies in the data, and the one after the last.
std::pair<std::int64_t, std::int64_t> elements_of(const region_axis& axis) {
  // Products with a bin's number must fit in 64 bits.
  const float limit = 0x1p60F / static_cast<float>(axis.bins);
  const std::int64_t start = std::llround(std::clamp(axis.start, -limit, limit));
  const std::int64_t end = std::llround(std::clamp(axis.end, -limit, limit));
  const std::int64_t length = std::max<std::int64_t>(end - start + 1, 1);
  return {std::clamp<std::int64_t>(start + axis.bin * length / axis.bins, 0, axis.size),
          std::clamp<std::int64_t>(start + divide_up((axis.bin + 1) * length, axis.bins), 0, axis.size)};
}

struct bin_samples {
  double count;                  // Of all, wherever they lie.
  std::vector<double> inside{};  // The positions of those that touch the data, moved onto it.
};

bin_samples samples_of(const roi_align& operation, const region_axis& axis) {
  const float shift = operation.half_pixel ? 0.5F : 0;
  const float start = axis.start - shift;
  const float length = std::max(axis.end - shift - start, operation.half_pixel ? -HUGE_VALF : 1);
  const float extent = length / static_cast<float>(axis.bins);
  const auto size = static_cast<float>(axis.size);
  const bool adapts = operation.sampling_ratio == 0;
  const float count = adapts ? std::ceil(extent) : static_cast<float>(operation.sampling_ratio);
  if (count <= 0) return {0};

  float origin = start + static_cast<float>(axis.bin) * extent;
  float walked = count;
  if (adapts) {
    // These samples are at least half an element apart, or there is only one, so few can lie in the data.
    const float step = extent / count;
    if (origin < -1024) {
      // The walk skips ahead. Only a stop counted from the region's end is exact if the start lies far away.
      const float stop = axis.end - shift - static_cast<float>(axis.bins - 1 - axis.bin) * extent;
      origin = std::fmod(origin, step) - 4 * step;
      walked = stop < -1 ? 0 : std::rint((stop - origin) / step);
    }
    walked = std::clamp(std::ceil((size - origin) / step) + 1, 0.0F, walked);
  }
  bin_samples samples{count};
  for (std::int64_t index = 0; index < static_cast<std::int64_t>(walked); ++index) {
    const float position = origin + (static_cast<float>(index) + 0.5F) * extent / count;
    if (position >= -1 && position <= size) samples.inside.push_back(std::clamp(position, 0.0F, size - 1));
  }
  return samples;
}

double aligned_bin(const roi_align& operation, feature_map map, const region_axis& y, const region_axis& x) {
  const bin_samples down = samples_of(operation, y);
  const bin_samples across = samples_of(operation, x);
  const double count = down.count * across.count;
  if (count == 0) return 0;
  // A sample outside the data is 0.
  const bool is_whole = static_cast<double>(down.inside.size() * across.inside.size()) == count;
  double total = operation.mode == roi_mode::max && is_whole ? -infinity : 0;
  const auto neighbour = [](double position, int side, std::int64_t size) {
    const double fraction = position - std::floor(position);
    return std::pair(std::min(static_cast<std::int64_t>(position) + side, size - 1),
                     side == 0 ? 1 - fraction : fraction);
  };
  for (const double sample_y : down.inside) {
    for (const double sample_x : across.inside) {
      for (int corner = 0; corner < 4; ++corner) {
        const auto [row, row_weight] = neighbour(sample_y, corner / 2, y.size);
        const auto [column, column_weight] = neighbour(sample_x, corner % 2, x.size);
        total = pooled_with(operation.mode, total, row_weight * column_weight * map.at(row, column));
      }
    }
  }
  return operation.mode == roi_mode::max ? total : total / count;
}

}  // namespace

// roi_pooling

value_type infer(const roi_pooling& operation, types inputs) {
  value_type result = pooled_type(operation, inputs, 5);
  const std::int64_t bins = operation.position_sensitive ? operation.height * operation.width : 1;
  require(result.shape[1] % bins == 0, "{} bins should divide the {} features", bins, result.shape[1]);
  result.shape[1] /= bins;
  return result;
}

host_tensor evaluate(const roi_pooling& operation, tensors inputs, const value_type& result) {
  std::vector<std::int64_t> items(result.shape[0]);
  for (std::int64_t region = 0; region < std::ssize(items); ++region)
    items[region] = inputs[1].integer(5 * region);
  const auto pool = [&](feature_map map, const region_axis& y, const region_axis& x) {
    const auto [top, bottom] = elements_of(y);
    const auto [left, right] = elements_of(x);
    const auto area = static_cast<double>((bottom - top) * (right - left));
    if (area == 0) return 0.0;
    double total = operation.mode == roi_mode::max ? -infinity : 0;
    for (std::int64_t row = top; row < bottom; ++row) {
      for (std::int64_t column = left; column < right; ++column)
        total = pooled_with(operation.mode, total, map.at(row, column));
    }
    return operation.mode == roi_mode::max ? total : total / area;
  };
  return pool_each_bin(inputs, items, operation.spatial_scale, result, pool);
}

// roi_align

value_type infer(const roi_align& operation, types inputs) {
  value_type result = pooled_type(operation, inputs, 4);
  require_index_type("batch items", inputs[2].type);
  require_vector("list of batch items", inputs[2].shape, result.shape[0]);
  require_at_least("sampling ratio", operation.sampling_ratio, 0);
  require<unsupported>(operation.sampling_ratio <= largest_sampling_ratio,
                       "the sampling ratio is {}, but at most {} is supported", operation.sampling_ratio,
                       largest_sampling_ratio);
  return result;
}

host_tensor evaluate(const roi_align& operation, tensors inputs, const value_type& result) {
  return pool_each_bin(inputs, inputs[2].integers(), operation.spatial_scale, result,
                       [&](feature_map map, const region_axis& y, const region_axis& x) {
                         return aligned_bin(operation, map, y, x);
                       });
}

}  // namespace clinfer::ops::rules
