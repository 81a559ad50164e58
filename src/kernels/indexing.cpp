#include "kernels/indexing.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <numeric>

#include "core/errors.hpp"

namespace clinfer::kernels {
namespace {

constexpr std::array spatial_letters{'Z', 'Y', 'X'};

bool can_merge(const joint_axis& outer, const joint_axis& inner, merging how) {
  std::vector<std::pair<extent, extent>> strides;
  for (std::size_t tensor = 0; tensor < outer.size(); ++tensor) {
    if (outer[tensor].block != 0 || inner[tensor].block != 0) return false;
    strides.emplace_back(outer[tensor].stride, inner[tensor].stride * inner[tensor].size);
  }
  if (how == merging::exact) return are_equal(strides);
  return std::ranges::all_of(strides,
                             [](const auto& pair) { return is_surely_equal(pair.first, pair.second); });
}

std::string_view pattern_of(const source_builder& source, const operand& tensor, const view_axis& lane_axis,
                            std::span<const view_axis> others, std::int64_t step) {
  if (lane_axis.block == 0 && lane_axis.stride == 0) return "REPEATED";
  if (!lies_in_runs(lane_axis, source.lanes(), step)) return "SCATTERED";
  if (source.has_native_vectors()) return "CONTIGUOUS";
  // Runs are whole words.
  if (source.lanes() == 2 && data_type_traits::size_of(tensor.type) == 1) return "SCATTERED";
  const auto per_access = static_cast<std::int64_t>(16 / data_type_traits::size_of(tensor.type));
  const std::int64_t width = std::min<std::int64_t>(source.lanes(), per_access);
  const bool is_aligned = step % width == 0 && is_surely_multiple(lane_axis.block_stride, width) &&
                          keeps_alignment(tensor.elements.offset, others, width);
  return is_aligned ? "CONTIGUOUS" : "SCATTERED";
}

}  // namespace

std::vector<joint_axis> join_axes(std::span<const view> views, std::span<const std::size_t> axes,
                                  merging how) {
  std::vector<joint_axis> joined;
  for (const std::size_t axis : axes) {
    joint_axis next;
    for (const view& each : views) next.push_back(each.axes[axis]);
    if (next.front().size == 1) continue;
    if (!joined.empty() && can_merge(joined.back(), next, how)) {
      for (view_axis& each : next) each.size *= joined.back().front().size;
      joined.pop_back();
    }
    joined.push_back(std::move(next));
  }
  return joined;
}

std::vector<joint_axis> join_axes(std::span<const view_axis> axes) {
  std::vector<std::size_t> all(axes.size());
  std::iota(all.begin(), all.end(), 0);
  return join_axes(std::array{view{0, {axes.begin(), axes.end()}}}, all);
}

extent count_of(std::span<const joint_axis> axes) {
  extent count = 1;
  for (const joint_axis& axis : axes) count *= axis.front().size;
  return count;
}

std::string write_coordinates(source_builder& source, std::string_view name,
                              std::span<const joint_axis> axes) {
  std::string code;
  for (std::size_t axis = axes.size(); axis-- > 1;) {
    code += fmt::format("  const int {0}{1} = {0} % (uint){2};\n  {0} /= (uint){2};\n", name, axis,
                        source.number(axes[axis].front().size));
  }
  // The outermost size is never needed, so a larger batch is the same kernel.
  if (!axes.empty()) code += fmt::format("  const int {0}0 = {0};\n", name);
  return code;
}

std::string write_offset(source_builder& source, std::string_view name, std::span<const joint_axis> axes,
                         std::size_t tensor) {
  std::string code;
  for (std::size_t index = 0; index < axes.size(); ++index) {
    const view_axis& axis = axes[index][tensor];
    if (axis.block != 0) {
      code += fmt::format(" + blocked_offset({}{} + {}, {}, {}, {})", name, index, axis.phase, axis.stride,
                          axis.block, source.number(axis.block_stride));
    } else if (axis.stride != 0) {
      code += fmt::format(" + {}{} * {}", name, index, source.number(axis.stride));
    }
  }
  return code;
}

void define_offset_function(source_builder& source, std::string_view name, std::span<const view_axis> axes) {
  const std::vector<joint_axis> joined = join_axes(axes);
  const std::string coordinates = write_coordinates(source, "index", joined);
  source.append(fmt::format("FUNCTION int {}(const arguments* args, uint index) {{\n{}  return 0{};\n}}\n",
                            name, coordinates, write_offset(source, "index", joined, 0)));
}

bool lies_in_runs(const view_axis& axis, std::int64_t width, std::int64_t step) {
  if (axis.stride != 1) return false;
  return axis.block == 0 || (axis.block % width == 0 && axis.phase % width == 0 && step % width == 0);
}

bool keeps_alignment(extent offset, std::span<const view_axis> axes, std::int64_t width) {
  return is_surely_multiple(offset, width) && std::ranges::all_of(axes, [&](const view_axis& axis) {
           return (is_surely_multiple(axis.stride, width) && is_surely_multiple(axis.block_stride, width)) ||
                  axis.size == 1;
         });
}

void define_strip(source_builder& source, std::string_view name, const operand& tensor,
                  const view_axis& lane_axis, std::span<const view_axis> others, std::int64_t step) {
  const std::string stride = source.number(lane_axis.stride);
  source.append(
      fmt::format("FUNCTION strip {}_strip(const arguments* args, int base, int column, int count) {{\n"
                  "  return make_strip({}, {}, base, column + {}, count, {}, {}, {});\n}}\n",
                  name, type_constant(tensor.type), pattern_of(source, tensor, lane_axis, others, step),
                  lane_axis.phase, stride, lane_axis.block, source.number(lane_axis.block_stride)));
}

void define_lanes_left(source_builder& source, extent columns) {
  source.define("lanes_left(remaining)",
                is_surely_multiple(columns, source.lanes()) ? "LANES" : "min((int)(remaining), LANES)");
}

void define_order(source_builder& source, const step& work, extent count) {
  source.argument("first_piece", work.runs_backwards ? count - 1 : extent(0));
  source.define("IN_ORDER(index)", "max(args->first_piece - (index), (index) - args->first_piece)");
}

void define_window(source_builder& source, std::span<const ops::window_axis> window, const view& input) {
  const std::size_t absent = spatial_letters.size() - window.size();
  for (std::size_t index = 0; index < spatial_letters.size(); ++index) {
    const ops::window_axis axis = index < absent ? ops::window_axis{} : window[index - absent];
    const auto define = [&](std::string_view name, extent value) {
      source.define_size(fmt::format("{}_{}", name, spatial_letters.at(index)), value);
    };
    define("INPUT", axis.input);
    define("OUTPUT", axis.output);
    source.define(fmt::format("WINDOW_{}", spatial_letters.at(index)), static_cast<std::int64_t>(axis.size));
    define("STRIDE", axis.stride);
    define("DILATION", axis.dilation);
    define("PAD", axis.pad);
    define("PAD_END", axis.pad_end);
    // Kernels compute the places of the padding too.
    if (index >= absent)
      check_index((axis.pad + axis.input + axis.pad_end) * input.axes[2 + index - absent].stride);
  }
  source.define_size("INPUT_PITCH_B", input.axes[0].size > 1 ? input.axes[0].stride : extent(0));
  define_pitches(source, "INPUT", input);
}

void define_pitches(source_builder& source, std::string_view name, const view& elements) {
  const std::size_t absent = spatial_letters.size() + 2 - elements.axes.size();
  for (std::size_t index = 0; index < spatial_letters.size(); ++index) {
    source.define_size(fmt::format("{}_PITCH_{}", name, spatial_letters.at(index)),
                       index < absent ? extent(0) : elements.axes[2 + index - absent].stride);
  }
}

int cpu_lanes(const device_caps& device) {
  return std::clamp(device.vector_width, 4, 16);
}

int streaming_lanes(const device_caps& device, const step& work) {
  if (work.has_doubles()) return 1;
  if (device.is_cpu()) return cpu_lanes(device);
  const auto is_narrow = [](const operand* tensor) {
    return is_half(tensor->type) || data_type_traits::is_quantized(tensor->type);
  };
  return std::ranges::any_of(work.tensors(), is_narrow) ? 8 : 4;
}

std::vector<std::size_t> memory_order(const view& elements) {
  std::vector<std::size_t> order(elements.axes.size());
  std::iota(order.begin(), order.end(), 0);
  // A repeated axis costs no traffic wherever it goes, but must not take the lanes from a real one.
  std::ranges::stable_sort(order, std::greater(), [&](std::size_t axis) {
    const extent stride = magnitude(elements.axes[axis].stride);
    return stride == 0 ? extent(std::numeric_limits<std::int64_t>::max()) : stride;
  });
  return order;
}

int group_size_up_to(const device_caps& device, int preferred) {
  return static_cast<int>(
      std::bit_floor(static_cast<unsigned>(std::min(preferred, device.info.max_work_group_size))));
}

}  // namespace clinfer::kernels
