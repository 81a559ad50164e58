#pragma once

#include "clinfer/verify.hpp"
#include "runtime/program_state.hpp"

namespace clinfer::verifying {

// The public `verify`, for a program with hooks.
verify_result verify_with(const program_hooks& hooks, const engine& device, const topology& description,
                          const std::map<primitive_id, memory>& inputs, const build_options& build = {},
                          const verify_options& options = {});

}  // namespace clinfer::verifying
