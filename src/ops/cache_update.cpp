#include <algorithm>

#include "ops/operands.hpp"
#include "ops/rules.hpp"

namespace clinfer::ops {

std::string start_out_of_range(std::int64_t start, std::int64_t last_start) {
  return fmt::format("the entries start at {}, but fit the cache only from 0 to {}", start, last_start);
}

namespace rules {
namespace {

value lengthened(composer& graph, value cache, const value_type& result, std::size_t axis) {
  if (cache.shape().count() == 0) return graph.filled(result, 0);
  const extent old_length = cache.shape()[axis];
  if (old_length == result.shape[axis]) return cache;
  extents tail = result.shape;
  tail[axis] -= old_length;
  return graph.add(concatenation{static_cast<std::int64_t>(axis)},
                   {cache, graph.filled({result.type, tail}, 0)});
}

// Each place of the ring looks up its entry. A negative start stays as it is, so that the lookup refuses it.
value written_round(composer& graph, value ring, value entries, value starts, std::size_t axis) {
  const std::size_t rank = ring.rank();
  const extent length = ring.shape()[axis];
  const extent count = entries.shape()[axis];
  const value first = starts.to(data_types::i64).reshaped(line_shape(starts.size(0), 0, rank));
  const value places = graph.counting(data_types::i64, line_shape(length, axis, rank));
  const value entry = (places + length - first % length) % length;
  const value found = graph.add(take{{static_cast<std::int64_t>(axis)}, false},
                                {entries, where(first < 0, first, smaller(entry, count - 1))});
  return where(entry < count, found, ring);
}

}  // namespace

void bind(cache_update& operation, tensors bound_inputs) {
  bind_attributes(bound_inputs, {{"length", &operation.length}});
}

value_type infer(const cache_update& operation, types inputs) {
  const extents& cache = inputs[0].shape;
  const std::size_t axis = resolve_axis(operation.axis, cache.rank());
  require(axis != 0, "the axis of a cache must not be its first, which is the batch");
  require(inputs[0].type == inputs[1].type || (is_float(inputs[0].type) && is_float(inputs[1].type)),
          "the cache is {}, but its entries are {}", inputs[0].type, inputs[1].type);
  require_rank("the entries", inputs[1].shape, cache.rank());
  extents shape = inputs[1].shape;
  shape[axis] = cache[axis];
  // A cache without length takes its other sizes from the entries, as exporters leave some of them symbolic.
  require(cache[axis] == 0 || shape == cache,
          "the cache {} and its entries {} should differ only along axis {}", cache, inputs[1].shape, axis);
  require_index_type("the starts", inputs[2].type);
  require_shape("the starts", inputs[2].shape, {shape[0]});

  const extent length = size_at(inputs, 3, operation.length);
  require_at_least("the length", length, 0);
  if (length > shape[axis]) shape[axis] = length;
  require(inputs[1].shape[axis] <= shape[axis], "{} entries do not fit a cache of length {}",
          inputs[1].shape[axis], shape[axis]);
  return {inputs[0].type, shape};
}

host_tensor evaluate(const cache_update& operation, tensors inputs, const value_type& result) {
  const std::size_t axis = resolve_axis(operation.axis, result.shape.rank());
  const host_tensor entries = inputs[1].converted(result.type);
  const std::int64_t lines = axes_between(result.shape, 0, axis).count();
  const std::int64_t width = axes_between(result.shape, axis + 1).count();
  const std::int64_t length = result.shape[axis];
  const std::int64_t old_length = inputs[0].shape()[axis];
  const std::int64_t count = entries.shape()[axis];
  host_tensor output(result.type, result.shape);
  for (std::int64_t line = 0; line < lines; ++line) {
    if (old_length > 0)
      copy_elements(inputs[0], line * old_length * width, old_length * width, output, line * length * width);
    const std::int64_t start = inputs[2].integer(line / (lines / inputs[2].count()));
    if (count > 0 && (start < 0 || (!operation.wraps && start > length - count)))
      fail("{}", start_out_of_range(start, length - (operation.wraps ? 1 : count)));
    for (std::int64_t entry = 0; entry < count; ++entry) {
      copy_elements(entries, (line * count + entry) * width, width, output,
                    (line * length + (start % length + entry) % length) * width);
    }
  }
  return output;
}

std::optional<value> expand(const cache_update& operation, composer& graph, values inputs) {
  const value_type result = infer(operation, descriptions(inputs));
  const std::size_t axis = resolve_axis(operation.axis, result.shape.rank());
  const value cache = lengthened(graph, inputs[0], result, axis);
  if (inputs[1].shape().count() == 0) return cache;
  const value entries = inputs[1].to(result.type);
  if (operation.wraps && entries.shape()[axis] != 1)
    return written_round(graph, cache, entries, inputs[2], axis);

  const value starts =
      operation.wraps ? where(inputs[2] < 0, inputs[2], inputs[2] % result.shape[axis]) : inputs[2];
  const cache_update core{static_cast<std::int64_t>(axis)};
  const std::vector operands{cache, entries, starts};
  if (operation == core && std::ranges::equal(operands, inputs)) return std::nullopt;
  return graph.add(core, operands);
}

}  // namespace rules
}  // namespace clinfer::ops
