#pragma once

#include <functional>

#include "passes/passes.hpp"

namespace clinfer::passes {

// Where a node finds its input of the given number, which lies outside its group.
using operand_source = std::function<operand(node_id reader, std::size_t input)>;

// Writes a group's nodes as an anchor and an expression.
// It adds the checks of its indices and divisors to `checks`.
step make_step(const graph& network, const group& fused, const operand_source& find, const operand& result,
               std::vector<fault_check>& checks);

// Under f16 precision. `is_safe` if its result cannot overflow, and `only_leaves` if that is an output which
// no step computes with.
void add_overflow_checks(step& work, bool is_safe, bool only_leaves, std::vector<fault_check>& checks);

}  // namespace clinfer::passes
