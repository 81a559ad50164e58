// Turns commands into steps.
#pragma once

#include <cstddef>
#include <set>
#include <span>
#include <vector>

#include "backends/cuda_hip/connection.hpp"

namespace clinfer::backend::cuda_hip {

struct prepared_steps {
  std::vector<step> steps;
  std::set<std::size_t> slots;  // Those that they use.
};

// `vendors` may be null if no command needs it.
prepared_steps prepare_steps(const connection& owner, libraries* vendors, std::span<const command> commands);

}  // namespace clinfer::backend::cuda_hip
