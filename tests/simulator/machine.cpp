#include "simulator/machine.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>

namespace simulator {
namespace {

using work_list = std::deque<std::function<void()>>;

struct stream_state {
  int device = current_device();
  work_list pending{};
  std::optional<work_list> captured{};
  void* last_node = nullptr;

  void step() {
    pending.front()();
    pending.pop_front();
  }
};

struct mark {
  stream_state* stream;
  std::optional<std::chrono::steady_clock::time_point> reached_at{};
};

struct event_state {
  bool is_timed;
  std::shared_ptr<mark> last{};
};

// Work that is not yet done shares these.
using shared_module = std::shared_ptr<kernel_module>;

// A node's handle is the address of its work in the graph that was captured.
struct graph_state {
  std::shared_ptr<const work_list> work;
  std::weak_ptr<const work_list> original{};  // Of an executable one.
};
using shared_graph = std::shared_ptr<graph_state>;

std::recursive_mutex mutex;
std::set<stream_state*> streams;
struct allocation {
  const void* end;
  int device;
};
std::map<const void*, allocation, std::greater<>> allocations;
std::atomic<int> graph_launches = 0;
std::atomic<int> graphs_made = 0;
std::atomic<int> node_updates = 0;

template <class Object>
Object& as(void* handle) {
  insist(current_device() >= 0, "there is no current context");
  insist(handle != nullptr, "a handle is null");
  return *static_cast<Object*>(handle);
}

template <class Shared>
void destroy_unused(void* handle, const char* message) {
  const std::scoped_lock lock(mutex);
  insist(as<Shared>(handle).use_count() == 1, message);
  delete &as<Shared>(handle);
}

std::function<void()> kernel_work(void* module, triple groups, triple size, unsigned local_bytes,
                                  void** parameters) {
  const shared_module code = as<shared_module>(module);
  insist(groups.x * groups.y * groups.z > 0 && size.x <= 1024 && size.y * size.z == 1,
         "a launch has bad sizes");
  insist(std::cmp_less_equal(local_bytes, code->allowed_local_bytes),
         "a launch takes local memory that it has not asked for");
  return [=, words = code->copy_arguments(parameters)] {
    code->run(groups, static_cast<int>(size.x), local_bytes, words);
  };
}

}  // namespace

bool simulates(std::string_view condition) {
  const char* const wanted = std::getenv("CLINFER_SIMULATE");
  return wanted != nullptr && wanted == condition;
}

int& current_device() {
  thread_local int device = device_at_start;
  return device;
}

void* allocate(std::size_t bytes) {
  insist(current_device() >= 0 && bytes > 0, "an allocation has no context or no size");
  if (bytes > global_bytes) return nullptr;
  void* const memory = std::memset(operator new(bytes, std::align_val_t{256}), 0xff, bytes);
  const std::scoped_lock lock(mutex);
  allocations[memory] = {static_cast<std::byte*>(memory) + bytes, current_device()};
  return memory;
}

int device_of(const void* byte) {
  const std::scoped_lock lock(mutex);
  const auto found = allocations.lower_bound(byte);
  return found != allocations.end() && std::less()(byte, found->second.end) ? found->second.device : -1;
}

void release(void* memory) {
  const std::scoped_lock lock(mutex);
  for (stream_state* each : streams) {
    while (!each->pending.empty()) each->step();
  }
  allocations.erase(memory);
  operator delete(memory, std::align_val_t{256});
}

void* make_stream() {
  const std::scoped_lock lock(mutex);
  return *streams.insert(new stream_state).first;
}

int device_of_stream(void* stream) {
  return as<stream_state>(stream).device;
}

void destroy_stream(void* stream) {
  const std::scoped_lock lock(mutex);
  wait_for_stream(stream);
  streams.erase(&as<stream_state>(stream));
  delete &as<stream_state>(stream);
}

void enqueue(void* stream, std::function<void()> work) {
  const std::scoped_lock lock(mutex);
  auto& target = as<stream_state>(stream);
  insist(target.device == current_device(), "a stream belongs to another device than the current one");
  (target.captured ? *target.captured : target.pending).push_back(std::move(work));
}

void wait_for_stream(void* stream) {
  const std::scoped_lock lock(mutex);
  auto& target = as<stream_state>(stream);
  insist(!target.captured, "a stream is waited for while it is captured");
  while (!target.pending.empty()) target.step();
}

bool is_idle(void* stream) {
  const std::scoped_lock lock(mutex);
  return as<stream_state>(stream).pending.empty();
}

void wait_for_device() {
  const std::scoped_lock lock(mutex);
  for (stream_state* each : streams) {
    if (each->device == current_device()) wait_for_stream(each);
  }
}

void hold_stream(void* stream, void* until_event) {
  enqueue(stream, [awaited = as<event_state>(until_event).last] {
    while (awaited && !awaited->reached_at) awaited->stream->step();
  });
}

void copy(void* stream, void* destination, const void* source, std::size_t bytes) {
  enqueue(stream, [=] { std::memcpy(destination, source, bytes); });
}

void fill(void* stream, void* destination, int value, std::size_t bytes) {
  enqueue(stream, [=] { std::memset(destination, value, bytes); });
}

void* make_event(bool is_timed) {
  return new event_state{is_timed};
}

void destroy_event(void* event) {
  delete &as<event_state>(event);
}

void record_event(void* event, void* stream) {
  const auto added = std::make_shared<mark>(mark{&as<stream_state>(stream)});
  as<event_state>(event).last = added;
  enqueue(stream, [added] { added->reached_at = std::chrono::steady_clock::now(); });
}

bool query_event(void* event) {
  const std::scoped_lock lock(mutex);
  const std::shared_ptr<mark>& last = as<event_state>(event).last;
  if (!last || last->reached_at) return true;
  last->stream->step();
  return false;
}

void wait_for_event(void* event) {
  while (!query_event(event)) {
  }
}

float milliseconds_between(void* start, void* end) {
  const auto time_of = [](const event_state& event) {
    insist(event.is_timed && event.last && event.last->reached_at, "an event has no time");
    return *event.last->reached_at;
  };
  return std::chrono::duration<float, std::milli>(time_of(as<event_state>(end)) -
                                                  time_of(as<event_state>(start)))
      .count();
}

void* load_module(const void* image) {
  const std::scoped_lock lock(mutex);
  return new shared_module(std::make_shared<kernel_module>(image));
}

void unload_module(void* module) {
  destroy_unused<shared_module>(module, "a module is unloaded while it is in use");
}

kernel_module& module_of(void* module) {
  return *as<shared_module>(module);
}

void launch(void* module, triple groups, triple size, unsigned local_bytes, void* stream, void** parameters) {
  enqueue(stream, kernel_work(module, groups, size, local_bytes, parameters));
}

void begin_capture(void* stream) {
  as<stream_state>(stream).captured.emplace();
}

void* const* last_node(void* stream) {
  auto& target = as<stream_state>(stream);
  insist(target.captured && !target.captured->empty(), "nothing has been captured");
  target.last_node = &target.captured.value().back();
  return &target.last_node;
}

void* end_capture(void* stream) {
  auto& target = as<stream_state>(stream);
  const auto work = std::make_shared<work_list>();
  work->swap(target.captured.value());
  target.captured.reset();
  return simulates("failing capture") ? nullptr : new shared_graph(new graph_state{work});
}

void* copy_graph(void* graph) {
  ++graphs_made;
  const auto& work = as<shared_graph>(graph)->work;
  return new shared_graph(new graph_state{std::make_shared<work_list>(*work), work});
}

bool is_running(void* graph) {
  return as<shared_graph>(graph).use_count() > 1;
}

bool update_node(void* graph, void* node, void* module, triple groups, triple size, unsigned local_bytes,
                 void** parameters) {
  if (simulates("failing update")) return false;
  graph_state& target = *as<shared_graph>(graph);
  const auto original = target.original.lock();
  insist(original != nullptr, "a node has outlived its graph");
  const auto found =
      std::ranges::find(*original, node, [](const auto& work) -> const void* { return &work; });
  insist(found != original->end(), "a node is of another graph");
  const auto changed = std::make_shared<work_list>(*target.work);
  changed->at(found - original->begin()) = kernel_work(module, groups, size, local_bytes, parameters);
  target.work = changed;
  ++node_updates;
  return true;
}

void destroy_graph(void* graph) {
  destroy_unused<shared_graph>(graph, "a graph is destroyed while it runs");
}

void launch_graph(void* graph, void* stream) {
  ++graph_launches;
  enqueue(stream, [in_use = as<shared_graph>(graph), all = as<shared_graph>(graph)->work] {
    for (const auto& work : *all) work();
  });
}

}  // namespace simulator

int simulated_graph_launches() {
  return simulator::graph_launches;
}

int simulated_graphs_made() {
  return simulator::graphs_made;
}

int simulated_node_updates() {
  return simulator::node_updates;
}
