// A topology's values on the host, which owe nothing to the passes.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <variant>
#include <vector>

#include "graph/walker.hpp"

namespace clinfer {

enum class host_floats : std::uint8_t {
  as_declared,
  f32,  // So nothing overflows that the model does not convert itself.
};

// f16 and bf16 as f32, and any other type as it is.
host_tensor without_f16(const host_tensor& values);

// Absent, a tensor or a sequence.
using host_value = std::variant<std::monostate, host_tensor, std::vector<host_tensor>>;

// A `walker` on the host. It stays where it is made.
class evaluator final : machine {
 public:
  // `network` is what `from_topology` gives.
  evaluator(graph network, host_floats floats);
  evaluator(const evaluator&) = delete;
  evaluator& operator=(const evaluator&) = delete;
  ~evaluator() = default;

  const graph& network() const { return network_; }
  const loop_nest& loops() const { return loops_; }
  void supply(node_id id, const host_value& value);
  void reserve(node_id id) { walker_.reserve(id); }
  host_value take_value(node_id id);
  host_tensor take(node_id id) { return *walker_.take(id).as_tensor()->elements; }

 private:
  run_value compute(const node& current, std::span<const run_value> inputs) override;
  shared_tensor join(const sequence_join& how, std::span<const shared_tensor> parts) override;
  host_tensor read(run_tensor& values) override { return *values.elements; }
  shared_tensor kept(const host_tensor& values) const;

  graph network_;
  loop_nest loops_;
  host_floats floats_;
  walker walker_;
};

// The values of the `wanted` nodes, in their declared types. `known` has the inputs, and may have other
// nodes.
std::vector<host_tensor> evaluate(const topology& description,
                                  const std::map<primitive_id, host_tensor>& known,
                                  std::span<const primitive_id> wanted);
// The same where some are no tensors. An optional input that is not `known` is absent.
std::vector<host_value> evaluate_values(const topology& description,
                                        const std::map<primitive_id, host_value>& known,
                                        std::span<const primitive_id> wanted);

}  // namespace clinfer
