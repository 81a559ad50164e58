#include "kernels/short_launches.hpp"

#include <cmath>

#include "kernels/device_rates.hpp"

namespace clinfer::kernels {
namespace {

// A kernel that reaches only a fifth of the peak then takes half a second.
constexpr double seconds_at_peak = 0.1;

std::int64_t launches_for(const heavy_grid& grid, const device_caps& device) {
  if (device.is_cpu() || device.recompiles_long_grids) return 1;
  const staging kind = traits_of(grid.core).staging;
  const device_rates peak = rates_of(device);
  const double speedup =
      kind == staging::halves || kind == staging::ring ? peak.matrix_products / peak.lanes : 1;
  const std::int64_t most = std::llround(multiply_adds_per_second(device) * speedup * seconds_at_peak);
  std::int64_t count = 1;
  while (most > 0 && grid.multiply_adds > count * most && grid.groups > count) count *= 2;
  return count;
}

}  // namespace

std::vector<named_launch> finish_in_launches(const source_builder& source, const std::string& name,
                                             std::string_view entry, const heavy_grid& grid,
                                             const device_caps& device) {
  const std::int64_t count = launches_for(grid, device);
  if (count == 1) return {source.finish(name, entry, grid.groups, grid.group_size)};
  std::vector<named_launch> launches;
  for (std::int64_t index = 0; index < count; ++index) {
    const extent first = grid.groups * index / count;
    source_builder part = source;
    part.define("FIRST_GROUP", "args->first_group");
    part.argument("first_group", first);
    launches.push_back(part.finish(name, entry, grid.groups * (index + 1) / count - first, grid.group_size));
  }
  return launches;
}

}  // namespace clinfer::kernels
