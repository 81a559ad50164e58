// What a network does for new shapes: it evaluates a plan's formulas into its launches and its buffers.
// Nothing here runs a pass or writes a source.
#pragma once

#include "runtime/network_state.hpp"

namespace clinfer {

// Makes the plan the runner's present one.
void bind(segment_runner& state, sized_plan chosen);

// In the buffer of tables. It is coarse, so that those after it seldom move.
std::size_t room_for_table(data_types type, const tensor& shape);

// Copies host memory to the device, beside a run that is still under way.
void upload(detail::network_state& state, input_port& input, const memory& data);
// The memory that the next run writes an output to.
memory next_result(segment_runner& state, std::size_t output);

// After these the runner must bind again.
void drop_recordings(segment_runner& state);
void give_back_scratch(segment_runner& state);
// Call it once a run.
void give_back_scratch_if_wasted(segment_runner& state);

}  // namespace clinfer
