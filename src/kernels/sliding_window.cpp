#include <algorithm>

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernels/expression.hpp"
#include "kernels/lower.hpp"

namespace clinfer::kernels {
namespace {

constexpr std::size_t feature_axis = 1;

// More pixels to a work-item save loads where windows overlap, as long as enough work-items remain.
std::int64_t choose_pixels(const ops::window_axis& x, std::int64_t outputs, const device_caps& device) {
  if (x.dilation != 1 || x.stride > 2 || x.size <= x.stride || x.size > 7) return 1;
  if (device.is_cpu())
    return std::min<std::int64_t>(x.output, x.output % 7 == 0 && device.vector_width >= 16 ? 7 : 4);
  const std::int64_t enough = std::int64_t{device.info.compute_units} * 512;
  std::int64_t pixels = x.stride == 1 ? 4 : 2;
  while (pixels > 1 && (outputs / pixels < enough || pixels > x.output)) pixels /= 2;
  return pixels;
}

void define_feature_strip(source_builder& source, std::string_view name, const operand& tensor,
                          std::size_t axis) {
  std::vector<view_axis> others = tensor.elements.axes;
  others.erase(others.begin() + static_cast<std::ptrdiff_t>(axis));
  source.input(name, tensor);
  define_strip(source, name, tensor, tensor.elements.axes[axis], others, source.lanes());
}

}  // namespace

lowered_step lower_sliding_window(const step& work, const device_caps& device) {
  const operand& input = work.head_inputs[0];
  const auto* pool = std::get_if<pooling>(&*work.head);
  const std::vector<ops::window_axis> window =
      pool != nullptr ? ops::window_of(*pool, input.elements.shape())
                      : ops::window_of(std::get<convolution>(*work.head), input.elements.shape(),
                                       work.head_inputs[1].elements.shape());

  source_builder source(device, streaming_lanes(device, work), device.is_cpu(), numbers::constants);
  const std::int64_t features = work.space.feature();
  const std::int64_t output_packs = work.space.count() / features * divide_up(features, source.lanes());
  const std::int64_t pixels = choose_pixels(window.back(), output_packs, device);
  const std::int64_t items = output_packs / window.back().output * divide_up(window.back().output, pixels);
  std::int64_t taps = 1;
  for (const ops::window_axis& axis : window) taps *= axis.size;

  source.argument("items", items);
  source.define("FEATURES", features);
  source.define("FEATURES_INNERMOST", input.elements.axes[feature_axis].block == 0);
  source.define("PIXELS", pixels);
  source.define("UNROLL_WINDOW", taps <= 9 ? "UNROLL" : "NO_UNROLL");
  define_lanes_left(source, features);
  define_window(source, window, input.elements);
  define_feature_strip(source, "input", input, feature_axis);
  if (pool != nullptr) {
    source.define("AVERAGES", pool->mode != pooling_mode::max);
    source.define("COUNTS_PADDING", pool->mode == pooling_mode::average);
    source.include("pooling.cl");
  } else {
    define_pitches(source, "WEIGHTS", work.head_inputs[1].elements);
    define_feature_strip(source, "weights", work.head_inputs[1], 0);
    source.include("depthwise.cl");
  }
  write_expression(source, work, traverse_rows(work, feature_axis));
  source.include("sliding_window.cl");

  const int group_size = group_size_up_to(device, device.is_cpu() ? 8 : 128);
  const std::string name = fmt::format("{} x{}", pool != nullptr ? "pooling" : "depthwise", pixels);
  return {.launches = {{name, source.finish("sliding_window", divide_up(items, group_size), group_size)}},
          .operations = static_cast<double>(work.space.count() * taps) * (pool != nullptr ? 1 : 2)};
}

}  // namespace clinfer::kernels
