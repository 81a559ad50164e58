// Turns views into the code that finds their elements.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/source_builder.hpp"
#include "ops/window.hpp"

namespace clinfer::kernels {

// One axis of a space, as each of several tensors lies along it.
using joint_axis = std::vector<view_axis>;

// Axes may lie one after another for some shapes only, as the rows of a strided window do for even widths.
enum class merging : std::uint8_t {
  where_sure,  // For all shapes of the plan.
  exact,       // Wherever the example allows, under a guard. This is for when the order of a sum follows.
};

// The listed axes of views of one shape, without those of size 1, and with neighbours merged wherever every
// view allows. One flat index runs over them, the last fastest.
std::vector<joint_axis> join_axes(std::span<const view> views, std::span<const std::size_t> axes,
                                  merging how = merging::where_sure);
// The same for the axes of one tensor.
std::vector<joint_axis> join_axes(std::span<const view_axis> axes);
extent count_of(std::span<const joint_axis> axes);

// Declares the coordinates `name0`, `name1`... of the flat index `name`.
std::string write_coordinates(source_builder& source, std::string_view name,
                              std::span<const joint_axis> axes);
// One tensor's offset at those coordinates, as terms that each begin with a plus.
std::string write_offset(source_builder& source, std::string_view name, std::span<const joint_axis> axes,
                         std::size_t tensor);
// Defines `int name(args, index)`: the offset of a flat index over a single tensor's axes.
void define_offset_function(source_builder& source, std::string_view name, std::span<const view_axis> axes);

// Whether every run of `width` elements along `axis`, from a multiple of `step` on, lies together.
bool lies_in_runs(const view_axis& axis, std::int64_t width, std::int64_t step);
// Whether all that `axes` and `offset` add to a place is a multiple of `width`.
bool keeps_alignment(extent offset, std::span<const view_axis> axes, std::int64_t width);

// Defines `strip name_strip(args, base, column, count)` for a tensor whose lanes lie along `lane_axis`. Packs
// start at multiples of `step` on that axis, and `others` are all the axes that `base` comes from.
void define_strip(source_builder& source, std::string_view name, const operand& tensor,
                  const view_axis& lane_axis, std::span<const view_axis> others, std::int64_t step);

// Defines `lanes_left(remaining)`, which is a constant if `columns` are whole packs.
void define_lanes_left(source_builder& source, extent columns);

// Defines `IN_ORDER(index)`: which of a step's `count` pieces of work comes at this place in its order.
void define_order(source_builder& source, const step& work, extent count);

// Defines INPUT_X, WINDOW_X, INPUT_PITCH_X and their kin, for three spatial axes of which the outer may be
// absent.
void define_window(source_builder& source, std::span<const ops::window_axis> window, const view& input);
// Defines NAME_PITCH_Z, _Y and _X from the axes after the first two.
void define_pitches(source_builder& source, std::string_view name, const view& elements);

int cpu_lanes(const device_caps& device);
// The length of a pack for kernels whose speed is that of the memory.
int streaming_lanes(const device_caps& device, const step& work);
// The axes from the slowest to the fastest changing, a blocked one by its neighbours inside a block.
std::vector<std::size_t> memory_order(const view& elements);
// The largest power of two up to `preferred` that the device takes as a work-group.
int group_size_up_to(const device_caps& device, int preferred);

}  // namespace clinfer::kernels
