// Queues, and recordings that are replayed as one graph.
#include <algorithm>
#include <list>

#include "backends/cuda_hip/events.hpp"
#include "backends/cuda_hip/resources.hpp"
#include "backends/cuda_hip/steps.hpp"
#include "core/errors.hpp"

namespace clinfer::backend::cuda_hip {
namespace {

// What a queue shares with its recordings.
struct queue_state {
  queue_state(std::shared_ptr<const connection> owner, bool times_launches,
              const std::optional<native_queue>& given)
      : vendors(owner->open_libraries()), work(std::move(owner), given), profiling(times_launches) {}

  std::unique_ptr<libraries> vendors;
  std::shared_ptr<report_pool> reports = std::make_shared<report_pool>();
  stream work;
  bool profiling;
};

// A graph holds the addresses of its buffers, and costs more to make than a run does. So one is made when the
// same addresses come a second time, and a few are kept, for those who alternate between buffers.
class graph_recording final : public recording {
 public:
  graph_recording(std::shared_ptr<queue_state> target, std::span<const command> commands, report_range report)
      : queue_(std::move(target)),
        owner_(queue_->work.owner()),
        report_(report),
        launches_(prepare_steps(owner_, queue_->vendors.get(), commands)) {
    if (report_.words != 0) launches_.slots.erase(report_.slot);
  }

  // Kernels must not be unloaded while they run.
  ~graph_recording() override {
    const current_device current(owner_);
    owner_.calls.wait_for_stream(queue_->work.handle());
  }

  std::shared_ptr<event> replay(std::span<const binding> slots) override {
    std::vector<device_address> addresses = addresses_of(slots);
    report_loan report;
    if (report_.words != 0) {
      report = {queue_->reports, queue_->reports->take(owner_, report_.words), report_.words};
      addresses.at(report_.slot) = static_cast<device_address>(report.block.memory.get());
    }
    std::vector<owned<event_handle>> marks = start(addresses);
    return make_event(std::move(marks), std::move(report));
  }

 private:
  struct known_run {
    std::vector<device_address> addresses;
    owned<executable_handle> graph{};
    std::uint64_t captures = 0;  // That were wanted.
  };
  static constexpr std::uint64_t most_captures = 3;
  static constexpr std::size_t most_known_runs = 8;

  std::vector<owned<event_handle>> start(const std::vector<device_address>& addresses) {
    const current_device current(owner_);
    stream_handle target = queue_->work.handle();
    std::vector<owned<event_handle>> marks;
    const auto mark = [&] {
      marks.push_back(make_mark(owner_, queue_->profiling));
      owner_.check(owner_.calls.record_event(marks.back().get(), target), "record an event");
    };
    try {
      if (executable_handle graph = queue_->profiling ? nullptr : graph_for(addresses)) {
        owner_.check(owner_.calls.launch_executable(graph, target), "start a run");
      } else {
        for (const step& next : launches_.steps) {
          if (queue_->profiling) mark();
          next(target, addresses);
        }
      }
      mark();
    } catch (...) {
      owner_.calls.wait_for_stream(target);  // What has started may still write its report.
      throw;
    }
    return marks;
  }

  std::vector<device_address> addresses_of(std::span<const binding> slots) const {
    std::vector<device_address> addresses(slots.size());
    for (const std::size_t slot : launches_.slots) {
      require<internal_error>(slot < slots.size() && slots[slot].storage != nullptr, "slot {} has no buffer",
                              slot);
      addresses[slot] = device_buffer::from(*slots[slot].storage, owner_).address() + slots[slot].byte_offset;
    }
    return addresses;
  }

  executable_handle graph_for(const std::vector<device_address>& addresses) {
    if (launches_.steps.empty() || !owner_.can_capture()) return nullptr;
    const auto found = std::ranges::find(recent_, addresses, &known_run::addresses);
    if (found == recent_.end()) {
      recent_.push_front({addresses});
      if (recent_.size() > most_known_runs) {
        // HIP does not wait for a graph to finish before it destroys it.
        if (recent_.back().graph) queue_->work.finish();
        recent_.pop_back();
      }
      return nullptr;
    }
    recent_.splice(recent_.begin(), recent_, found);
    if (!found->graph && found->captures++ < most_captures) found->graph = capture(addresses);
    return found->graph.get();
  }

  // Null if it fails, which it does if another thread waits for the whole device meanwhile.
  owned<executable_handle> capture(const std::vector<device_address>& addresses) const try {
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
    owner_.check(calls.begin_capture(scratch.get(), relaxed_capture), "start a graph");
    try {
      for (const step& next : launches_.steps) next(scratch.get(), addresses);
    } catch (...) {
      end();
      throw;
    }
    const owned<graph_handle> graph = end();
    if (!graph) return nullptr;
    return create(owner_, "build a graph", calls.instantiate, calls.destroy_executable, graph.get(), 0ULL);
  } catch (const device_error&) {
    return nullptr;  // If a launch is at fault, it fails again outside the graph.
  }

  std::shared_ptr<queue_state> queue_;
  const connection& owner_;
  report_range report_;
  prepared_steps launches_;
  std::list<known_run> recent_;  // The most recently used first.
};

class stream_queue final : public queue {
 public:
  explicit stream_queue(std::shared_ptr<queue_state> state) : state_(std::move(state)) {}

  native_queue native() const override {
    return as_native<native_queue>(state_->work.owner(), state_->work.handle());
  }

  void wait_for(const event& earlier) override {
    const connection& owner = state_->work.owner();
    const current_device current(owner);
    const auto awaited = borrow<event_handle>(owner, earlier.native());
    owner.check(owner.calls.hold_stream(state_->work.handle(), awaited.get(), 0), "wait for an event");
  }

  void write(buffer& destination, std::size_t byte_offset, std::span<const std::byte> source) override {
    state_->work.write(address_in(destination, byte_offset, source.size()), source);
  }

  void read(buffer& source, std::size_t byte_offset, std::span<std::byte> destination) override {
    state_->work.read(address_in(source, byte_offset, destination.size()), destination);
  }

  void fill(buffer& destination, std::byte value) override {
    if (destination.size() == 0) return;
    const connection& owner = state_->work.owner();
    const current_device current(owner);
    owner.check(owner.calls.fill(address_in(destination, 0, 0), std::to_integer<unsigned char>(value),
                                 destination.size(), state_->work.handle()),
                "fill a buffer");
  }

  std::unique_ptr<recording> record(std::span<const command> commands, report_range report) override {
    return std::make_unique<graph_recording>(state_, commands, report);
  }

  void finish() override { state_->work.finish(); }

 private:
  device_address address_in(const buffer& storage, std::size_t offset, std::size_t bytes) const {
    const device_buffer& own = device_buffer::from(storage, state_->work.owner());
    own.require_range(offset, bytes);
    return own.address() + offset;
  }

  std::shared_ptr<queue_state> state_;
};

}  // namespace

std::unique_ptr<queue> make_queue(std::shared_ptr<const connection> owner, bool profiling,
                                  const std::optional<native_queue>& given) {
  return std::make_unique<stream_queue>(std::make_shared<queue_state>(std::move(owner), profiling, given));
}

}  // namespace clinfer::backend::cuda_hip
