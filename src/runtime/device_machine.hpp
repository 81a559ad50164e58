// A network's device as a walker sees it: it runs segments, joins tensors and reads a few numbers back.
#pragma once

#include <chrono>
#include <functional>
#include <vector>

#include "graph/walker.hpp"
#include "runtime/run_log.hpp"
#include "runtime/runner.hpp"

namespace clinfer {

class device_machine final : public machine {
 public:
  device_machine(detail::network_state& owner, std::function<bool()> on_loop);
  device_machine(const device_machine&) = delete;
  device_machine& operator=(const device_machine&) = delete;
  ~device_machine() = default;

  // `waits` is for the first segment.
  void begin_run(patience waits);
  run_log& log() { return log_; }
  const run_log& log() const { return log_; }

  run_value compute(const node& current, std::span<const run_value> inputs) override;
  shared_tensor join(const sequence_join& how, std::span<const shared_tensor> parts) override;
  host_tensor read(run_tensor& values) override;
  void before_iteration() override;

  // The tensor in memory that the user can keep: the port's, or else of the network's own.
  memory deliver(const shared_tensor& values, const passes::plan_output& wanted, const output_port& port);
  void give_back_memory() { pool_.clear(); }

  // It is called when a segment that has launches has been started.
  std::function<void(segment_runner&)> after_segment;

 private:
  std::vector<run_value> run_segment(segment_runner& runner, std::span<const run_value> inputs);
  std::vector<memory> inputs_on_device(segment_runner& runner, std::span<const run_value> inputs);
  memory copied(const shared_tensor& values, const passes::plan_output& wanted, const output_port& port);
  memory dense_on_device(const shared_tensor& values, data_types type);
  memory uploaded(const host_tensor& values);
  memory from_pool(const layout& description);

  detail::network_state& owner_;
  std::function<bool()> on_loop_;
  std::chrono::steady_clock::time_point last_asked_;
  patience waits_ = patience::none;
  run_log log_;
  memory nothing_;            // It stands for the inputs of which a plan needs only the shapes.
  std::vector<memory> pool_;  // For tensors that no segment gives. Those that others hold are left alone.
};

}  // namespace clinfer
