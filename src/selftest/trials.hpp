// What there is to check on a device. Nothing is built or run to find that out.
#pragma once

#include <vector>

#include "clinfer/selftest.hpp"
#include "runtime/plan.hpp"
#include "runtime/program_state.hpp"
#include "selftest/cases.hpp"

namespace clinfer::selftesting {

// One case on one family and core.
struct trial {
  selftest_check check;
  const kernels::family* family;
  sample subject{};
  build_options options{};
  std::size_t stage = 0;                 // Of the plan, the one that the family computes.
  std::vector<kernel_options> wanted{};  // The family's candidates for it, the most wanted first.
  bool has_rivals = false;               // Whether another family could take that stage.
};

// The plan of a case's program, with no kernel built.
plan sketch_of(const detail::program_state& state);

// In the order of the families. One that the device cannot use has a single trial, which says why and wants
// nothing. Of the hooks, only the device matters.
std::vector<trial> trials_for(const engine& device, const program_hooks& hooks = {});

}  // namespace clinfer::selftesting
