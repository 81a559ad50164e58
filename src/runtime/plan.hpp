// A program made ready for one set of input shapes. It is immutable, and networks share it.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "backends/device.hpp"
#include "clinfer/network.hpp"
#include "graph/schedule.hpp"
#include "passes/pipeline.hpp"
#include "runtime/choices.hpp"

namespace clinfer {

// The nodes of a program that have moved to f32 since they overflowed f16.
struct widening {
  std::set<std::string> labels;
  bool is_total = false;  // Moving those did not help, so all have moved.
};

// All that distinguishes one plan of a program from another.
struct plan_key {
  std::vector<passes::plan_input> inputs;
  std::vector<passes::plan_output> outputs;
  std::optional<kernel_choices> trial{};      // The tuner's, in place of the program's.
  std::shared_ptr<const widening> widened{};  // Null if no node has moved.
  bool operator==(const plan_key&) const = default;
};

struct plan {
  struct slot {
    storage::owner kind;
    std::size_t index = 0;     // Which input, output or part of the arena.
    backend::binding fixed{};  // The buffer of weights or a constant; the offset of a block of the arena.
    std::int64_t bytes = 0;    // Of a block of the arena.
  };

  // One of the schedule's steps. `info.steps` has an entry for each of its launches.
  struct stage {
    step work;
    std::size_t first_launch;
    std::size_t launch_count;
  };

  std::vector<slot> slots;                // The last ones are the parts of the arena, each as a whole.
  std::vector<std::int64_t> arena_parts;  // Their bytes.
  std::vector<stage> stages;
  std::vector<launch> launches;          // Without the text of their sources.
  std::vector<std::string> source_keys;  // For each launch, its kernel's key in the cache.

  std::vector<backend::command> commands;                                 // These point into `launches`.
  std::map<std::string, std::shared_ptr<const backend::kernel>> kernels;  // By their keys in the cache.
  std::int64_t zeros_bytes = 0;
  bool reads_seed = false;
  std::uint64_t constant_bytes = 0;  // Of `info.weight_bytes`, those that are not the program's.
  std::optional<plan_problem> whole;
  plan_info info;

  std::vector<fault_check> checks;
  std::shared_ptr<const widening> widened;

  report_range report() const { return {report_slot, checks.size()}; }
};

std::shared_ptr<const plan> make_plan(detail::program_state& program, const plan_key& key);
// Without buffers, kernels or commands.
plan sketch_plan(detail::program_state& program, const plan_key& key);

}  // namespace clinfer
