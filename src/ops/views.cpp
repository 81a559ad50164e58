// The primitives that only change how elements are addressed.
#include <algorithm>
#include <numeric>

#include "core/deferred.hpp"
#include "ops/operands.hpp"
#include "ops/rules.hpp"

namespace clinfer::ops::rules {
namespace {

host_tensor read_through(const primitive& operation, const host_tensor& input) {
  const std::optional<view> elements =
      ops::apply_view(operation, {}, dense_view(input.shape(), row_major(input.shape().rank())));
  if (!elements) fail<internal_error>("{} gives no view of a dense tensor", name_of(operation));
  return read_view(input.bytes().data(), input.type(), *elements);
}

std::optional<value> input_if(bool changes_nothing, values inputs) {
  if (changes_nothing) return inputs[0];
  return std::nullopt;
}

extents shape_after(const reshape& operation, types inputs, const extents& input) {
  const std::vector<extent> wanted = sizes_at(inputs, 1, operation.dimensions);
  require_supported_rank(wanted.size());
  // Copied axes are left out of both sides, so that -1 has a value even when one of them is 0.
  extents result(wanted);
  extents stated = result;
  extents available = input;
  std::optional<std::size_t> open;
  for (std::size_t axis = 0; axis < wanted.size(); ++axis) {
    if (operation.zero_copies && wanted[axis] == 0) {
      if (axis >= input.rank())
        fail("the dimensions {} copy axis {}, which the input {} lacks", list_text(wanted), axis, input);
      result[axis] = input[axis];
      stated[axis] = available[axis] = 1;
    } else if (wanted[axis] < 0) {
      if (wanted[axis] != -1 || open)
        fail("the dimensions are {}, but only one may be negative, and only -1", list_text(wanted));
      open = axis;
      stated[axis] = 1;
    }
  }
  if (open) {
    if (stated.count() == 0 || available.count() % stated.count() != 0) {
      fail("no single size for -1 makes the dimensions {} fit the input {}", list_text(wanted), input);
    }
    result[*open] = available.count() / stated.count();
  }
  require(result.count() == input.count(), "the shape {} holds {} elements, but the input {} has {}", result,
          result.count(), input, input.count());
  return result;
}

std::vector<std::size_t> order_of(const permute& operation, std::size_t rank) {
  if (operation.order.empty()) {
    std::vector<std::size_t> reversed(rank);
    std::iota(reversed.rbegin(), reversed.rend(), 0);
    return reversed;
  }
  if (operation.order.size() != rank)
    fail("the order is {}, but should name each of {} axes", list_text(operation.order), rank);
  return resolve_axes(operation.order, rank);
}

struct slice {
  std::size_t axis;
  extent start;
  extent count;
  std::int64_t step;
};

slice slice_of(std::size_t axis, extent size, extent start, extent end, std::int64_t step) {
  require(step != 0, "the step along axis {} is 0, but should be positive or negative", axis);
  step = std::max(step, -INT64_MAX);  // So that it has a magnitude.
  // Walking backwards, -1 is the place before the first element.
  const std::int64_t lowest = step > 0 ? 0 : -1;
  const auto place = [&](extent bound) {
    return std::clamp<extent>(bound < 0 ? bound + size : bound, lowest, lowest + size);
  };
  const extent distance = place(end) - place(start);
  if (step > 0 ? distance <= 0 : distance >= 0) return {.axis = axis, .start = 0, .count = 0, .step = 1};
  const extent count = (distance - (step > 0 ? 1 : -1)) / step + 1;
  // A step that is never taken may be too large to multiply a stride.
  return {.axis = axis, .start = place(start), .count = count, .step = step != 1 && count == 1 ? 1 : step};
}

std::vector<slice> slices_of(const crop& operation, types inputs, const extents& shape) {
  const std::vector<extent> starts = sizes_at(inputs, 1, operation.starts);
  const std::vector<extent> ends = sizes_at(inputs, 2, operation.ends);
  const std::size_t count = starts.size();
  const auto check = [&](std::string_view name, const auto& list) {
    if (list.size() == count) return;
    fail("the {} are {}, but should be as many as the starts {}", name, list_text(list), list_text(starts));
  };
  const std::vector<std::int64_t> leading = axis_range(0, count);
  const std::vector<std::int64_t> unit_steps(count, 1);
  const std::vector<std::int64_t>& axes = operation.axes.empty() ? leading : operation.axes;
  const std::vector<std::int64_t>& steps = operation.steps.empty() ? unit_steps : operation.steps;
  check("ends", ends);
  check("axes", axes);
  check("steps", steps);

  std::vector<slice> slices;
  for (const std::size_t axis : resolve_axes(axes, shape.rank())) {
    const std::size_t index = slices.size();
    slices.push_back(slice_of(axis, shape[axis], starts[index], ends[index], steps[index]));
  }
  return slices;
}

extents shape_after(const broadcast& operation, types inputs, const extents& input) {
  return broadcast_shape(input, make_shape(sizes_at(inputs, 1, operation.dimensions)));
}

}  // namespace

// reshape

void bind(reshape& operation, tensors inputs) {
  bind_attributes(inputs, {{"dimensions", &operation.dimensions}});
}

value_type infer(const reshape& operation, types inputs) {
  return {inputs[0].type, shape_after(operation, inputs, inputs[0].shape)};
}

host_tensor evaluate(const reshape& /*operation*/, tensors inputs, const value_type& result) {
  return inputs[0].with_shape(result.shape);
}

std::optional<value> expand(const reshape& operation, composer& /*graph*/, values inputs) {
  const extents shape = inputs[0].shape();
  return input_if(is_surely_equal(shape_after(operation, descriptions(inputs), shape), shape), inputs);
}

std::optional<view> apply_view(const reshape& operation, types inputs, const view& input) {
  return reshaped(input, shape_after(operation, inputs, input.shape()));
}

// squeeze

void bind(squeeze& operation, tensors inputs) {
  bind_attributes(inputs, {{"axes", &operation.axes}});
}

value_type infer(const squeeze& operation, types inputs) {
  const extents& shape = inputs[0].shape;
  const std::vector<std::size_t> axes = resolve_axes(operation.axes, shape.rank());
  std::vector<extent> dimensions;
  for (std::size_t axis = 0; axis < shape.rank(); ++axis) {
    if (axes.empty() ? shape[axis] == 1 : std::ranges::count(axes, axis) != 0) {
      require(shape[axis] == 1, "axis {} of {} has size {}, but should have size 1", axis, shape,
              shape[axis]);
    } else {
      dimensions.push_back(shape[axis]);
    }
  }
  return {inputs[0].type, make_shape(dimensions)};
}

host_tensor evaluate(const squeeze& /*operation*/, tensors inputs, const value_type& result) {
  return inputs[0].with_shape(result.shape);
}

value expand(const squeeze& operation, composer& /*graph*/, values inputs) {
  return inputs[0].reshaped(infer(operation, descriptions(inputs)).shape);
}

// unsqueeze

void bind(unsqueeze& operation, tensors inputs) {
  bind_attributes(inputs, {{"axes", &operation.axes}});
}

value_type infer(const unsqueeze& operation, types inputs) {
  const std::size_t rank = inputs[0].shape.rank() + operation.axes.size();
  require_supported_rank(rank);
  const std::vector<std::size_t> axes = resolve_axes(operation.axes, rank);
  extents shape = extents::filled(rank, 1);
  std::size_t next = 0;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    if (std::ranges::count(axes, axis) == 0) shape[axis] = inputs[0].shape[next++];
  }
  return {inputs[0].type, shape};
}

