// A group norm merges each group's features with its positions, which a tensor with features innermost allows
// only as a copy. With the two apart the norm reads a view, and the scale, shift and activation that follow
// are computed in the same shape, so all becomes one step.
#include <algorithm>
#include <map>
#include <utility>

#include "ops/composer.hpp"
#include "ops/operands.hpp"
#include "passes/expander.hpp"
#include "passes/passes.hpp"

namespace clinfer::passes {
namespace {

bool sums_each_group(const node& which) {
  return which.is<reduce>() && which.as<reduce>()->mode == reduce_mode::sum &&
         which.as<reduce>()->axes.front() >= 2 &&
         is_surely_equal(ops::axes_between(which.value.shape, 2).count(), 1);
}

// Whether the axes are the batch and then this many groups or features.
bool starts_with(const extents& shape, extent batch, extent second) {
  return shape.rank() >= 3 && is_surely_equal(shape[0], batch) && is_surely_equal(shape[1], second);
}

class norm_regrouper {
 public:
  explicit norm_regrouper(const graph& source) : source_(source), uses_(source) {}

  node_id add(graph& network, node current, node_id id, successors renewed) {
    renewed_ = renewed;
    expander builder(network, current.labels);
    const std::optional<regrouped> found = regroup(builder, current, id);
    if (!found) return network.add(std::move(current));
    regrouped_.emplace(id, *found);
    return ops::value(builder, found->id).reshaped(current.value.shape).id();
  }

 private:
  struct regrouped {
    node_id id;
    extents whole;  // Batch, groups, features of a group, and positions.
  };

  std::optional<regrouped> regroup(expander& builder, const node& current, node_id id) const {
    if (current.is<activation, eltwise, select, reorder>()) return of_function(builder, current, id);
    if (!current.is<reshape>() && !sums_each_group(current)) return std::nullopt;
    const auto known = regrouped_.find(source_[id].inputs[0]);
    if (known == regrouped_.end())
      return current.is<reshape>() ? of_grouping(builder, current, id) : std::nullopt;
    const auto& [input, whole] = known->second;
    const ops::value given(builder, input);
    if (!is_surely_equal(given.shape(), whole)) return std::nullopt;
    if (current.is<reshape>())
      return starts_with(current.value.shape, whole[0], whole[1] * whole[2]) ? std::optional(known->second)
                                                                             : std::nullopt;
    if (!starts_with(current.value.shape, whole[0], whole[1])) return std::nullopt;
    return regrouped{given.reduced(reduce_mode::sum, {2, 3}).id(), whole};
  }

  bool is_summed(node_id id) const {
    return std::ranges::any_of(uses_.of(id), [&](node_id reader) {
      return sums_each_group(source_[reader]) || (source_[reader].is<reorder>() && is_summed(reader));
    });
  }

  std::optional<regrouped> of_grouping(expander& builder, const node& current, node_id id) const {
    const ops::value image(builder, current.inputs[0]);
    const extents shape = image.shape();
    const extents& grouped = current.value.shape;
    if (shape.rank() < 3 || grouped.rank() < 3 || !is_surely_equal(shape[0], grouped[0]) ||
        either_varies(shape[1], grouped[1]) || shape[1] <= grouped[1] || shape[1] % grouped[1] != 0 ||
        !ops::is_float(image.type()) || !is_summed(id))
      return std::nullopt;
    const extents whole{shape[0], grouped[1], shape[1] / grouped[1], ops::axes_between(shape, 2).count()};
    return regrouped{as_image(builder, id, {shape[0], shape[1], whole[3]}).reshaped(whole).id(), whole};
  }

  // The input of a reshape. After a permute, as in a pixel shuffle, it is the image that has to be stored
  // anyway.
  ops::value as_image(expander& builder, node_id id, const extents& flat) const {
    const node_id input = source_[id].inputs[0];
    if (!source_[input].is<permute>()) return {builder, renewed_[input]};
    for (const node_id other : uses_.of(input)) {
      if (other < id && source_[other].is<reshape>() &&
          starts_with(source_[other].value.shape, flat[0], flat[1]))
        return {builder, renewed_[other]};
    }
    return ops::value(builder, renewed_[input]).reshaped(flat);
  }

  // The shape in which an operand of a function over `outer` meets the regrouped ones.
  static std::optional<extents> aligned(const extents& operand, const extents& outer, const extents& whole) {
    const extents shape = ops::joined({ops::ones(outer.rank() - operand.rank()), operand});
    if (is_surely_equal(outer, whole)) return shape;
    const extents rest = ops::axes_between(shape, 2);
    const bool repeats = is_surely_equal(rest.count(), 1);
    if (!repeats && !is_surely_equal(rest, ops::axes_between(outer, 2))) return std::nullopt;
    const extent positions = repeats ? extent(1) : whole[3];
    if (is_surely_equal(outer[1], whole[1]))
      return extents{shape[0], shape[1], repeats ? extent(1) : whole[2], positions};
    return is_surely_equal(shape[1], 1) ? extents{shape[0], 1, 1, positions}
                                        : extents{shape[0], whole[1], whole[2], positions};
  }

  std::optional<regrouped> of_function(expander& builder, const node& current, node_id id) const {
    const extents& outer = current.value.shape;
    const std::vector<node_id>& old_inputs = source_[id].inputs;
    // What has several readers after the norm is stored, and they may be epilogues.
    const auto leads = [&](node_id input) {
      const auto known = regrouped_.find(input);
      return known != regrouped_.end() && is_surely_equal(source_[input].value.shape, outer) &&
             (uses_.has_one(input) || !is_past_norm(input, known->second));
    };
    const auto leading = std::ranges::find_if(old_inputs, leads);
    if (leading == old_inputs.end()) return std::nullopt;
    const extents whole = regrouped_.at(*leading).whole;
    std::vector<ops::value> inputs;
    for (std::size_t place = 0; place < old_inputs.size(); ++place) {
      const extents& given = source_[old_inputs[place]].value.shape;
      const std::optional<extents> shape = given.rank() == 0 ? given : aligned(given, outer, whole);
      if (!shape) return std::nullopt;
      const auto known = regrouped_.find(old_inputs[place]);
      inputs.push_back(
          ops::value(builder, known != regrouped_.end() ? known->second.id : current.inputs[place])
              .reshaped(*shape));
    }
    return regrouped{ops::composer(builder).add(*current.operation(), inputs).id(), whole};
  }

  // Whether it is neither the norm's input nor the distances from the mean, which a sum of each group
  // follows.
  bool is_past_norm(node_id id, const regrouped& known) const {
    const auto precedes_sum = [&](node_id reader) {
      return sums_each_group(source_[reader]) || is_summed(reader);
    };
    return !is_surely_equal(source_[id].value.shape[1], known.whole[1]) ||
           std::ranges::none_of(uses_.of(id), precedes_sum);
  }

  const graph& source_;
  readers uses_;
  successors renewed_;
  std::map<node_id, regrouped> regrouped_;  // By the nodes of the source.
};

}  // namespace

graph regroup_norms(const graph& network) {
  norm_regrouper regrouper(network);
  return rewrite(network, [&](graph& result, node current, node_id id, successors renewed) {
    return regrouper.add(result, std::move(current), id, renewed);
  });
}

}  // namespace clinfer::passes
