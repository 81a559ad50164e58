#include "core/errors.hpp"
#include "passes/expander.hpp"
#include "passes/passes.hpp"

namespace clinfer::passes {

graph add_savers(graph network, std::span<const plan_output> outputs) {
  for (std::size_t index = 0; index < outputs.size(); ++index) {
    const plan_output& wanted = outputs[index];
    if (!wanted.saver) continue;
    node_id& output = network.outputs[index];
    const node_id before = network.add({destination_node{index}, {}, {wanted.id}, network[output].value});
    try {
      output = expander(network, {wanted.id}).add(eltwise{*wanted.saver}, {before, output});
    } catch (const error&) {
      rethrow_in(fmt::format("the saver of output \"{}\"", wanted.id));
    }
  }
  return network;
}

}  // namespace clinfer::passes
