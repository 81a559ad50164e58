#pragma once

#include <functional>

#include "passes/passes.hpp"

namespace clinfer::passes {

// Where a node finds its input of the given number, which lies outside its group.
using operand_source = std::function<operand(node_id reader, std::size_t input)>;

// Writes a group's nodes as a head and an expression.
// It adds the checks of its indices and divisors to `checks`.
step make_step(const graph& network, const group& fused, const operand_source& find, const operand& result,
               std::vector<fault_check>& checks);

// For a step that is to be the next of `whole`, under f16 precision. `is_safe` if its result cannot overflow,
// and `is_read` if later steps compute with that.
void add_overflow_checks(step& work, bool is_safe, bool is_read, schedule& whole);

}  // namespace clinfer::passes
