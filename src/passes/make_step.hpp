#pragma once

#include <functional>

#include "passes/passes.hpp"

namespace clinfer::passes {

// Where a node finds its input of the given number, which lies outside its group.
using operand_source = std::function<operand(node_id reader, std::size_t input)>;

// Writes a group's nodes as a head and an expression.
step make_step(const graph& network, const group& fused, const operand_source& find, const operand& result);

}  // namespace clinfer::passes
