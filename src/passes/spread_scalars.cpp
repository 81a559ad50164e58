// A step for one number costs a whole launch, and a scale that is found as the model runs takes several.
// Where such a number meets a small tensor, another number or a tensor that it quantises, that one's kernel
// works it out for itself. The steps that remain do not wait for each other, and so share a launch.
#include <algorithm>
#include <map>
#include <utility>

#include "ops/composer.hpp"
#include "passes/expander.hpp"
#include "passes/passes.hpp"

namespace clinfer::passes {
namespace {

bool has_one_element(const node& which) {
  return is_surely_equal(which.value.shape.count(), 1);
}

bool is_small_function(const node& which) {
  constexpr std::int64_t most_elements = 1 << 14;
  const extent count = which.value.shape.count();
  return which.role() == ops::role::pointwise && !count.varies() && count > 0 && count <= most_elements;
}

// The pointwise nodes whose results serve only to be quantised.
std::vector<bool> find_quantising(const graph& network) {
  const readers uses(network);
  std::vector<bool> found(network.size());
  for (node_id id = network.size(); id-- > 0;) {
    found[id] = network[id].role() == ops::role::pointwise &&
                (network[id].is<quantize>() || (uses.has_one(id) && found[uses.of(id).front()]));
  }
  return found;
}

// Copies the functions of single numbers behind one reader, in its shape, so that they fuse with it.
class scalar_spreader {
 public:
  scalar_spreader(graph& network, const node& reader)
      : network_(network), builder_(network, reader.labels), shape_(reader.value.shape) {}

  // What the reader should take in place of an input.
  node_id replacement(node_id input) {
    const node_id source = behind_views(input);
    int functions_left = most_functions;
    return is_function(source) && can_spread(source, functions_left) ? spread(source) : input;
  }

 private:
  static constexpr int most_functions = 32;  // Along all paths.

  bool is_function(node_id id) const {
    return network_[id].role() == ops::role::pointwise && has_one_element(network_[id]);
  }

  node_id behind_views(node_id id) const {
    while (network_[id].role() == ops::role::view && has_one_element(network_[network_[id].inputs[0]]))
      id = network_[id].inputs[0];
    return id;
  }

  // What follows from a reduction is better left to that one's kernel, as in a norm.
  bool can_spread(node_id id, int& functions_left) const {
    if (!is_function(id)) return network_[id].role() != ops::role::reduction;
    if (functions_left == 0) return false;
    --functions_left;
    return std::ranges::all_of(
        network_[id].inputs, [&](node_id input) { return can_spread(behind_views(input), functions_left); });
  }

  node_id spread(node_id id) {
    if (network_[id].constant() != nullptr && network_[id].value.shape.rank() == 0) return id;
    if (const auto found = copies_.find(id); found != copies_.end()) return found->second;
    if (!is_function(id)) return copies_[id] = ops::value(builder_, id).reshaped({}).stretched(shape_).id();
    node copy = network_[id];
    for (node_id& input : copy.inputs) input = spread(behind_views(input));
    copy.value.shape = shape_;
    copy.origin.reset();
    return copies_[id] = network_.add(std::move(copy));
  }

  graph& network_;
  expander builder_;
  extents shape_;
  std::map<node_id, node_id> copies_;
};

}  // namespace

graph spread_scalars(const graph& network) {
  const std::vector<bool> is_quantising = find_quantising(network);
  return drop_dead_nodes(rewrite(network, [&](graph& result, node current, node_id id) {
    if (is_small_function(current) || is_quantising[id]) {
      scalar_spreader spreader(result, current);
      for (node_id& input : current.inputs) input = spreader.replacement(input);
    }
    return result.add(std::move(current));
  }));
}

}  // namespace clinfer::passes
