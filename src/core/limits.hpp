// What a model may ask for. docs/models.md states these; each lies well above any real model.
#pragma once

#include <cstddef>

namespace clinfer::limits {

inline constexpr std::size_t most_nodes = 1'000'000;

}  // namespace clinfer::limits
