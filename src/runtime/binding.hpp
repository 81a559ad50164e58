// What a network does for new shapes: it evaluates a plan's formulas into its launches and its buffers.
// Nothing here runs a pass or writes a source.
#pragma once

#include "runtime/network_state.hpp"

namespace clinfer {

// Makes the plan the network's present one.
void bind(detail::network_state& state, sized_plan chosen);

// In the buffer of tables. It is coarse, so that those after it seldom move.
std::size_t room_for_table(data_types type, const tensor& shape);

// Copies host memory to the device, beside a run that is still under way.
void upload(detail::network_state& state, detail::network_state::input& input, const memory& data);
// The memory that the next run writes an output to.
memory next_result(detail::network_state& state, std::size_t output);

// After these the network must bind again.
void drop_recordings(detail::network_state& state);
void give_back_scratch(detail::network_state& state);
// Call it once a run.
void give_back_scratch_if_wasted(detail::network_state& state);

}  // namespace clinfer
