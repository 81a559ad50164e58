// Runs a program that is cut into segments, by walking its host's graph.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "runtime/device_machine.hpp"

namespace clinfer {

class conductor {
 public:
  struct finished_run {
    std::vector<network_output::value> outputs;
    detail::event_state done;
  };

  conductor(detail::network_state& owner, std::function<bool()> on_loop);

  // The first input that needs data and has none.
  std::optional<primitive_id> missing_input() const;
  // Faults are thrown here, and not by the event.
  finished_run run();
  // A run that leaves the user's memory alone, and waits for the fastest plan of the first segment.
  void rehearse();
  // Of the last run or rehearsal. Its outputs are those that were tensors.
  plan_info last_info() const;
  // With the present inputs described to it, if there is such a segment.
  segment_runner* first_runner();

  device_machine& device() { return device_; }

  // The program's.
  std::vector<input_port> inputs;
  std::vector<std::optional<std::vector<input_port>>> sequences;  // For each input.
  std::vector<output_port> outputs;

 private:
  std::vector<run_value> walk(patience waits);
  void note_layouts(std::span<const run_value> values);
  run_value value_of_input(std::size_t index) const;
  network_output::value delivered(const run_value& value, std::size_t output);

  detail::network_state& owner_;
  const detail::program_state& program_;
  device_machine device_;
  std::vector<std::pair<primitive_id, layout>> last_outputs_;
};

}  // namespace clinfer
