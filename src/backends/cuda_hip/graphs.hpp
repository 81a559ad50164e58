// The graphs that a recording keeps.
#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <optional>
#include <vector>

#include "backends/cuda_hip/steps.hpp"
#include "backends/cuda_hip/stream.hpp"

namespace clinfer::backend::cuda_hip {

// A graph holds the addresses and numbers of one run, and costs more to make than a run does. So a run takes
// a graph that matches it, or else updates the nodes that differ in the nearest. It gets one of its own only
// if a recent run shows that the graph will be used again.
class graph_cache {
 public:
  graph_cache(step_list& steps, const stream& target)
      : steps_(steps), stream_(target), owner_(target.owner()) {}

  // One that holds the present values of the steps, or null if they are better launched one by one. It needs
  // a `current_device`.
  executable_handle graph_for_run();

 private:
  struct kept_graph {
    run_values values;
    owned<graph_handle> original{};    // The nodes live only as long as it does.
    std::vector<node_handle> nodes{};  // For each step; null unless it is a kernel's and the driver named it.
    owned<executable_handle> executable{};
    std::uint64_t node_updates = 0;
  };
  using position = std::list<kept_graph>::iterator;

  // These two return a graph that matches the run, or the end.
  position adapt_or_make();
  position dedicate_graph();

  // None if no update can bridge the difference.
  std::optional<std::size_t> changes_since(const run_values& earlier) const;
  bool are_few(std::optional<std::size_t> changes) const;
  position nearest_graph();
  bool deserves_own_graph(bool has_near_graph) const;
  // It drops the graph and returns the end if that fails.
  position update(position graph);
  void drop(position graph);
  std::optional<kept_graph> capture();
  void remember_run();

  step_list& steps_;
  const stream& stream_;
  const connection& owner_;
  // Both have the most recently used first.
  std::list<kept_graph> graphs_;
  std::list<run_values> recent_runs_;
  bool updates_work_ = true;
  // Captures that fail are tried ever more seldom.
  std::uint64_t capture_pause_ = 0;
  std::uint64_t captures_to_skip_ = 0;
};

}  // namespace clinfer::backend::cuda_hip
