// A topology's values on the host, which owe nothing to the passes.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "graph/graph.hpp"

namespace clinfer {

enum class host_floats : std::uint8_t {
  as_declared,
  f32,  // So nothing overflows that the model does not convert itself.
};

// f16 as f32, and any other type as it is.
host_tensor without_f16(const host_tensor& values);

// Computes a node when it is first needed, and forgets it when it is needed no more.
class evaluator {
 public:
  // `network` is what `from_topology` gives.
  evaluator(graph network, host_floats floats);

  const graph& network() const { return network_; }
  // For an input, or a node that the host cannot or need not compute.
  void supply(node_id id, const host_tensor& values);
  // Announces one call of `take`.
  void reserve(node_id id) { ++uses_left_[id]; }
  host_tensor take(node_id id);

 private:
  std::vector<node_id> needs_of(const node& current) const;
  host_tensor compute(const node& current, std::span<const node_id> inputs) const;
  void release(node_id id);

  graph network_;
  host_floats floats_;
  std::vector<std::optional<host_tensor>> values_;
  std::vector<std::size_t> uses_left_;
};

// The values of the `wanted` nodes, in their declared types. `known` has the inputs, and may have other
// nodes.
std::vector<host_tensor> evaluate(const topology& description,
                                  const std::map<primitive_id, host_tensor>& known,
                                  std::span<const primitive_id> wanted);

}  // namespace clinfer
