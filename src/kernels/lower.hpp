// From a step to the launches that compute it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "clinfer/tuning.hpp"
#include "core/launch.hpp"
#include "graph/schedule.hpp"
#include "kernels/product_configs.hpp"

namespace clinfer::kernels {

struct named_launch {
  std::string name;
  launch work;
};

struct lowered_step {
  std::vector<named_launch> launches;
  std::int64_t workspace_bytes = 0;
  std::int64_t zeros_bytes = 0;
  double operations = 0;
  bool reads_seed = false;
};

// One way to run a step.
struct candidate {
  kernel_options options;
  std::function<lowered_step(const step&, const device_caps&)> lower;
};

using chooser = std::function<std::size_t(const step&, std::span<const candidate>)>;

struct selector {
  device_caps device;
  // The cores that may multiply floats, and bytes.
  std::vector<matrix_core> cores{};
  std::vector<matrix_core> integer_cores{};
  // If it is among those, it is used wherever it applies, whatever it costs.
  std::optional<matrix_core> preferred{};
  // If set, it picks among a step's candidates.
  chooser choose{};

  // The one that products of floats use, where it applies.
  matrix_core first_core() const;
  // Whether products want their tensors in blocks of 16 features, for Intel's block reads.
  bool reads_blocks() const { return first_core() == matrix_core::sub_group; }
};

// The device's cores that serve products in this type. Of a vendor's, it takes those that `is_sound` passes.
std::vector<matrix_core> cores_for(const device_caps& device, data_types product_type,
                                   std::optional<matrix_core> preferred,
                                   const std::function<bool(matrix_core)>& is_sound);

// Whether a step with a producer has a kernel, and one that is faster than the two steps apart.
bool is_worth_chaining(const step& work, const selector& choices);

// At least one, with the default first. No two have the same options.
std::vector<candidate> candidates_for(const step& work, const selector& choices);
std::vector<kernel_options> options_of(std::span<const candidate> candidates);
// By the candidate that the selector picks.
lowered_step lower(const step& work, const selector& choices);

// Picks the first candidate that has all these options, or else the default.
chooser preferring(kernel_options wanted);

// All that decides how fast a step's candidates are, in words. Tuning files depend on them, so they must
// stay.
std::string problem_name(const step& work);

// The families of kernels, between which `candidates_for` decides. They may repeat themselves.
std::vector<candidate> map_candidates(const device_caps& device);
std::vector<candidate> reduce_candidates(const step& work, const device_caps& device);
std::vector<candidate> sliding_window_candidates(const step& work, const device_caps& device);
std::vector<candidate> chained_window_candidates(const step& work, const device_caps& device);
std::vector<candidate> attention_candidates(const step& work, const selector& choices);
// By the default candidate, for a step that is part of another.
lowered_step lower_map(const step& work, const device_caps& device);
lowered_step lower_standalone(const step& work, const device_caps& device);
lowered_step lower_product(const step& work, const product_problem& problem, const product_config& config,
                           const device_caps& device);
lowered_step lower_library_product(const step& work, const product_problem& problem, matrix_core library,
                                   const device_caps& device);

}  // namespace clinfer::kernels
