#include "kernels/families/chain_cost.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/device_rates.hpp"
#include "kernels/selector.hpp"

namespace clinfer::kernels {

double memory_cycles(const step& work, const device_caps& device) {
  constexpr double share_of_peak = 0.7;
  return work.bytes_moved() /
         (share_of_peak * rates_of(device).memory_bytes * static_cast<double>(device.processors()));
}

double step_cycles(const step& work, double busy_cycles, const device_caps& device) {
  return std::hypot(std::max(busy_cycles, memory_cycles(work, device)), rates_of(device).launch_cycles);
}

double product_cycles(const step& work, const selector& choices) {
  return step_cycles(work, candidates_for(work, choices).front().cycles, choices.device);
}

std::optional<double> cycles_of_chain(const step& work, const selector& choices) {
  const std::vector<candidate> all = ranked_offers(work, choices);
  if (all.empty() || (choices.preferred && all.front().core() != choices.preferred)) return std::nullopt;
  return all.front().cycles;
}

}  // namespace clinfer::kernels
