/// @file
/// Holding a compiled plan against the host reference. docs/verify.md has the method.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "clinfer/export.hpp"
#include "clinfer/network.hpp"

namespace clinfer {

enum class verify_fault_kind : std::uint8_t {
  wrong_kernel,  ///< A step's result does not follow from the tensors that it read.
  overflow,      ///< A value that is finite in f32 has left the range of f16.
  not_finite,    ///< An output has infinities or NaN, and so it has on the host.
  drift,         ///< Each kernel is right, but the outputs are too far from the host's.
  unrepeatable,  ///< An output has other bits from one run to the next.
};

struct verify_fault {
  verify_fault_kind kind;
  std::size_t step;  ///< The first of `plan_info::steps` that shows it.
  std::string description;
};

struct verify_result {
  plan_info plan;
  std::optional<verify_fault> first_fault{};
  /// After an overflow, a `build_options::keep_in_f32` under which a further check found none. It is empty if
  /// there is no such list, as when the output itself is declared f16.
  std::vector<std::string> keep_in_f32{};

  double tolerance = 0;  ///< For the errors below.
  /// The relative L2 error against the host; of integers the share that differs, and of a quantised
  /// model's levels the root mean square as a share of their range.
  std::vector<std::pair<primitive_id, double>> output_errors{};
  /// The same for each step whose result is a tensor of the model.
  std::vector<std::optional<double>> step_errors{};
};

struct verify_progress {
  std::size_t done;  ///< The steps that are checked.
  std::size_t total;
};

struct verify_options {
  /// If empty, 1e-3, or 5e-2 where the precision or an output is f16.
  std::optional<double> tolerance{};
  /// If it returns false, `verify` throws `cancelled`.
  std::function<bool(const verify_progress&)> on_progress{};
};

/// Runs the plan that a `network` would have for these options and inputs, step by step, and the topology on
/// the host. That takes seconds for each billion multiplications.
CLINFER_API verify_result verify(const engine& device, const topology& description,
                                 const std::map<primitive_id, memory>& inputs,
                                 const build_options& build = {}, const verify_options& options = {});

}  // namespace clinfer
