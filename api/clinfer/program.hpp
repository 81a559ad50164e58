#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "clinfer/data_types.hpp"
#include "clinfer/engine.hpp"
#include "clinfer/export.hpp"
#include "clinfer/topology.hpp"

namespace clinfer {

namespace detail {
struct program_state;
}

struct build_options {
  /// `f16` stores weights and activations in 16 bits and multiplies on matrix cores; sums and element-wise
  /// arithmetic stay in f32. Inputs and outputs keep their declared types either way.
  data_types precision = data_types::f32;
  /// If false, nothing is fused and no batch norm is folded into weights: slow, for finding faults.
  bool optimize = true;
  /// The nodes to compute, in place of the topology's outputs.
  std::vector<primitive_id> outputs{};
  /// One of `device_info::matrix_cores`, to be used wherever it applies. If empty, the fastest.
  std::string matrix_core{};
};

/// A topology compiled for one device. It owns the one copy of the weights, and the plans made so far for
/// the shapes that its networks have seen. Copies share it, and any thread may use it.
class CLINFER_API program {
 public:
  /// @throws invalid_input if the nodes do not fit together. Checks that need a symbolic dimension's value
  /// wait until a network is prepared.
  program(const engine& device, const topology& description, const build_options& options = {});

  engine get_engine() const;
  const std::vector<primitive_id>& get_input_ids() const;
  const std::vector<primitive_id>& get_output_ids() const;
  const input_layout& get_input_layout(const primitive_id& id) const;

  friend bool operator==(const program&, const program&) = default;

 private:
  friend struct detail::access;
  explicit program(std::shared_ptr<detail::program_state> state) : state_(std::move(state)) {}

  std::shared_ptr<detail::program_state> state_;
};

}  // namespace clinfer
