#include "kernels/matrix_cores.hpp"

#include <algorithm>
#include <array>

namespace clinfer::kernels {
namespace {

// In the order of the enumerators.
constexpr std::array all_traits = std::to_array<core_traits>({
    {.name = "cpu"},
    {.name = "wgmma", .staging = staging::ring, .is_vendors = true},
    {.name = "mma", .staging = staging::ring, .is_vendors = true},
    {.name = "mfma", .staging = staging::halves, .is_vendors = true},
    {.name = "wmma", .staging = staging::halves, .is_vendors = true},
    {.name = "xmx", .staging = staging::halves, .is_vendors = true},
    {.name = "sub_group", .is_vendors = true},
    {.name = "portable", .staging = staging::floats},
    {.name = "clblast", .is_library = true},
    {.name = "cublas", .is_library = true},
    {.name = "cudnn", .is_library = true},
});

}  // namespace

const core_traits& traits_of(matrix_core core) {
  return all_traits.at(static_cast<std::size_t>(core));
}

std::string_view name_of(matrix_core core) {
  return traits_of(core).name;
}

std::optional<matrix_core> core_named(std::string_view name) {
  const auto* found = std::ranges::find(all_traits, name, &core_traits::name);
  if (found == all_traits.end()) return std::nullopt;
  return static_cast<matrix_core>(found - all_traits.begin());
}

}  // namespace clinfer::kernels
