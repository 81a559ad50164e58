// Where a residual block begins with a leaky ReLU, its input and that function of it are both stored, and the
// function takes a launch. But the function has an inverse. So only its result is stored, by the epilogue
// that gives the input, and the residual sum undoes it. In 16 bits that rounds no more than storing the
// input.
#include <algorithm>
#include <utility>

#include "passes/passes.hpp"

namespace clinfer::passes {
namespace {

// A smaller slope would take many values below the normal numbers of f16.
constexpr float least_undone_slope = 1.0F / 16;

bool ends_epilogue(const graph& network, const readers& uses, node_id id, int depth) {
  const node& current = network[id];
  if (current.is<convolution>()) return true;
  return depth > 0 && current.role() == ops::role::pointwise &&
         std::ranges::any_of(current.inputs, [&](node_id input) {
           return uses.has_one(input) && ends_epilogue(network, uses, input, depth - 1);
         });
}

// The leaky ReLU that can stand in for a value, which must be its first reader.
std::optional<node_id> stand_in_for(const graph& network, const readers& uses, node_id id,
                                    std::span<const data_types> stored) {
  const std::vector<node_id>& all = uses.of(id);
  if (all.size() < 2 || uses.is_output(id)) return std::nullopt;
  const node_id leak = all.front();
  const auto* function = network[leak].as<activation>();
  if (function == nullptr || function->function != activation_func::relu_negative_slope) return std::nullopt;
  const auto adds = [&](node_id reader) {
    return network[reader].is<eltwise>() && network[reader].as<eltwise>()->mode == eltwise_mode::sum;
  };
  const bool suits =
      function->alpha >= least_undone_slope && function->alpha <= 1 && stored[id] == stored[leak] &&
      data_type_traits::size_of(stored[id]) == 2 && !uses.is_output(leak) &&
      std::ranges::all_of(uses.of(leak), [&](node_id reader) { return network[reader].is<convolution>(); }) &&
      std::all_of(all.begin() + 1, all.end(), adds) && ends_epilogue(network, uses, id, 4);
  return suits ? std::optional(leak) : std::nullopt;
}

}  // namespace

graph undo_leaks(const graph& network, std::span<const data_types> stored) {
  const readers uses(network);
  return rewrite(network, [&](graph& result, node current, node_id id, successors renewed) {
    for (std::size_t place = 0; current.is<eltwise>() && place < current.inputs.size(); ++place) {
      const std::optional<node_id> leak = stand_in_for(network, uses, network[id].inputs[place], stored);
      if (!leak) continue;
      const activation inverse{activation_func::relu_negative_slope,
                               1 / network[*leak].as<activation>()->alpha};
      current.inputs[place] = result.add({inverse, {renewed[*leak]}, current.labels, network[*leak].value});
    }
    return result.add(std::move(current));
  });
}

}  // namespace clinfer::passes
