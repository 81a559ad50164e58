#include "ops/window.hpp"

#include <algorithm>
#include <limits>
#include <string_view>
#include <utility>

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "ops/operands.hpp"

namespace clinfer::ops {
namespace {

constexpr std::size_t most_spatial_axes = 3;
// Kernels count in 32 bits, and two such numbers multiply without overflow here.
constexpr std::int64_t largest = std::numeric_limits<std::int32_t>::max();

void check_range(std::string_view what, extent number, std::int64_t least) {
  require(number >= least, "the {} is {}, but should be at least {}", what, number, least);
  require<unsupported>(number <= largest, "the {} is {}, but at most {} is supported", what, number, largest);
}

// The input's spatial axes, each with a window of one tap.
std::vector<window_axis> space_of(const extents& input) {
  require(input.rank() > 2, "the input has shape {}, but needs batch, feature and at least one spatial axis",
          input);
  require<unsupported>(input.rank() - 2 <= most_spatial_axes,
                       "the input {} has {} spatial axes, but at most {} are supported", input,
                       input.rank() - 2, most_spatial_axes);
  std::vector<window_axis> window;
  for (const extent size : axes_between(input, 2)) {
    check_range("input's size", size, 0);
    window.push_back({.input = size});
  }
  return window;
}

// An empty list leaves the field at its default.
template <class Field, class Number>
void assign(std::vector<window_axis>& window, Field window_axis::* field, std::string_view what,
            const std::vector<Number>& list, std::int64_t least) {
  if (!list.empty() && list.size() != window.size()) {
    fail("the {} is {}, but should have one entry for each of {} spatial axes", what, list_text(list),
         window.size());
  }
  for (std::size_t axis = 0; axis < list.size(); ++axis) {
    check_range(what, list[axis], least);
    window[axis].*field = list[axis];
  }
}

template <class Primitive>
void assign_steps(std::vector<window_axis>& window, const Primitive& operation) {
  assign(window, &window_axis::stride, "stride", operation.stride, 1);
  assign(window, &window_axis::dilation, "dilation", operation.dilation, 1);
  assign(window, &window_axis::pad, "padding", operation.pad, 0);
  assign(window, &window_axis::pad_end, "end padding",
         operation.pad_end.empty() ? operation.pad : operation.pad_end, 0);
}

extent reach_of(const window_axis& axis) {
  return (axis.size - 1) * axis.dilation + 1;
}

void pad_to_same(window_axis& axis, auto_pad_mode mode) {
  require(axis.pad == 0 && axis.pad_end == 0,
          "the padding is automatic, but is also given as {} before and {} after", axis.pad, axis.pad_end);
  axis.output = divide_up(axis.input, axis.stride);
  const extent total = max_of(0, (axis.output - 1) * axis.stride + reach_of(axis) - axis.input);
  axis.pad = mode == auto_pad_mode::same_upper ? total / 2 : total - total / 2;
  axis.pad_end = total - axis.pad;
}

void count_outputs(window_axis& axis, bool ceil_mode) {
  const extent padded = axis.pad + axis.input + axis.pad_end;
  const extent travel = padded - reach_of(axis) + (ceil_mode ? axis.stride - 1 : 0);
  require(travel >= 0, "the window spans {}, but the padded input only {}", reach_of(axis), padded);
  axis.output = travel / axis.stride + 1;
  // No window starts beyond the input.
  if (ceil_mode)
    axis.output = max_of(axis.output - 1, min_of(axis.output, divide_up(axis.pad + axis.input, axis.stride)));
}

void place(std::vector<window_axis>& window, auto_pad_mode auto_pad, bool ceil_mode) {
  for (window_axis& axis : window) {
    check_range("window's span", reach_of(axis), 1);
    if (auto_pad == auto_pad_mode::none) {
      count_outputs(axis, ceil_mode);
    } else {
      pad_to_same(axis, auto_pad);
    }
    check_range("padded input's size", axis.pad + axis.input + axis.pad_end, 0);
  }
  extents sizes = extents::filled(window.size(), 1);
  for (std::size_t axis = 0; axis < window.size(); ++axis) sizes[axis] = window[axis].size;
  check_range("number of taps", sizes.count(), 1);
}

// `axis.output` is the size of a deconvolution's input.
void place_transposed(window_axis& axis, auto_pad_mode auto_pad, extent added, std::optional<extent> wanted) {
  const extent whole = (axis.output - 1) * axis.stride + reach_of(axis) + added;
  if (!wanted && auto_pad != auto_pad_mode::none) wanted = axis.output * axis.stride;
  if (wanted) {
    const extent cut = max_of(whole - *wanted, 0);
    axis.pad = auto_pad == auto_pad_mode::same_upper ? cut / 2 : cut - cut / 2;
  }
  axis.input = wanted.value_or(whole - axis.pad - axis.pad_end);
  check_range("result's size", axis.input, 0);
  axis.pad_end = whole - added - axis.pad - axis.input;
}

// Where each axis's first tap falls, for the output at a row-major position.
tensor origin_of(std::span<const window_axis> window, std::int64_t position) {
  tensor origin = tensor::filled(window.size(), 0);
  for (std::size_t axis = window.size(); axis-- > 0;) {
    origin[axis] = position % window[axis].output * window[axis].stride - window[axis].pad;
    position = position / window[axis].output;
  }
  return origin;
}

// How many of an axis's taps fall less than `distance` after its first.
std::int64_t taps_before(const window_axis& axis, std::int64_t distance) {
  return std::clamp<std::int64_t>(divide_up(distance, axis.dilation), 0, axis.size);
}

}  // namespace

std::vector<window_axis> window_of(const convolution& operation, const extents& input,
                                   const extents& weights) {
  std::vector<window_axis> window = space_of(input);
  require(weights.rank() == input.rank(),
          "the weights have shape {}, but should have the {} axes of the input {}", weights, input.rank(),
          input);
  assign(window, &window_axis::size, "window's size", axes_between(weights, 2).list(), 1);
  assign_steps(window, operation);
  place(window, operation.auto_pad, false);
  return window;
}

std::vector<window_axis> window_of(const pooling& operation, const extents& input) {
  std::vector<window_axis> window = space_of(input);
  assign(window, &window_axis::size, "window's size", operation.size, 1);
  assign_steps(window, operation);
  if (!operation.size.empty()) {
    place(window, operation.auto_pad, operation.ceil_mode);
    return window;
  }
  for (window_axis& axis : window) {
    require(
        axis.pad == 0 && axis.pad_end == 0 && axis.dilation == 1 && operation.auto_pad == auto_pad_mode::none,
        "pooling without a window's size covers all of space, and takes no padding or dilation");
    axis.size = axis.input;
  }
  return window;
}

std::vector<window_axis> window_of(const deconvolution& operation, const extents& weights) {
  std::vector<window_axis> window = space_of(weights);
  assign(window, &window_axis::size, "window's size", axes_between(weights, 2).list(), 1);
  assign_steps(window, operation);
  for (const window_axis& axis : window) check_range("window's span", reach_of(axis), 1);
  return window;
}

std::vector<window_axis> window_of(const deconvolution& operation, const extents& input,
                                   const extents& weights) {
  const std::vector<window_axis> space = space_of(input);
  require_rank("weights", weights, input.rank());
  std::vector<window_axis> window = window_of(operation, weights);
  std::vector<window_axis> extras(window.size());
  assign(extras, &window_axis::pad_end, "output padding", operation.output_padding, 0);
  assign(extras, &window_axis::input, "output size", operation.output_size, 0);
  for (std::size_t axis = 0; axis < window.size(); ++axis) {
    window[axis].output = space[axis].input;
    place_transposed(window[axis], operation.auto_pad, extras[axis].pad_end,
                     operation.output_size.empty() ? std::nullopt : std::optional(extras[axis].input));
  }
  return window;
}

bool is_depthwise(const convolution& operation, const extents& weights, bool sums_integers) {
  constexpr std::int64_t most_exact_taps = (1 << 24) / (255 * 255);
  return operation.groups > 1 && weights[0] == operation.groups && weights[1] == 1 &&
         (!sums_integers || weights.count() / weights[0] <= most_exact_taps);
}

std::vector<tap> taps_on_input(std::span<const window_axis> window, std::int64_t position) {
  const tensor origin = origin_of(window, position);
  std::vector<tap> taps{{.place = 0, .source = 0}};
  for (std::size_t index = 0; index < window.size(); ++index) {
    const window_axis& axis = window[index];
    const std::int64_t first = taps_before(axis, -origin[index]);
    const std::int64_t last = taps_before(axis, axis.input - origin[index]);
    for (const tap outer : std::exchange(taps, {})) {
      for (std::int64_t step = first; step < last; ++step) {
        taps.push_back({.place = outer.place * axis.size + step,
                        .source = outer.source * axis.input + origin[index] + step * axis.dilation});
      }
    }
  }
  return taps;
}

std::int64_t taps_within_padding(std::span<const window_axis> window, std::int64_t position) {
  const tensor origin = origin_of(window, position);
  std::int64_t count = 1;
  for (std::size_t axis = 0; axis < window.size(); ++axis) {
    count *= taps_before(window[axis], window[axis].input + window[axis].pad_end - origin[axis]);
  }
  return count;
}

}  // namespace clinfer::ops