host_tensor evaluate(const unsqueeze& /*operation*/, tensors inputs, const value_type& result) {
  return inputs[0].with_shape(result.shape);
}

value expand(const unsqueeze& operation, composer& /*graph*/, values inputs) {
  return inputs[0].reshaped(infer(operation, descriptions(inputs)).shape);
}

// permute

value_type infer(const permute& operation, types inputs) {
  std::vector<extent> dimensions;
  for (const std::size_t axis : order_of(operation, inputs[0].shape.rank()))
    dimensions.push_back(inputs[0].shape[axis]);
  return {inputs[0].type, make_shape(dimensions)};
}

host_tensor evaluate(const permute& operation, tensors inputs, const value_type& result) {
  if (inputs[0].is_deferred())
    return deferred_permutation(inputs[0], order_of(operation, result.shape.rank()));
  return read_through(operation, inputs[0]);
}

std::optional<value> expand(const permute& operation, composer& /*graph*/, values inputs) {
  return input_if(std::ranges::is_sorted(order_of(operation, inputs[0].shape().rank())), inputs);
}

view apply_view(const permute& operation, types /*inputs*/, const view& input) {
  return permuted(input, order_of(operation, input.axes.size()));
}

// crop

void bind(crop& operation, tensors inputs) {
  bind_attributes(inputs, {{"starts", &operation.starts},
                           {"ends", &operation.ends},
                           {"axes", &operation.axes},
                           {"steps", &operation.steps}});
}

value_type infer(const crop& operation, types inputs) {
  value_type result = inputs[0];
  for (const slice& part : slices_of(operation, inputs, inputs[0].shape))
    result.shape[part.axis] = part.count;
  return result;
}

host_tensor evaluate(const crop& operation, tensors inputs, const value_type& /*result*/) {
  return read_through(operation, inputs[0]);
}

std::optional<value> expand(const crop& operation, composer& /*graph*/, values inputs) {
  const extents shape = inputs[0].shape();
  const auto is_whole = [&](const slice& part) {
    return is_surely_equal(part.count, shape[part.axis]) && part.step == 1;
  };
  return input_if(std::ranges::all_of(slices_of(operation, descriptions(inputs), shape), is_whole), inputs);
}

std::optional<view> apply_view(const crop& operation, types inputs, const view& input) {
  std::optional<view> result = input;
  for (const slice& part : slices_of(operation, inputs, input.shape())) {
    if (result) result = cropped(*result, part.axis, part.start, part.count, part.step);
  }
  return result;
}

// broadcast

void bind(broadcast& operation, tensors inputs) {
  bind_attributes(inputs, {{"dimensions", &operation.dimensions}});
}

value_type infer(const broadcast& operation, types inputs) {
  return {inputs[0].type, shape_after(operation, inputs, inputs[0].shape)};
}

host_tensor evaluate(const broadcast& /*operation*/, tensors inputs, const value_type& result) {
  return stretched(inputs[0], result.shape);
}

std::optional<value> expand(const broadcast& operation, composer& /*graph*/, values inputs) {
  const extents shape = inputs[0].shape();
  return input_if(is_surely_equal(shape_after(operation, descriptions(inputs), shape), shape), inputs);
}

view apply_view(const broadcast& operation, types inputs, const view& input) {
  return broadcast_to(input, shape_after(operation, inputs, input.shape()));
}

}  // namespace clinfer::ops::rules
