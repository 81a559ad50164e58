// The events of runs, and those of the application.
#pragma once

#include <memory>
#include <vector>

#include "backends/opencl/objects.hpp"

namespace clinfer::backend::opencl {

// A kernel has an event of its own. Anything else is timed from one marker to another.
struct step_events {
  owned<cl_event> before;
  owned<cl_event> done;
};

// The last of `steps` ends the run. If `timed`, there is one for each launch.
std::shared_ptr<event> make_event(std::vector<step_events> steps, bool timed);
std::shared_ptr<event> adopt_event(const connection& owner, native_event given);

}  // namespace clinfer::backend::opencl
