// The kernels of kernels_cl/recurrence/.
#include <algorithm>
#include <cmath>

#include "core/errors.hpp"
#include "core/utility.hpp"
#include "kernels/device_rates.hpp"
#include "kernels/expression.hpp"
#include "kernels/families/families.hpp"
#include "ops/functions.hpp"
#include "ops/recurrent.hpp"

namespace clinfer::kernels {
namespace {

struct recurrent_problem {
  explicit recurrent_problem(const step& work)
      : operation(std::get<recurrence>(*work.anchor)),
        steps(work.space[0] - 2),
        directions(work.space[1]),
        items(work.space[2]),
        hidden(work.space[3]),
        gates(ops::gates_of(operation.cell)),
        weight_bytes(static_cast<std::int64_t>(data_type_traits::size_of(work.anchor_inputs[1].type))),
        resets_first(operation.cell == recurrent_cell::gru && !operation.linear_before_reset) {}

  std::int64_t columns_for(std::int64_t units) const { return round_up(gates * units, ops::recurrent_block); }

  recurrence operation;
  extent steps;
  std::int64_t directions;
  extent items;
  std::int64_t hidden;
  std::int64_t gates;
  std::int64_t weight_bytes;
  bool resets_first;
};

// Defines `name_strip` along the last axis, and `name_at(args, coordinates...)` for the others.
void define_rows(source_builder& source, std::string_view name, const operand& tensor) {
  const std::span<const view_axis> others =
      std::span(tensor.elements.axes).first(tensor.elements.axes.size() - 1);
  define_strip(source, name, tensor, tensor.elements.axes.back(), others, 1);
  std::string parameters;
  std::string offset = "0";
  for (std::size_t axis = 0; axis < others.size(); ++axis) {
    parameters += fmt::format(", int index{}", axis);
    offset += fmt::format(" + index{} * {}", axis, source.number(others[axis].stride));
  }
  source.append(fmt::format("FUNCTION int {}_at(const arguments* args{}) {{ return {}; }}\n", name,
                            parameters, offset));
}

// Defines `activationN(direction, x)`.
void define_activations(source_builder& source, const recurrent_problem& problem) {
  const auto call = [&](const activation& function) {
    const ops::function_row& row = ops::row_of(function.function);
    source.append_once(fmt::format("FUNCTION real function_{}(real x, float alpha, float beta) {{ {} }}\n",
                                   row.name, row.real_formula));
    return fmt::format("function_{}(x, {}, {})", row.name, float_literal(function.alpha),
                       float_literal(function.beta));
  };
  const std::vector<activation> first = ops::activations_of(problem.operation, 0);
  const std::vector<activation> last = ops::activations_of(problem.operation, problem.directions - 1);
  for (std::size_t index = 0; index < first.size(); ++index) {
    std::string value = call(first[index]);
    if (last[index] != first[index])
      value = fmt::format("direction == 0 ? {} : {}", value, call(last[index]));
    source.append(
        fmt::format("FUNCTION real activation{}(int direction, real x) {{ return {}; }}\n", index, value));
  }
}

source_builder source_of_cell(const step& work, const recurrent_problem& problem, const device_caps& device,
                              std::int64_t items) {
  const recurrence& operation = problem.operation;
  source_builder source(device, device.is_cpu() ? cpu_lanes(device) : 1, device.is_cpu(), numbers::arguments);
  source.define("GATES", problem.gates);
  source.define("HIDDEN", problem.hidden);
  source.define("DIRECTIONS", problem.directions);
  source.define("ITEMS", items);
  source.define("BLOCK", ops::recurrent_block);
  source.define("WEIGHTS_PITCH", problem.columns_for(problem.hidden) * problem.hidden);
  source.define("REVERSES", operation.direction == recurrent_direction::reverse);
  source.define("RESETS_FIRST", problem.resets_first);
  source.define("COUPLES_GATES", operation.input_forget);
  source.define("HAS_EXTRAS", operation.has_extras);
  source.define("CLIPS", operation.clip.has_value());
  source.define("CLIP", float_literal(operation.clip.value_or(0)));
  source.argument("steps", problem.steps);
  source.argument("items", problem.items);

  const std::vector<operand>& inputs = work.anchor_inputs;
  for (const auto& [name, index] : {std::pair("gates", 0U), {"extras", 2U}, {"hidden", 4U}, {"cell", 5U}}) {
    source.input(name, inputs[index]);
    define_rows(source, name, inputs[index]);
  }
  source.input("weights", inputs[1]);
  source.input("lengths", inputs[3]);
  source.define("lengths_type", type_constant(inputs[3].type));
  source.argument("lengths_stride", inputs[3].elements.axes[0].stride);
  source.output("result", work.result);
  define_rows(source, "result", work.result);
  source.shared_buffer("workspace", {workspace_slot});
  define_result_check(source, work);
  define_activations(source, problem);
  source.include("recurrence/cell.cl");
  return source;
}

double operations_in(const recurrent_problem& problem) {
  const auto lines =
      static_cast<double>(problem.steps.example() * problem.directions * problem.items.example());
  return 2 * lines * static_cast<double>(problem.gates * problem.hidden * problem.hidden);
}

lowered_step lower_for_cpu(const step& work, const device_caps& device) {
  const recurrent_problem problem(work);
  // Items that share a work-item share the reading of the weights.
  const std::int64_t items = is_surely_equal(problem.items, 1) ? 1 : 4;
  source_builder source = source_of_cell(work, problem, device, items);
  const std::int64_t state_pitch = round_up(problem.hidden, ops::recurrent_block);
  // The last gate's vector may reach past the columns.
  const std::int64_t sums_pitch = problem.columns_for(problem.hidden) + ops::recurrent_block;
  const std::int64_t most_strips = items == 1 ? 8 : source.lanes() == 16 ? 4 : 3;
  source.define("STATE_PITCH", state_pitch);
  source.define("SUMS_PITCH", sums_pitch);
  source.define("STRIPS", std::min(most_strips,
                                   divide_up(problem.gates * problem.hidden, std::int64_t{source.lanes()})));
  source.include("recurrence/recurrence_cpu.cl");
  const extent groups = problem.directions * divide_up(problem.items, items);
  const extent floats = groups * items * (3 * state_pitch + 2 * sums_pitch);
  check_index(floats);
  return {.launches = {source.finish("recurrence", "recur", groups, 1)},
          .workspace_bytes = floats * std::int64_t{sizeof(float)},
          .operations = operations_in(problem)};
}

constexpr std::int64_t weights_chunk_bytes = 16;

// How the work is dealt out.
struct recurrent_share {
  std::int64_t units;
  std::int64_t items;
  int largest_group = 512;
  std::int64_t cluster = 1;
};

struct recurrent_config : recurrent_share {
  int group_size = 0;
  std::int64_t tasks = 0;
  std::int64_t parts = 0;
  std::int64_t sums_pitch = 0;
  std::int64_t local_bytes = 0;
  std::int64_t held_rows = 0;
  std::int64_t cached_rows = 0;

