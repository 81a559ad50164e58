#include "ort/partition.hpp"

#include <algorithm>
#include <optional>

namespace clinfer::ort {

std::vector<std::size_t> find_stages(const std::vector<partition_node>& nodes) {
  const auto delay = [&](std::size_t source, std::size_t reader) -> std::size_t {
    return nodes[source].is_claimed && !nodes[reader].is_claimed ? 1 : 0;
  };
  std::vector<std::size_t> stages(nodes.size());
  std::vector<bool> is_constant(nodes.size());
  for (std::size_t index = 0; index < nodes.size(); ++index) {
    const partition_node& node = nodes[index];
    is_constant[index] = node.is_claimed && !node.reads_graph_input;
    for (const std::size_t source : node.sources) {
      stages[index] = std::max(stages[index], stages[source] + delay(source, index));
      is_constant[index] = is_constant[index] && is_constant[source];
    }
  }

  // What follows from constants alone, such as dequantised weights, moves to its first reader. In an earlier
  // part it would be computed and copied in every run.
  std::vector<std::optional<std::size_t>> latest(nodes.size());
  for (std::size_t index = nodes.size(); index-- > 0;) {
    if (is_constant[index]) stages[index] = latest[index].value_or(stages[index]);
    for (const std::size_t source : nodes[index].sources) {
      const std::size_t needed = stages[index] - delay(source, index);
      latest[source] = std::min(latest[source].value_or(needed), needed);
    }
  }
  return stages;
}

}  // namespace clinfer::ort
