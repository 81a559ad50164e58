// What a program makes of the inputs that it is given.
#pragma once

#include <optional>

#include "runtime/program_state.hpp"

namespace clinfer {

void check_input(const primitive_id& id, const input_layout& declared, const layout& given);
// For the memory of an input or an output, as a run starts.
void check_unmapped(const primitive_id& id, const memory& used);
place_mask symbolic_axes(const input_layout& declared);
// For a segment that reads the program's inputs. Without data, one must have a fixed shape and decide no
// other.
passes::plan_input plan_input_of(const segment& reader, std::size_t index, const std::optional<memory>& data);

}  // namespace clinfer