  bool takes_one_step(const recurrent_problem& problem) const { return units * cluster < problem.hidden; }
};

std::int64_t rows_in_registers(const recurrent_problem& problem, const recurrent_config& config,
                               const device_caps& device) {
  if (device.ptx_architecture == 0) return 8;
  // NVIDIA has 64 K registers for a work-group. The sums and the rest of the kernel need some of them.
  const std::int64_t registers = std::min<std::int64_t>(65536 / round_up(config.group_size, 128), 224);
  const std::int64_t sums = config.items * weights_chunk_bytes / problem.weight_bytes;
  return std::max<std::int64_t>((registers - sums - 56) / 4, 0);
}

recurrent_config config_for(const recurrent_problem& problem, const device_caps& device,
                            const recurrent_share& share) {
  // Each further part costs an addition for each gate, which no other work hides.
  constexpr std::int64_t most_parts = 16;
  const std::int64_t chunks = problem.columns_for(share.units) * problem.weight_bytes / weights_chunk_bytes;
  const int allowed = group_size_up_to(device, share.largest_group);
  recurrent_config config{share};
  config.parts = std::clamp<std::int64_t>(std::min(allowed / chunks, problem.hidden / 4), 1, most_parts);
  config.tasks = chunks * config.parts;
  config.group_size =
      static_cast<int>(std::min<std::int64_t>(allowed, round_up(config.tasks, std::int64_t{32})));
  // The parts' sums then lie in different banks.
  config.sums_pitch = problem.columns_for(share.units) + 1;
  const std::int64_t rows = divide_up(problem.hidden, config.parts);
  const std::int64_t floats = config.parts * config.items * (config.sums_pitch + 3 * rows);
  config.local_bytes = round_up(floats * std::int64_t{sizeof(float)}, weights_chunk_bytes);
  if (config.tasks > config.group_size) return config;

  config.held_rows = std::min(rows, rows_in_registers(problem, config, device));
  if (config.takes_one_step(problem)) return config;
  const std::int64_t row_bytes = config.tasks * weights_chunk_bytes;
  const std::int64_t room = (device.kernel_local_bytes - 1024 - config.local_bytes) / row_bytes;
  config.cached_rows = std::clamp<std::int64_t>(room, 0, rows - config.held_rows);
  config.local_bytes += config.cached_rows * row_bytes;
  return config;
}

double cycles_of_a_step(const recurrent_problem& problem, const recurrent_config& config,
                        const device_caps& device) {
  // A choice for a small batch costs a large one less than the other way round.
  const std::int64_t batch = problem.items.varies() ? 8 : problem.items.example();
  const std::int64_t groups =
      problem.hidden / config.units * problem.directions * divide_up(batch, config.items);
  // Clusters leave some processors over.
  const std::int64_t processors = config.cluster > 1 ? device.processors() * 7 / 8 : device.processors();
  const std::int64_t waves = divide_up(groups, std::max<std::int64_t>(processors, 1));
  const std::int64_t columns = problem.columns_for(config.units);
  const std::int64_t kept_rows =
      config.takes_one_step(problem) ? 0 : (config.held_rows + config.cached_rows) * config.parts;
  const device_rates peak = rates_of(device);
  // More work-items hide more latency.
  const std::int64_t bytes_a_cycle = std::lround(peak.cache_bytes * 3 / 4) + config.group_size / 8;
  const std::int64_t reading =
      std::max<std::int64_t>(problem.hidden - kept_rows, 0) * columns * problem.weight_bytes / bytes_a_cycle;
  const std::int64_t multiplying =
      config.items * problem.hidden * columns / std::max<std::int64_t>(std::lround(peak.lanes * 5 / 8), 1);
  const std::int64_t waiting = config.cluster > 1 ? 1400 + config.group_size : 800;
  const double launching = config.takes_one_step(problem) ? peak.launch_cycles : 0;
  return static_cast<double>(waves * (reading + multiplying + waiting)) + launching;
}

// The most work-groups that get whole blocks of units.
std::int64_t cluster_size_for(const recurrent_problem& problem, const device_caps& device) {
  std::int64_t size = device.largest_cluster();
  while (size > 1 && problem.hidden % (size * ops::recurrent_block) != 0) --size;
  return size;
}

std::vector<recurrent_share> shares_for(const recurrent_problem& problem, const device_caps& device) {
  constexpr std::int64_t most_launches = 1 << 14;
  const std::int64_t cluster = cluster_size_for(problem, device);
  // A launch for each step pays once one processor takes long to read all the weights.
  const bool may_launch_steps = problem.gates * problem.hidden * problem.hidden >= 1 << 16 &&
                                !problem.resets_first && problem.hidden % ops::recurrent_block == 0 &&
                                problem.steps <= most_launches;
  std::vector<recurrent_share> shares;
  for (const std::int64_t items : {1, 2, 4}) {
    if (items > 1 && is_surely_equal(problem.items, 1)) break;
    for (const int largest_group : {512, 256}) {
      shares.push_back({problem.hidden, items, largest_group});
      if (cluster > 1) shares.push_back({problem.hidden / cluster, items, largest_group, cluster});
    }
    if (may_launch_steps) shares.push_back({ops::recurrent_block, items, 256});
  }
  return shares;
}

lowered_step lower_for_gpu(const step& work, const recurrent_config& config, const device_caps& device) {
  const recurrent_problem problem(work);
  source_builder source = source_of_cell(work, problem, device, config.items);
  source.await_earlier_launches();
  source.define("UNITS", config.units);
  source.define("CLUSTER_SIZE", config.cluster);
  source.define("HAS_CONSTANT_WEIGHTS", work.anchor_inputs[1].is_constant);
  source.define("PARTS", config.parts);
  source.define("HAS_HALVES", problem.weight_bytes == 2);
  source.define("SUMS_PITCH", config.sums_pitch);
  source.define("HELD_ROWS", config.held_rows);
  source.define("STAYS_PACKED", problem.weight_bytes == 2 &&
                                    2 * config.held_rows > rows_in_registers(problem, config, device));
  source.define("CACHED_ROWS", config.cached_rows);
  source.large_local_storage(config.local_bytes);
  source.include("clusters.cl");
  source.include("recurrence/recurrence_gpu.cl");

  lowered_step lowered{.launches = {}, .operations = operations_in(problem)};
  const extent groups =
      problem.hidden / config.units * problem.directions * divide_up(problem.items, config.items);
  const auto add_launch = [&](std::int64_t step, extent count) {
    source_builder own = source;
    own.argument("step", step);
    lowered.launches.push_back(own.finish("recurrence", "recur", count, config.group_size));
  };
  if (!config.takes_one_step(problem)) {
    add_launch(0, groups);
    // The next launch would only take up processors while it waits.
    std::get<kernel_launch>(lowered.launches.back().work).lets_next_start_early = false;
    return lowered;
  }
  // One plan serves all lengths up to a power of two. Its launches beyond the length are empty.
  std::int64_t launches = problem.steps.varies() ? 16 : std::int64_t{problem.steps};
  while (launches < problem.steps) launches *= 2;
  for (std::int64_t step = 0; step < launches; ++step)
    add_launch(step, groups * min_of(max_of(problem.steps - step, 0), 1));
  const extent floats = 4 * problem.directions * problem.items * problem.hidden;
  check_index(floats);
  lowered.workspace_bytes = floats * std::int64_t{sizeof(float)};
  return lowered;
}

offer offer_recurrence(const step& work, const selector& choices) {
  const device_caps& device = choices.device;
  if (device.is_cpu()) return {{{{}, lower_for_cpu}}};
  const recurrent_problem problem(work);
  offer made;
  for (const recurrent_share& share : shares_for(problem, device)) {
    const recurrent_config config = config_for(problem, device, share);
    if (config.local_bytes > device.kernel_local_bytes) {
      made.refuse({}, "its state does not fit local memory");
      continue;
    }
    made.candidates.push_back(
        {{{"units", std::to_string(config.units)},
          {"items", std::to_string(config.items)},
          {"cluster", std::to_string(config.cluster)},
          {"group", std::to_string(config.group_size)}},
         [config](const step& given, const device_caps& caps) { return lower_for_gpu(given, config, caps); },
         cycles_of_a_step(problem, config, device),
         fmt::format("{} parts", config.parts)});
  }
  return made;
}

}  // namespace

constexpr family recurrence_family{
    "recurrence",
    [](const step& work) { return work.anchor && std::holds_alternative<recurrence>(*work.anchor); },
    offer_recurrence};

}  // namespace clinfer::kernels
