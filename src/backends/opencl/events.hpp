// The events of runs, and those of the application.
#pragma once

#include <memory>
#include <vector>

#include "backends/opencl/objects.hpp"

namespace clinfer::backend::opencl {

// A kernel has an event of its own. Anything else is timed from one marker to another.
struct step_events {
  owned<cl_event> before{};
  owned<cl_event> done{};
  // Of a command that times several launches by itself. They are there once it is done.
  std::shared_ptr<const std::vector<event::interval>> times{};
};

// A run's report on its way to the host. Its destructor waits, as the driver writes into it.
class report_copy {
 public:
  report_copy(cl_command_queue queue, cl_mem source, std::size_t byte_offset, std::size_t words);
  report_copy(const report_copy&) = delete;
  report_copy& operator=(const report_copy&) = delete;
  ~report_copy();

  cl_event arrival() const { return arrival_.get(); }
  std::span<const std::int64_t> words() const { return words_; }
  bool has_arrived_blank() const;

 private:
  std::vector<std::int64_t> words_;
  owned<cl_event> arrival_;
};

// The report, or else the last of `steps`, ends the run. If `timed`, they cover each launch.
std::shared_ptr<event> make_event(std::vector<step_events> steps, bool timed,
                                  std::shared_ptr<const report_copy> report = nullptr);
std::shared_ptr<event> adopt_event(const connection& owner, native_event given);

}  // namespace clinfer::backend::opencl
