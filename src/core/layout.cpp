#include "clinfer/layout.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <ostream>
#include <tuple>

#include "core/checked.hpp"
#include "core/errors.hpp"
#include "core/view.hpp"

namespace clinfer {
namespace {

bool has_negative(const tensor& values) {
  return std::ranges::any_of(values, [](std::int64_t value) { return value < 0; });
}

// Equal for the paddings that mean the same.
auto comparison_key(const padding& margins) {
  const float filling = margins.filling_value();
  return std::tuple(
      margins ? margins.lower_size() : tensor(), margins ? margins.upper_size() : tensor(),
      std::bit_cast<std::uint32_t>(std::isnan(filling) ? std::numeric_limits<float>::quiet_NaN() : filling));
}

tensor lower_margins(const layout& description) {
  return description.data_padding ? description.data_padding.lower_size()
                                  : tensor::filled(description.size.rank(), 0);
}

std::vector<view_axis> buffer_axes(const layout& description) {
  return dense_axes(description.get_buffer_size(),
                    arrangement_of(description.format, description.size.rank()));
}

}  // namespace

padding::padding(const tensor& lower, const tensor& upper, float filling_value)
    : lower_(lower), upper_(upper), filling_value_(filling_value) {
  require(lower.rank() == upper.rank(), "the margins {} and {} must have the same rank", lower, upper);
  require(!has_negative(lower) && !has_negative(upper), "the margins {} and {} must not be negative", lower,
          upper);
}

padding::padding(const tensor& both_sides, float filling_value)
    : padding(both_sides, both_sides, filling_value) {}

padding::operator bool() const {
  const auto is_margin = [](std::int64_t size) { return size != 0; };
  return std::ranges::any_of(lower_, is_margin) || std::ranges::any_of(upper_, is_margin);
}

padding padding::max(const padding& left, const padding& right, float filling_value) {
  if (!left) return {right.lower_, right.upper_, filling_value};
  if (!right) return {left.lower_, left.upper_, filling_value};
  return {tensor::max(left.lower_, right.lower_), tensor::max(left.upper_, right.upper_), filling_value};
}

std::strong_ordering padding::operator<=>(const padding& other) const {
  return comparison_key(*this) <=> comparison_key(other);
}

layout::layout(data_types type, clinfer::format arrangement, const tensor& shape, const padding& margins)
    : data_type(type), format(arrangement), size(shape), data_padding(margins) {
  // The fields are public, so the checks live in the functions that use them. This call makes them all.
  std::ignore = bytes_count();
}

tensor layout::get_buffer_size() const {
  require(!has_negative(size), "the shape {} has a negative dimension", size);
  if (!data_padding) return size;
  require(data_padding.lower_size().rank() == size.rank(), "the padding has {} axes, but the shape {} has {}",
          data_padding.lower_size().rank(), size, size.rank());
  return size + data_padding.lower_size() + data_padding.upper_size();
}

tensor layout::get_pitches() const {
  const std::vector<view_axis> axes = buffer_axes(*this);
  tensor pitches = size;
  for (std::size_t axis = 0; axis < axes.size(); ++axis) pitches[axis] = axes[axis].stride;
  return pitches;
}

tensor layout::get_block_pitches() const {
  const std::vector<view_axis> axes = buffer_axes(*this);
  tensor pitches = size;
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    pitches[axis] = axes[axis].block == 0 ? axes[axis].stride : axes[axis].block_stride;
  }
  return pitches;
}

std::int64_t layout::get_linear_offset() const {
  const std::vector<view_axis> axes = buffer_axes(*this);
  const tensor first = lower_margins(*this);
  std::int64_t offset = 0;
  for (std::size_t axis = 0; axis < axes.size(); ++axis) offset += axes[axis].at(first[axis]);
  return offset;
}

std::int64_t layout::get_linear_offset(const tensor& element) const {
  require(element.rank() == size.rank(), "the coordinate {} has {} axes, but the shape {} has {}", element,
          element.rank(), size, size.rank());
  const std::vector<view_axis> axes = buffer_axes(*this);
  const tensor place = element + lower_margins(*this);
  std::int64_t offset = 0;
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    if (place[axis] < 0 || place[axis] >= axes[axis].size) {
      fail("the coordinate {} lies outside the buffer {} on axis {}", element, to_string(), axis);
    }
    offset += axes[axis].at(place[axis]);
  }
  return offset;
}

std::int64_t layout::get_linear_size() const {
  return dense_size(get_buffer_size(), arrangement_of(format, size.rank()));
}

std::size_t layout::bytes_count() const {
  require(data_type_traits::name(data_type) != "invalid", "there is no element type number {}",
          static_cast<int>(data_type));
  return checked_bytes(data_type, get_linear_size());
}

layout layout::with_padded_rows(std::int64_t least_ratio) const {
  constexpr std::int64_t multiple = 32;
  const arrangement order = arrangement_of(format, size.rank());
  require(order.blocks.empty(), "the format {} has blocks, and no rows to pad", format.name());
  require(least_ratio >= 0, "the ratio is {}, but must not be negative", least_ratio);
  if (size.rank() == 0) return *this;
  const std::size_t axis = order.order.back();
  const std::int64_t pitch = get_buffer_size()[axis];
  if (size[axis] / multiple < least_ratio || pitch % multiple == 0) return *this;
  tensor upper = data_padding ? data_padding.upper_size() : tensor::filled(size.rank(), 0);
  upper[axis] = checked_sum(upper[axis], multiple - pitch % multiple);
  return with_padding({lower_margins(*this), upper, data_padding.filling_value()});
}

std::strong_ordering layout::operator<=>(const layout& other) const {
  return std::tie(data_type, format.value, size, data_padding) <=>
         std::tie(other.data_type, other.format.value, other.size, other.data_padding);
}

std::string layout::to_string() const {
  std::string text = fmt::format("{} {} {}", data_type, format.name(), size);
  if (data_padding) {
    text += fmt::format(", margins {} and {} of {}", data_padding.lower_size(), data_padding.upper_size(),
                        data_padding.filling_value());
  }
  return text;
}

std::ostream& operator<<(std::ostream& stream, const layout& value) {
  return stream << value.to_string();
}

}  // namespace clinfer
