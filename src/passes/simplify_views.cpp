#include <algorithm>
#include <utility>

#include "ops/composer.hpp"
#include "passes/choose_formats.hpp"
#include "passes/expander.hpp"
#include "passes/factors.hpp"
#include "passes/passes.hpp"

namespace clinfer::passes {
namespace {

// For each axis of `coarse`, the first of the axes of `fine` that it is split into, and then their count.
// Nothing if `fine` also merges axes.
std::optional<std::vector<std::size_t>> split_points(const extents& coarse, const extents& fine) {
  std::vector<std::size_t> points;
  std::size_t next = 0;
  for (const extent size : coarse) {
    points.push_back(next);
    extent covered = 1;
    while (covered < size) covered *= fine[next++];
    if (covered != size) return std::nullopt;
  }
  points.push_back(fine.rank());
  return points;
}

// reshape(permute(reshape(x))) as permute(reshape(x)), if the last reshape only splits axes.
std::optional<node_id> split_before_permute(graph& network, const node& last) {
  const node middle = network[last.inputs[0]];
  if (middle.as<permute>() == nullptr || network[middle.inputs[0]].as<reshape>() == nullptr)
    return std::nullopt;
  const auto points = split_points(middle.value.shape, last.value.shape);
  if (!points) return std::nullopt;

  const std::vector<std::size_t> order = order_of(*middle.as<permute>(), middle.value.shape.rank());
  std::vector<extent> sizes;
  permute finer{std::vector<std::int64_t>(last.value.shape.rank())};
  for (std::size_t source = 0; source < order.size(); ++source) {
    const auto moved = static_cast<std::size_t>(std::ranges::find(order, source) - order.begin());
    for (std::size_t axis = (*points)[moved]; axis < (*points)[moved + 1]; ++axis) {
      finer.order[axis] = std::ssize(sizes);
      sizes.push_back(last.value.shape[axis]);
    }
  }
  expander builder(network, last.labels);
  return ops::value(builder, network[middle.inputs[0]].inputs[0]).reshaped(extents(sizes)).then(finer).id();
}

}  // namespace

graph simplify_views(const graph& network) {
  return rewrite(network, [](graph& result, node current, node_id) {
    if (const std::optional<scaling> scaled = as_scaling(result, current); scaled && scaled->factor == 1)
      return current.inputs[scaled->place];
    if (current.as<reshape>() == nullptr) return result.add(std::move(current));
    if (result[current.inputs[0]].as<reshape>() != nullptr)
      current.inputs[0] = result[current.inputs[0]].inputs[0];
    if (const auto simpler = split_before_permute(result, current)) return *simpler;
    expander builder(result, current.labels);
    return ops::value(builder, current.inputs[0]).reshaped(current.value.shape).id();
  });
}

}  // namespace clinfer::passes
