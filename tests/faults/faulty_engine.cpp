#include "faults/faulty_engine.hpp"

#include "backends/cuda_hip/connection.hpp"
#include "backends/cuda_hip/cuda_hip.hpp"
#include "device/engine_state.hpp"
#include "faults/injector.hpp"

namespace clinfer::faults {
namespace {

using namespace backend::cuda_hip;

enum class effect : std::uint8_t { other, makes, destroys, waits };

constexpr status launch_failed = 719;
driver_calls driver;

template <auto Entry, effect Effect>
struct wrapper;

template <class... Parameters, status (*driver_calls::*Entry)(Parameters...), effect Effect>
struct wrapper<Entry, Effect> {
  static inline std::string_view name;

  static status call(Parameters... arguments) {
    const bool fails = Effect != effect::destroys && must_fail(name);
    // Work does not go on after a wait for it has failed.
    const status result = !fails || Effect == effect::waits ? (driver.*Entry)(arguments...) : success;
    if (fails) return launch_failed;
    if (result == success && Effect == effect::makes) count_objects(1);
    if (result == success && Effect == effect::destroys) count_objects(-1);
    return result;
  }
};

// A capture ends even if it gives no graph.
status end_capture(stream_handle stream, graph_handle* graph) {
  const status result = driver.end_capture(stream, graph);
  if (result != success) return result;
  if (must_fail("end_capture")) {
    driver.destroy_graph(std::exchange(*graph, nullptr));
    return launch_failed;
  }
  count_objects(1);
  return success;
}

driver_calls wrap(const driver_calls& real) {
  driver = real;
  driver_calls wrapped = real;
#define WRAP(entry, kind)                                     \
  wrapper<&driver_calls::entry, effect::kind>::name = #entry; \
  wrapped.entry = wrapper<&driver_calls::entry, effect::kind>::call
  WRAP(allocate, makes);
  WRAP(allocate_pinned, makes);
  WRAP(create_stream, makes);
  WRAP(create_event, makes);
  WRAP(load_module, makes);
  WRAP(instantiate, makes);
  WRAP(free, destroys);
  WRAP(free_pinned, destroys);
  WRAP(destroy_stream, destroys);
  WRAP(destroy_event, destroys);
  WRAP(unload_module, destroys);
  WRAP(destroy_graph, destroys);
  WRAP(destroy_executable, destroys);
  WRAP(wait_for_stream, waits);
  WRAP(wait_for_event, waits);
  WRAP(pointer_attribute, other);
  WRAP(copy_to_device, other);
  WRAP(copy_to_host, other);
  WRAP(fill, other);
  WRAP(hold_stream, other);
  WRAP(record_event, other);
  WRAP(query_event, other);
  WRAP(milliseconds_between, other);
  WRAP(find_function, other);
  WRAP(function_attribute, other);
  WRAP(begin_capture, other);
  WRAP(launch_executable, other);
#undef WRAP
  wrapped.end_capture = end_capture;
  return wrapped;
}

class faulty_connection final : public connection {
 public:
  explicit faulty_connection(std::shared_ptr<const connection> real)
      : connection(real->name, wrap(real->calls), real->caps, real->compiler), real_(std::move(real)) {}

  std::intptr_t enter() const override { return real_->enter(); }
  void leave(std::intptr_t previous) const override { real_->leave(previous); }
  std::string status_name(status result) const override { return real_->status_name(result); }
  bool owns(stream_handle given) const override { return real_->owns(given); }
  bool can_capture() const override { return real_->can_capture(); }
  void allow_local_bytes(function_handle function, std::int64_t bytes) const override {
    real_->allow_local_bytes(function, bytes);
  }
  status launch(function_handle function, const launch_shape& shape, stream_handle target,
                void** parameters) const override {
    return must_fail("launch") ? launch_failed : real_->launch(function, shape, target, parameters);
  }
  status copy_rows(device_address first, device_address source, const backend::row_copy& rows,
                   stream_handle target) const override {
    return must_fail("copy_rows") ? launch_failed : real_->copy_rows(first, source, rows, target);
  }
  std::span<const node_handle> last_nodes(stream_handle captured) const override {
    return real_->last_nodes(captured);
  }
  bool may_update_graphs(stream_handle user) const override { return real_->may_update_graphs(user); }
  std::uint64_t most_node_updates() const override { return real_->most_node_updates(); }
  status update_node(executable_handle graph, node_handle node, function_handle function,
                     const launch_shape& shape, void** parameters) const override {
    return real_->update_node(graph, node, function, shape, parameters);
  }
  std::unique_ptr<libraries> open_libraries() const override { return nullptr; }

 private:
  std::shared_ptr<const connection> real_;
};

}  // namespace

engine open_faulty(const std::string& id, const engine_configuration& configuration) {
  if (!id.starts_with("cuda") && !id.starts_with("hip")) {
    setenv("OPENCL_LAYERS", library_path().c_str(), 0);
    return engine(id, configuration);
  }
  const bool is_cuda = id.starts_with("cuda");
  const backend::discovery found = is_cuda ? discover_cuda() : discover_hip();
  const auto real = (is_cuda ? connect_cuda : connect_hip)(backend::choose_device(found, id));
  return detail::access::make<engine>(std::make_shared<detail::engine_state>(
      make_device(std::make_shared<faulty_connection>(real)), configuration));
}

}  // namespace clinfer::faults
