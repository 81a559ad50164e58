// Takes a graph through its branches, loops and sequences. A `machine` does all work on tensors: the host's
// in the evaluator, and a device's in a network.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "graph/loops.hpp"
#include "graph/run_value.hpp"

namespace clinfer {

class machine {
 public:
  // For a node that does not steer.
  virtual run_value compute(const node& current, std::span<const run_value> inputs) = 0;
  // Of one or more tensors.
  virtual shared_tensor join(const sequence_join& how, std::span<const shared_tensor> parts) = 0;
  // It is only asked for conditions, positions and counts.
  virtual host_tensor read(run_tensor& values) = 0;
  virtual void before_iteration() {}

 protected:
  ~machine() = default;
};

// The type and shape that `machine::join` must give.
value_type joined_type(const sequence_join& how, std::span<const shared_tensor> parts);

// Computes a node when it is first needed, and forgets it when it is needed no more.
class walker {
 public:
  // It refers to all three.
  walker(const graph& network, const loop_nest& loops, machine& worker);

  // For an input, or a node that the machine cannot or need not compute.
  void supply(node_id id, run_value value) { values_[id] = std::move(value); }
  // Announces one call of `take`.
  void reserve(node_id id) { ++uses_left_[id]; }
  // The node must lie in no loop.
  run_value take(node_id id);

 private:
  struct visit {
    node_id id;
    std::size_t ready_inputs = 0;
    std::int64_t iterations = 0;  // Of a loop, those that have begun.
  };

  // Each gives the node that it has to wait for, or nothing once it has the value.
  std::optional<node_id> advance(visit& current);
  std::optional<node_id> advance_branch(node_id id);
  std::optional<node_id> advance_loop(visit& current);

  bool goes_on(const node& repeater, std::int64_t iterations, std::span<const run_value> variables);
  run_value steer(const node& current, std::span<const run_value> inputs);
  std::int64_t integer_in(const run_value& value, std::string_view meaning);
  void finish(node_id id, run_value value);
  void release(node_id id);

  const graph& network_;
  const loop_nest& loops_;
  machine& worker_;
  std::vector<std::optional<run_value>> values_;
  std::vector<std::size_t> uses_;
  std::vector<std::size_t> uses_left_;
};

}  // namespace clinfer
