// Attention over vectors of queries on a CPU; see attention/attention_cpu.cl. Lengths and pitches are
// arguments, so one kernel serves every sequence length.
#include "kernels/families/attention_problem.hpp"
#include "kernels/families/families.hpp"

namespace clinfer::kernels {
namespace {

lowered_step lower_cpu_attention(const step& work, const device_caps& device) {
  const attention_problem problem(work);
  const int lanes = streaming_lanes(device, work);
  source_builder source(device, lanes, true, numbers::arguments);
  start_query_tiles(source, work, problem, lanes, work.space.rank() - 2, device);
  source.define("RUN", problem.depth % 4 == 0 && problem.value_depth % 4 == 0 ? 4 : 1);
  source.define("KEY_BLOCK", 8);
  for (const attention_tensor* tensor : {&problem.queries, &problem.result})
    define_strip(source, tensor->name, tensor->stored, tensor->lines, {}, lanes);
  define_offset_function(source, "result_feature", std::span(&problem.result.features, 1));
  define_result_check(source, work);
  source.include("attention/attention_cpu.cl");
  return {.launches = {source.finish("attention portable", "attention", problem.tiles_of(lanes), 1)},
          .operations = operations_of(work, problem)};
}

offer offer_cpu_attention(const step& /*work*/, const selector& choices) {
  if (!choices.device.is_cpu()) return {};
  return {{{{{"core", "portable"}, {"team", "1"}, {"group", "1"}}, lower_cpu_attention, 0, "one by one"}}};
}

}  // namespace

constexpr family cpu_attention_family{"attention", is_attention, offer_cpu_attention};

}  // namespace clinfer::kernels
