// A segment made ready for one set of input shapes, or for all that meet a set of guards. It is immutable,
// and networks share it.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "backends/device.hpp"
#include "clinfer/network.hpp"
#include "graph/schedule.hpp"
#include "kernels/family.hpp"
#include "runtime/plan_key.hpp"

namespace clinfer {

enum class plan_kind : std::uint8_t {
  general,      // Its kernels take the sizes as arguments.
  specialised,  // The same steps and the same bits, with the sizes of one key baked in.
  fixed,        // As if no axis were symbolic.
};

struct plan {
  struct slot {
    storage::owner kind;
    std::size_t index = 0;                      // Which input, output or part of the arena.
    std::shared_ptr<backend::buffer> buffer{};  // Of weights or a constant.
    extent offset = 0;                          // These two are of a block of the arena.
    extent bytes = 0;
  };

  struct output {
    extents shape;
    place_mask varying_axes = 0;
    // In a program that is cut, a few numbers that the host can work out. No step then gives them.
    std::optional<storage::table_of_sizes> known{};
    place_mask varying_elements = 0;
  };

  // One of the schedule's steps. `info.steps` has an entry for each of its launches.
  struct stage {
    step work;
    std::size_t first_launch;
    std::size_t launch_count;
  };

  plan_kind kind = plan_kind::fixed;
  // It stands in for a fixed plan whose kernels are yet to be built. Its own are built sooner, and give the
  // same bits.
  bool is_interim = false;
  // It is frozen, so all else here describes the example unless it is looked up in `size_values`.
  std::shared_ptr<symbol_table> symbols = std::make_shared<symbol_table>();

  std::vector<slot> slots;          // The last ones are the parts of the arena, each as a whole.
  std::vector<extent> arena_parts;  // Their bytes.
  extent workspace_bytes = 0;
  extent zeros_bytes = 0;
  std::vector<std::pair<std::size_t, storage::table_of_sizes>> tables;  // With their slots.
  std::vector<output> outputs;
  std::vector<state_step> states;       // Of the last outputs.
  std::vector<extents> varying_shapes;  // Of the steps' results, if the program has a tuning.

  std::vector<stage> stages;
  std::vector<launch> launches;                                       // Without the text of their sources.
  std::vector<std::vector<kernels::varying_number>> varying_numbers;  // For each launch.
  std::vector<std::string> source_keys;  // The same; its kernel's key in the cache.

  std::vector<backend::command> commands;                                 // These point into `launches`.
  std::map<std::string, std::shared_ptr<const backend::kernel>> kernels;  // By their keys in the cache.
  bool has_fallbacks = false;  // Whether the driver ruled out a kernel that ranked first.
  bool reads_seed = false;
  std::uint64_t constant_bytes = 0;  // Of `info.weight_bytes`, those that are not the program's.
  std::optional<plan_problem> whole;
  plan_info info;

  std::vector<fault_check> checks;
  std::shared_ptr<const widening> widened;

  report_range report() const { return {report_slot, checks.size()}; }
};

// A plan, and what its formulas come to for one key.
struct sized_plan {
  std::shared_ptr<const plan> source{};
  std::shared_ptr<const size_values> sizes = std::make_shared<const size_values>();
};

// Nothing if a general plan does not serve these values of its symbols.
std::optional<size_values> sizes_for(const detail::program_state& program, const plan& general,
                                     std::span<const std::int64_t> symbols);

struct plan_urgency {
  bool allows_interim = false;
  bool replaces_interim =
      false;  // Then its fallbacks, too, must give the bits of the kernels that rank first.
  std::function<bool()>
      goes_on{};  // Given for work in the background. It replaces the program's `on_progress`.
};

// The result is `fixed` if no size is left to vary, or if a tuning knows these shapes.
std::shared_ptr<const plan> make_plan(segment& source, const plan_key& key, plan_kind wanted,
                                      const plan_urgency& urgency = {});
// Without buffers, kernels or commands.
plan sketch_plan(const segment& source, const plan_key& key, plan_kind wanted);

}  // namespace clinfer
