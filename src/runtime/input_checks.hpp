// Whether tensors are what a program's inputs declare. It throws `invalid_input`.
#pragma once

#include "clinfer/topology.hpp"

namespace clinfer {

void check_input(const primitive_id& id, const input_layout& declared, const layout& given);

}  // namespace clinfer
