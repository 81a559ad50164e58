#include "kernels/families/sliding_window.hpp"

#include <algorithm>

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernels/expression.hpp"
#include "kernels/families/families.hpp"

namespace clinfer::kernels {
namespace {

constexpr std::size_t feature_axis = 1;

struct window_config {
  std::int64_t pixels;  // Of one work-item.
  int group_size;
};

extent output_packs(const step& work, const device_caps& device) {
  const extent features = work.space.feature();
  return work.space.count() / features * divide_up(features, streaming_lanes(device, work));
}

// More pixels to a work-item save loads where windows overlap, as long as enough work-items remain.
std::int64_t best_pixels(const ops::window_axis& x, std::int64_t outputs, const device_caps& device) {
  if (device.is_cpu())
    return std::min<std::int64_t>(x.output, x.output % 7 == 0 && device.vector_width >= 16 ? 7 : 4);
  const std::int64_t enough = device.processors() * 512;
  // A wide window spends most of its time on loads that neighbours share, which outweighs idle units.
  if (x.size >= 7 && x.output >= 4 && outputs / 7 >= enough / 4)
    return x.output % 7 == 0 || x.output > 100 ? 7 : 4;
  const std::int64_t least = x.size >= 5 && x.output >= 2 ? 2 : 1;
  std::int64_t pixels = x.stride == 1 ? 4 : 2;
  while (pixels > least && (outputs / pixels < enough || pixels > x.output)) pixels /= 2;
  return pixels;
}

void define_feature_strip(source_builder& source, std::string_view name, const operand& tensor,
                          std::size_t axis) {
  std::vector<view_axis> others = tensor.elements.axes;
  others.erase(others.begin() + static_cast<std::ptrdiff_t>(axis));
  source.input(name, tensor);
  define_strip(source, name, tensor, tensor.elements.axes[axis], others, source.lanes());
}

lowered_step lower_sliding_window(const step& work, const window_config& config, const device_caps& device) {
  const auto [pixels, group_size] = config;
  const operand& input = work.anchor_inputs[0];
  const extent width = window_of(work).back().output;
  const extent items = output_packs(work, device) / width * divide_up(width, pixels);
  const extent groups = divide_up(items, group_size);

  source_builder source(device, streaming_lanes(device, work), device.is_cpu(), numbers::constants);
  source.await_earlier_launches();
  define_order(source, work, groups);
  source.argument("items", items);
  source.define("FEATURES_INNERMOST", input.elements.axes[feature_axis].block == 0);
  define_feature_strip(source, "input", input, feature_axis);
  add_slide(source, work, pixels, "window/reader_tensor.cl");
  source.include("window/sliding_window.cl");
  return {.launches = {source.finish(window_name(work, pixels), "sliding_window", groups, group_size)},
          .operations = window_operations(work)};
}

std::int64_t taps_of(const step& work) {
  std::int64_t taps = 1;
  for (const ops::window_axis& axis : window_of(work)) taps *= axis.size;
  return taps;
}

offer offer_sliding_windows(const step& work, const selector& choices) {
  const device_caps& device = choices.device;
  std::vector<candidate> found;
  for (const int group_size : device.is_cpu() ? std::vector{8, 64} : std::vector{128, 256, 64}) {
    for (const std::int64_t pixels : pixel_counts(work, device)) {
      const window_config config{pixels, group_size_up_to(device, group_size)};
      found.push_back({{{"pixels", std::to_string(pixels)}, {"group", std::to_string(config.group_size)}},
                       [config](const step& sliding, const device_caps& caps) {
                         return lower_sliding_window(sliding, config, caps);
                       }});
    }
  }
  return {found};
}

}  // namespace

bool is_sliding_window(const step& work) {
  if (!work.anchor) return false;
  const auto* operation = std::get_if<convolution>(&*work.anchor);
  if (operation == nullptr) return std::holds_alternative<pooling>(*work.anchor);
  return ops::is_depthwise(*operation, work.anchor_inputs[1].elements.shape(),
                           work.product_type == data_types::i8);
}

std::vector<ops::window_axis> window_of(const step& work) {
  const extents input = work.anchor_inputs[0].elements.shape();
  if (const auto* pool = std::get_if<pooling>(&*work.anchor)) return ops::window_of(*pool, input);
  return ops::window_of(std::get<convolution>(*work.anchor), input, work.anchor_inputs[1].elements.shape());
}

std::vector<std::int64_t> pixel_counts(const step& work, const device_caps& device) {
  const ops::window_axis x = window_of(work).back();
  if (x.dilation != 1 || x.stride > 2 || x.size <= x.stride) return {1};
  // A GPU unrolls nine taps, and then has all their loads in flight.
  if (x.size > 7 && (device.is_cpu() || taps_of(work) <= 9)) return {1};
  if (work.space.varies()) return {device.is_cpu() ? 4 : 2};
  std::vector<std::int64_t> counts{best_pixels(x, output_packs(work, device), device), 4, 2, 7, 1, 8};
  std::erase_if(counts, [&](std::int64_t pixels) { return pixels > x.output; });
  return counts;
}

std::string window_name(const step& work, std::int64_t pixels) {
  return fmt::format("{} x{}", std::holds_alternative<pooling>(*work.anchor) ? "pooling" : "depthwise",
                     pixels);
}

double window_operations(const step& work) {
  return static_cast<double>(work.space.example().count() * taps_of(work)) *
         (std::holds_alternative<pooling>(*work.anchor) ? 1 : 2);
}

bool is_chained_window(const step& work) {
  return work.is_chain() && is_sliding_window(work);
}

void add_slide(source_builder& source, const step& work, std::int64_t pixels, std::string_view reader) {
  const operand& input = work.anchor_inputs[0];
  source.define("FEATURES", work.space.feature());
  source.define("PIXELS", pixels);
  source.define("UNROLL_WINDOW", taps_of(work) <= 9 ? "UNROLL" : "NO_UNROLL");
  define_lanes_left(source, work.space.feature());
  define_window(source, window_of(work), input.elements);
  if (const auto* pool = std::get_if<pooling>(&*work.anchor)) {
    source.define("INPUT_TYPE", type_constant(input.type));
    source.define("AVERAGES", pool->mode != pooling_mode::max);
    source.define("COUNTS_PADDING", pool->mode == pooling_mode::average);
    source.include("window/pooling.cl");
  } else {
    source.define("PAD_VALUE", fmt::format("{:.1f}f", std::get<convolution>(*work.anchor).pad_value));
    define_pitches(source, "WEIGHTS", work.anchor_inputs[1].elements);
    define_feature_strip(source, "weights", work.anchor_inputs[1], 0);
    source.include("window/depthwise.cl");
  }
  source.include(reader);
  write_expression(source, work, traverse_rows(work, feature_axis), {.prefix = "window_"});
  source.include("window/slide.cl");
}

constexpr family sliding_window_family{
    "sliding window", [](const step& work) { return is_sliding_window(work) && !work.producer; },
    offer_sliding_windows};

}  // namespace clinfer::kernels
