// Runs of one segment: choosing the plan, and starting it on the network's queue.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "runtime/network_state.hpp"

namespace clinfer {

enum class patience : std::uint8_t { none, for_the_fastest };

plan_key present_key(const segment_runner& state);
// Binds a plan for the present key.
void choose_plan(segment_runner& state, patience waits);
// That, and gives the memory of the outputs.
std::vector<memory> ready_next_run(segment_runner& state);

using outcomes = std::vector<std::shared_ptr<run_outcome>>;
// `tensors` are the inputs and then the outputs. `sources` are the runs that the caller has it wait for.
detail::event_state start_run(segment_runner& state, std::span<const memory> tensors, outcomes sources);

// What grew for shapes that did not fit must not keep out those that do.
void give_back_memory(segment_runner& state);
// The bindings hold the tensors of the last run, until the next replaces them.
void release_last_tensors(segment_runner& state);
// Lets go of what the runs that have ended still hold.
void retire_runs(detail::network_state& state);
// After a failure or at the end, when no event tells what still runs.
void drain(backend::queue& queue);

}  // namespace clinfer
