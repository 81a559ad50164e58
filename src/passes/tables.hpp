// Constants that are looked up.
#pragma once

#include <cstddef>
#include <optional>

#include "graph/graph.hpp"

namespace clinfer::passes {

// Which input is the table, if the node looks up whole rows of a matrix.
std::optional<std::size_t> table_of_rows(const node& reader);
// Whether the host should give a table up to the device.
bool is_worth_packing(const host_tensor& table);

}  // namespace clinfer::passes
