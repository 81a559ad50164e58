#pragma once

#include <string>
#include <utility>
#include <vector>

#include "graph/graph.hpp"
#include "ops/ops.hpp"

namespace clinfer::passes {

// Adds primitives to a plan's graph: each is checked, and then folded, expanded or kept.
class expander final : public ops::builder {
 public:
  expander(graph& network, std::vector<std::string> labels) : network_(network), labels_(std::move(labels)) {}

  value add(const primitive& unbound, const std::vector<value>& all_inputs) override;
  value constant(const host_tensor& values) override;
  value_type type_of(value which) const override;
  std::optional<host_tensor> known(value which) const override;

 private:
  std::optional<std::vector<host_tensor>> values_of(std::span<const value> inputs) const;

  graph& network_;
  std::vector<std::string> labels_;
};

}  // namespace clinfer::passes
