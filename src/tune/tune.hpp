// The public functions, for programs with hooks.
#pragma once

#include "clinfer/tune.hpp"
#include "runtime/program_state.hpp"

namespace clinfer::tuner {

// Workers have hooks of their own.
tune_result tune_with(const program_hooks& hooks, const engine& device, const topology& description,
                      const std::map<primitive_id, memory>& inputs, const build_options& build,
                      const tune_options& options);
[[noreturn]] void serve_with(const program_hooks& hooks);

}  // namespace clinfer::tuner
