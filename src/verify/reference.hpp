// A topology's values on the host, which owe nothing to the passes.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "graph/graph.hpp"

namespace clinfer::verifying {

// f16 as f32, and any other type as it is.
host_tensor widened(const host_tensor& values);

// Computes a node when it is first needed, and forgets it when it is needed no more. All floats are f32, so
// that nothing overflows that the model does not convert itself.
class reference {
 public:
  // `network` is what `from_topology` gives.
  reference(graph network, std::span<const host_tensor> inputs);

  const graph& network() const { return network_; }
  // Announces one call of `take`.
  void reserve(node_id id) { ++uses_left_[id]; }
  host_tensor take(node_id id);
  // For a node that the host cannot compute.
  void supply(node_id id, const host_tensor& values) { values_[id] = widened(values); }

 private:
  std::vector<node_id> needs_of(const node& current) const;
  host_tensor compute(const node& current, std::span<const node_id> inputs) const;
  void release(node_id id);

  graph network_;
  std::vector<std::optional<host_tensor>> values_;
  std::vector<std::size_t> uses_left_;
};

}  // namespace clinfer::verifying
