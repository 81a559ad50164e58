// A GPU's last cache holds the end of the tensor that was written last, and seldom a whole model's weights.
#include <algorithm>

#include "ops/ops.hpp"
#include "passes/passes.hpp"

namespace clinfer::passes {
namespace {

// Kernels count them in 32 bits.
constexpr std::int64_t most_bytes_ahead = std::int64_t{1} << 30;

// Packed weights that are not cropped fill their storage from its start.
std::optional<operand> bytes_of_weights(const step& work, const schedule& all) {
  if (!work.anchor || ops::role_of(*work.anchor) != ops::role::product) return std::nullopt;
  const operand& weights = work.anchor_inputs[1];
  if (all.storages[weights.slot].kind != storage::owner::weights || varies(weights.elements) ||
      !is_surely_equal(weights.elements.offset, 0))
    return std::nullopt;
  const std::int64_t bytes = weights.encoding
                                 ? weights.elements.axes.back().size * weights.encoding->row_bytes
                                 : distinct_elements(weights.elements) *
                                       static_cast<std::int64_t>(data_type_traits::size_of(weights.type));
  return operand{.slot = weights.slot,
                 .type = data_types::u8,
                 .elements = {0, {{.size = std::min(bytes, most_bytes_ahead), .stride = 1}}},
                 .is_constant = true};
}

}  // namespace

schedule favour_cache(schedule work) {
  alternate_directions(work);
  step* last_product = nullptr;
  std::optional<operand> first_weights;
  for (step& each : work.steps) {
    const std::optional<operand> weights = bytes_of_weights(each, work);
    if (!weights) continue;
    const std::vector<std::size_t>& writers = each.anchor_inputs.front().writers;
    step* const source = writers.empty() ? nullptr : &work.steps[writers.back()];
    each.follows_attention = source != nullptr && source->attention;
    if (each.follows_attention) source->next_weights = weights;
    (last_product != nullptr ? last_product->next_weights : first_weights) = weights;
    last_product = &each;
  }
  // For the next run.
  if (last_product != nullptr) last_product->next_weights = first_weights;
  return work;
}

}  // namespace clinfer::passes
