// What the simulated CUDA and HIP drivers share. Work is done as late as the rules allow, so that a missing
// wait shows, and a broken rule ends the process. Handles are the vendors' opaque pointers.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

#include "simulator/programs.hpp"
#include "simulator/work_group.hpp"

namespace simulator {

// Whether `$CLINFER_SIMULATE` says so: "no device", "old driver", "HIP 5", "failing capture" or "failing
// update".
bool simulates(std::string_view condition);

// The calling thread's, or -1.
int& current_device();
// Each driver defines it.
extern const int device_at_start;

inline constexpr std::size_t global_bytes = std::size_t{4} << 30U;

// Null if there is no room. The memory is full of NaN.
void* allocate(std::size_t bytes);
void release(void* memory);
// Of the allocation that holds this byte, or -1.
int device_of(const void* byte);

void* make_stream();
int device_of_stream(void* stream);
void destroy_stream(void* stream);
void enqueue(void* stream, std::function<void()> work);
void wait_for_stream(void* stream);
bool is_idle(void* stream);
void wait_for_device();
void hold_stream(void* stream, void* until_event);
void copy(void* stream, void* destination, const void* source, std::size_t bytes);
void fill(void* stream, void* destination, int value, std::size_t bytes);

void* make_event(bool is_timed);
void destroy_event(void* event);
void record_event(void* event, void* stream);
// Does a little of the work, if it is not complete.
bool query_event(void* event);
void wait_for_event(void* event);
float milliseconds_between(void* start, void* end);

// A module's handle is that of its function too.
void* load_module(const void* image);
void unload_module(void* module);
kernel_module& module_of(void* module);
void launch(void* module, triple groups, triple size, unsigned local_bytes, void* stream, void** parameters);

void begin_capture(void* stream);
// The address of the handle of the node that was captured last.
void* const* last_node(void* stream);
// Null if the capture failed.
void* end_capture(void* stream);
void* copy_graph(void* graph);
bool is_running(void* graph);
// Runs that have started keep the old launch. False if it fails.
bool update_node(void* graph, void* node, void* module, triple groups, triple size, unsigned local_bytes,
                 void** parameters);
void destroy_graph(void* graph);
void launch_graph(void* graph, void* stream);

}  // namespace simulator

// For tests to see that graphs are used.
extern "C" int simulated_graph_launches();
extern "C" int simulated_graphs_made();
extern "C" int simulated_node_updates();
