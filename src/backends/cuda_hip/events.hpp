// The events of runs, and those of the application.
#pragma once

#include <memory>
#include <vector>

#include "backends/cuda_hip/connection.hpp"
#include "backends/cuda_hip/reports.hpp"

namespace clinfer::backend::cuda_hip {

owned<event_handle> make_mark(const connection& owner, bool is_timed);

// The last of `marks` ends the run. If there are more, there is one before each launch.
std::shared_ptr<event> make_event(std::vector<owned<event_handle>> marks, report_loan report = {});
std::shared_ptr<event> adopt_event(const connection& owner, native_event given);

}  // namespace clinfer::backend::cuda_hip
