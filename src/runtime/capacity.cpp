#include "runtime/capacity.hpp"

namespace clinfer {

bool capacity_rule::has_wasted_long(std::size_t capacity, std::size_t needed) {
  wasteful_runs_ = capacity > 2 * needed + negligible_bytes ? wasteful_runs_ + 1 : 0;
  if (wasteful_runs_ < most_wasteful_runs) return false;
  wasteful_runs_ = 0;
  return true;
}

std::shared_ptr<backend::buffer> allocate_for_growth(detail::engine_state& device, std::size_t bytes,
                                                     bool has_grown) {
  const std::size_t roomy = bytes + bytes / 2;
  try {
    if (has_grown && roomy <= device.caps().info.max_allocation_bytes) return device.allocate(roomy);
  } catch (const out_of_memory&) {
    return device.allocate(bytes);
  }
  return device.allocate(bytes);
}

}  // namespace clinfer
