#pragma once

#include <optional>
#include <span>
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
  value table(const ops::size_table& elements, const value_type& result) override;
  value_type type_of(value which) const override;
  std::optional<host_tensor> known(value which) const override;

  // The elements of any value that owes nothing to a run. This fixes all sizes that it follows from.
  std::optional<host_tensor> fixed_value(value which) const;

 private:
  struct bound_primitive {
    primitive operation;
    std::vector<value> inputs;
  };

  bound_primitive bind(const primitive& unbound, std::span<const value> inputs);
  std::optional<value> add_deconvolution_by_phases(const bound_primitive& added);
  std::optional<value> add_sizes(const bound_primitive& added, const value_type& result);
  std::optional<std::vector<host_tensor>> values_of(std::span<const value> inputs) const;

  graph& network_;
  std::vector<std::string> labels_;
};

}  // namespace clinfer::passes
