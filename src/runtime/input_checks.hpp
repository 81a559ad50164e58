// Whether tensors are what a program's inputs declare. Both throw `invalid_input`.
#pragma once

#include "runtime/program_state.hpp"

namespace clinfer {

void check_input(const primitive_id& id, const input_layout& declared, const layout& given);
// Dimensions with the same symbol must be equal.
void check_symbols(const detail::program_state& owner, const plan_key& key);

}  // namespace clinfer
