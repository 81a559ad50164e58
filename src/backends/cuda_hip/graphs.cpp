#include "backends/cuda_hip/graphs.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

namespace clinfer::backend::cuda_hip {
namespace {

// A run in which a larger share of the launches has changed launches them one by one: that overlaps with the
// device's work, whereas all updates must be done before a graph starts.
constexpr double largest_updated_share = 0.6;
// No more runs are remembered than graphs are kept, so that a longer cycle does not make a graph each time.
constexpr std::size_t most_graphs = 8;
constexpr std::uint64_t longest_capture_pause = 1024;

}  // namespace

executable_handle graph_cache::graph_for_run() {
  if (steps_.size() == 0 || !owner_.can_capture()) return nullptr;
  auto chosen = std::ranges::find(graphs_, steps_.values(), &kept_graph::values);
  if (chosen == graphs_.end()) chosen = adapt_or_make();
  remember_run();
  if (chosen == graphs_.end()) return nullptr;
  graphs_.splice(graphs_.begin(), graphs_, chosen);
  return chosen->executable.get();
}

graph_cache::position graph_cache::adapt_or_make() {
  const auto nearest = nearest_graph();
  if (deserves_own_graph(nearest != graphs_.end())) return dedicate_graph();
  if (nearest == graphs_.end() || !owner_.may_update_graphs(stream_.handle())) return graphs_.end();
  return update(nearest);
}

graph_cache::position graph_cache::dedicate_graph() {
  const bool is_full = graphs_.size() == most_graphs;
  if (is_full) {
    // To update every node still costs less than a capture.
    const auto oldest = std::prev(graphs_.end());
    if (changes_since(oldest->values) && owner_.may_update_graphs(stream_.handle())) return update(oldest);
  }
  if (captures_to_skip_ != 0) {
    --captures_to_skip_;
    return graphs_.end();
  }
  if (is_full) drop(std::prev(graphs_.end()));
  std::optional<kept_graph> made = capture();
  if (!made) {
    captures_to_skip_ =
        std::exchange(capture_pause_, std::min(2 * capture_pause_ + 1, longest_capture_pause));
    return graphs_.end();
  }
  capture_pause_ = 0;
  return graphs_.insert(graphs_.begin(), std::move(*made));
}

std::optional<std::size_t> graph_cache::changes_since(const run_values& earlier) const {
  if (!updates_work_) return std::nullopt;
  std::size_t changes = 0;
  for (std::size_t index = 0; index < steps_.size(); ++index) {
    const step_list::change kind = steps_.change_since(earlier, index);
    if (kind == step_list::change::structure) return std::nullopt;
    if (kind == step_list::change::parameters) ++changes;
  }
  return changes;
}

bool graph_cache::are_few(std::optional<std::size_t> changes) const {
  return changes &&
         static_cast<double>(*changes) <= largest_updated_share * static_cast<double>(steps_.size());
}

graph_cache::position graph_cache::nearest_graph() {
  auto nearest = graphs_.end();
  std::optional<std::size_t> fewest;
  for (auto graph = graphs_.begin(); graph != graphs_.end(); ++graph) {
    const std::optional<std::size_t> changes = changes_since(graph->values);
    if (!are_few(changes) || (fewest && *fewest <= *changes)) continue;
    nearest = graph;
    fewest = changes;
  }
  return nearest;
}

bool graph_cache::deserves_own_graph(bool has_near_graph) const {
  const run_values& now = steps_.values();
  const bool addresses_have_graph = std::ranges::any_of(
      graphs_, [&](const kept_graph& graph) { return graph.values.addresses == now.addresses; });
  return std::ranges::any_of(recent_runs_, [&](const run_values& earlier) {
    if (earlier == now) return true;
    // With a graph for each set of addresses that comes again, only the numbers are left to update.
    const bool would_gain = !has_near_graph || (!addresses_have_graph && earlier.addresses == now.addresses);
    return would_gain && are_few(changes_since(earlier));
  });
}

graph_cache::position graph_cache::update(position graph) {
  if (graph->node_updates >= owner_.most_node_updates()) {
    drop(graph);
    return graphs_.end();
  }
  for (std::size_t index = 0; index < steps_.size(); ++index) {
    if (steps_.change_since(graph->values, index) == step_list::change::none) continue;
    node_handle node = graph->nodes[index];
    if (node == nullptr || steps_.update_node(index, graph->executable.get(), node) != success) {
      updates_work_ = false;
      graph->values = {};  // It holds a mixture, and must match no run even if it cannot be dropped.
      drop(graph);
      return graphs_.end();
    }
    ++graph->node_updates;
  }
  graph->values = steps_.values();
  return graph;
}

void graph_cache::drop(position graph) {
  stream_.finish();  // HIP does not wait for a graph to finish before it destroys it.
  graphs_.erase(graph);
}

// None if it fails, which it does if another thread waits for the whole device meanwhile.
std::optional<graph_cache::kept_graph> graph_cache::capture() try {
  const driver_calls& calls = owner_.calls;
  // While a stream is captured, HIP lets no thread wait for its earlier events. So the queue's own is not
  // used.
  const auto scratch =
      create(owner_, "create a stream", calls.create_stream, calls.destroy_stream, non_blocking_stream);
  const auto end = [&] {
    graph_handle graph = nullptr;
    calls.end_capture(scratch.get(), &graph);
    return owned<graph_handle>(graph, {owner_.shared_from_this(), calls.destroy_graph});
  };
  kept_graph made{.values = steps_.values(), .nodes = std::vector<node_handle>(steps_.size())};
  // The node of the kernel that was just launched is the one among the last that is not yet known.
  const auto newest_node = [&]() -> node_handle {
    const auto is_new = [&](node_handle node) { return std::ranges::count(made.nodes, node) == 0; };
    const std::span<const node_handle> last = owner_.last_nodes(scratch.get());
    return std::ranges::count_if(last, is_new) == 1 ? *std::ranges::find_if(last, is_new) : nullptr;
  };
  owner_.check(calls.begin_capture(scratch.get(), relaxed_capture), "start a graph");
  try {
    for (std::size_t index = 0; index < steps_.size(); ++index) {
      steps_.launch(index, scratch.get());
      if (steps_.is_kernel(index) && !steps_.is_empty(index)) made.nodes[index] = newest_node();
    }
  } catch (...) {
    end();
    throw;
  }
  made.original = end();
  if (!made.original) return std::nullopt;
  made.executable =
      create(owner_, "build a graph", calls.instantiate, calls.destroy_executable, made.original.get(), 0ULL);
  return made;
} catch (const device_error&) {
  return std::nullopt;  // If a launch is at fault, it fails again outside the graph.
}

void graph_cache::remember_run() {
  auto entry = std::ranges::find(recent_runs_, steps_.values());
  if (entry == recent_runs_.end()) {
    if (recent_runs_.size() < most_graphs) recent_runs_.emplace_back();
    entry = std::prev(recent_runs_.end());
    *entry = steps_.values();
  }
  recent_runs_.splice(recent_runs_.begin(), recent_runs_, entry);
}

}  // namespace clinfer::backend::cuda_hip
