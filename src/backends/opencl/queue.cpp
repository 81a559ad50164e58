// Queues and recorded launches.
#include <algorithm>
#include <array>
#include <optional>
#include <utility>
#include <variant>

#include "backends/opencl/events.hpp"
#include "backends/opencl/kernel_step.hpp"
#include "backends/opencl/matrix_library.hpp"
#include "backends/opencl/objects.hpp"
#include "backends/opencl/pocl_runs.hpp"
#include "core/errors.hpp"
#include "core/utility.hpp"

namespace clinfer::backend::opencl {
namespace {

// What a queue shares with its recordings.
struct stream {
  std::shared_ptr<const connection> owner;
  mutable pocl_runs_in_flight runs;  // Before the handle, which waits for them.
  owned<cl_command_queue> handle;
  bool profiling;
};

owned<cl_event> enqueue_marker(cl_command_queue queue) {
  cl_event marker = nullptr;
  check(clEnqueueMarkerWithWaitList(queue, 0, nullptr, &marker), "enqueue a marker");
  return owned<cl_event>(marker);
}

// `std::monostate` is a launch that never has work.
using step = std::variant<std::monostate, kernel_step, library_product>;

// Runs a product once on scratch buffers, so that the library builds its kernels.
void warm_up(const stream& target, const library_product& product) {
  const auto scratch = [&](const library_product::matrix& matrix, std::int64_t rows, std::int64_t columns) {
    const std::int64_t elements =
        (product.batches - 1) * matrix.batch_stride + (matrix.transposed ? columns : rows) * matrix.pitch;
    // One element more, for an offset: matrices that start their buffer can skip some of the kernels.
    return opencl_buffer(target.owner, static_cast<std::size_t>(elements + 1) * sizeof(float));
  };
  const opencl_buffer left = scratch(product.left, product.rows, product.depth);
  const opencl_buffer right = scratch(product.right, product.depth, product.columns);
  const opencl_buffer result = scratch(product.result, product.rows, product.columns);
  enqueue_product(target.handle.get(), product, {left.handle(), 1}, {right.handle(), 1},
                  {result.handle(), 1});
  check(clFinish(target.handle.get()), "run a matrix product");
}

class opencl_recording final : public recording {
 public:
  opencl_recording(std::shared_ptr<const stream> target, std::span<const command> commands,
                   report_range report)
      : stream_(std::move(target)), report_(report), whole_(pocl_recording::of(*stream_->owner, commands)) {
    if (whole_) return;
    for (const command& next : commands) {
      steps_.push_back(
          std::visit(overloaded{[&](const kernel_launch& work) { return prepare(work, next.code.get()); },
                                [&](const library_product& work) { return prepare(work); },
                                [](const library_convolution&) -> step {
                                  fail<internal_error>("OpenCL has no library of convolutions");
                                }},
                     *next.work));
    }
  }

  // PoCL searches a list, newest first, for each kernel that it releases.
  ~opencl_recording() override {
    while (!steps_.empty()) steps_.pop_back();
  }

  std::shared_ptr<event> replay(std::span<const binding> slots) override {
    bind(slots);

    cl_command_queue queue = stream_->handle.get();
    const bool reports = report_.words != 0;
    if (reports) clear_report();
    std::vector<step_events> events;
    for (const step& next : steps_) {
      const bool needs_event = stream_->profiling || (&next == &steps_.back() && !reports);
      step_events made = enqueue(next, needs_event);
      if (needs_event) events.push_back(std::move(made));
    }
    if (whole_) events.push_back(whole_->enqueue(queue, slots_, stream_->profiling, stream_->runs));
    const bool has_work = whole_ || !steps_.empty();
    if (!has_work) events.push_back({nullptr, enqueue_marker(queue)});
    if (reports) last_report_ = start_reading_report();
    check(clFlush(queue), "start a run");
    return make_event(std::move(events), stream_->profiling && has_work, last_report_);
  }

  void update(std::size_t index, const kernel_launch& work) override {
    if (whole_) return whole_->update(index, work);
    auto* const recorded = index < steps_.size() ? std::get_if<kernel_step>(&steps_[index]) : nullptr;
    require<internal_error>(recorded != nullptr, "launch {} was recorded without a kernel", index);
    recorded->update(work);
  }

  // The copy of the report stays, since to release it would wait for its run.
  void forget_contents() override { report_place_ = {}; }

 private:
  // Each command costs as much as a small kernel, so this one is spared where the words are known to be zero.
  void clear_report() {
    const auto [storage, byte_offset] = slot_in(slots_, report_.slot);
    const std::shared_ptr<const report_copy> last = std::exchange(last_report_, nullptr);
    const std::pair place(storage->serial(), byte_offset);
    if (std::exchange(report_place_, place) == place && last && last->has_arrived_blank()) return;
    const std::int64_t zero = 0;
    check(clEnqueueFillBuffer(stream_->handle.get(), storage->handle(), &zero, sizeof zero,
                              static_cast<std::size_t>(byte_offset), report_.bytes(), 0, nullptr, nullptr),
          "fill a buffer");
  }

  std::shared_ptr<const report_copy> start_reading_report() const {
    const auto [storage, byte_offset] = slot_in(slots_, report_.slot);
    return std::make_shared<report_copy>(stream_->handle.get(), storage->handle(),
                                         static_cast<std::size_t>(byte_offset), report_.words);
  }

  static step prepare(const kernel_launch& work, const kernel* code) {
    if (work.is_empty() && code == nullptr) return {};
    const auto* built = dynamic_cast<const opencl_kernel*>(code);
    require<internal_error>(built != nullptr, "the launch of {} has no OpenCL kernel", work.source.entry);
    return kernel_step(work, *built);
  }

  step prepare(const library_product& work) const {
    if (work.batches == 0 || work.rows == 0 || work.columns == 0) return {};
    warm_up(*stream_, work);
    return work;
  }

  void bind(std::span<const binding> slots) {
    slots_.clear();
    for (const auto& [storage, byte_offset] : slots)
      slots_.push_back({storage ? &opencl_buffer::from(*storage, *stream_->owner) : nullptr, byte_offset});
    for (step& next : steps_) {
      if (auto* work = std::get_if<kernel_step>(&next); work != nullptr && !work->is_empty())
        work->bind(slots_);
    }
  }

  matrix_place place_of(const library_product::matrix& matrix) const {
    const auto [storage, byte_offset] = slot_in(slots_, matrix.start.slot);
    const auto bytes = static_cast<std::size_t>(byte_offset + matrix.start.byte_offset);
    require<internal_error>(bytes % sizeof(float) == 0, "a matrix of f32 starts at byte {}", bytes);
    return {storage->handle(), bytes / sizeof(float)};
  }

  step_events enqueue(const step& next, bool needs_event) const {
    cl_command_queue queue = stream_->handle.get();
    if (const auto* work = std::get_if<kernel_step>(&next); work != nullptr && !work->is_empty())
      return {nullptr, work->enqueue(queue, needs_event)};
    step_events events;
    if (stream_->profiling) events.before = enqueue_marker(queue);
    if (const auto* work = std::get_if<library_product>(&next))
      enqueue_product(queue, *work, place_of(work->left), place_of(work->right), place_of(work->result));
    if (needs_event) events.done = enqueue_marker(queue);
    return events;
  }

  std::shared_ptr<const stream> stream_;
  report_range report_;
  std::shared_ptr<const report_copy> last_report_;
  std::pair<std::uint64_t, std::int64_t> report_place_;  // The last run's: a buffer's serial, and an offset.
  std::optional<pocl_recording> whole_;                  // In place of the steps.
  std::vector<step> steps_;
  std::vector<bound_slot> slots_;  // Valid only within `replay`.
};

class opencl_queue final : public queue {
 public:
  explicit opencl_queue(std::shared_ptr<const stream> target) : stream_(std::move(target)) {}

  native_queue native() const override { return handle(); }

  void wait_for(const event& earlier) override {
    auto* const awaited = std::get<cl_event>(earlier.native());
    check(clEnqueueBarrierWithWaitList(handle(), 1, &awaited, nullptr), "wait for an event");
  }

  void write(buffer& destination, std::size_t byte_offset, std::span<const std::byte> source) override {
    own(destination).write(handle(), byte_offset, source);
  }

  void read(buffer& source, std::size_t byte_offset, std::span<std::byte> destination) override {
    own(source).read(handle(), byte_offset, destination);
  }

  void fill(buffer& destination, std::byte value) override {
    if (destination.size() == 0) return;
    check(clEnqueueFillBuffer(handle(), own(destination).handle(), &value, 1, 0, destination.size(), 0,
                              nullptr, nullptr),
          "fill a buffer");
  }

  void copy(buffer& destination, buffer& source, const row_copy& rows) override {
    own(source).require_range(0, rows.rows * rows.row_bytes);
    own(destination).require_range(rows.byte_offset, rows.reach());
    const std::array<std::size_t, 3> from{};
    const std::array<std::size_t, 3> to{rows.byte_offset, 0, 0};
    const std::array<std::size_t, 3> region{rows.row_bytes, rows.rows, 1};
    check(rows.rows == 1 ? clEnqueueCopyBuffer(handle(), own(source).handle(), own(destination).handle(), 0,
                                               rows.byte_offset, rows.row_bytes, 0, nullptr, nullptr)
                         : clEnqueueCopyBufferRect(handle(), own(source).handle(), own(destination).handle(),
                                                   from.data(), to.data(), region.data(), rows.row_bytes, 0,
                                                   rows.pitch, 0, 0, nullptr, nullptr),
          "copy within the device");
  }

  std::shared_ptr<event> mark() override {
    std::vector<step_events> events;
    events.push_back({nullptr, enqueue_marker(handle())});
    check(clFlush(handle()), "start a run");
    return make_event(std::move(events), false);
  }

  std::unique_ptr<recording> record(std::span<const command> commands, report_range report) override {
    stream_->owner->require_room_to_build();  // PoCL finishes building a kernel as that first runs.
    return std::make_unique<opencl_recording>(stream_, commands, report);
  }

  void finish() override { check(clFinish(handle()), "finish a queue's work"); }

 private:
  cl_command_queue handle() const { return stream_->handle.get(); }
  const opencl_buffer& own(const buffer& storage) const {
    return opencl_buffer::from(storage, *stream_->owner);
  }

  std::shared_ptr<const stream> stream_;
};

}  // namespace

std::unique_ptr<queue> make_queue(std::shared_ptr<const connection> owner, bool profiling) {
  const cl_command_queue_properties properties = profiling ? CL_QUEUE_PROFILING_ENABLE : 0;
  auto handle =
      create("create a queue", clCreateCommandQueue, owner->context.get(), owner->device, properties);
  return std::make_unique<opencl_queue>(
      std::make_shared<stream>(stream{std::move(owner), {}, std::move(handle), profiling}));
}

std::unique_ptr<queue> adopt_queue(std::shared_ptr<const connection> owner, native_queue given,
                                   bool profiling) {
  auto* const handle =
      owner->member<cl_command_queue>(given, "a cl_command_queue", clGetCommandQueueInfo, CL_QUEUE_CONTEXT);
  require(query<cl_device_id>(clGetCommandQueueInfo, handle, CL_QUEUE_DEVICE) == owner->device,
          "the queue is of another device than the engine");
  const auto properties =
      query<cl_command_queue_properties>(clGetCommandQueueInfo, handle, CL_QUEUE_PROPERTIES);
  require((properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0,
          "the queue works out of order; give the network none, and order its runs by events");
  require(!profiling || (properties & CL_QUEUE_PROFILING_ENABLE) != 0,
          "profiling needs a queue that was made with CL_QUEUE_PROFILING_ENABLE");
  return std::make_unique<opencl_queue>(std::make_shared<stream>(
      stream{std::move(owner), {}, retained(clRetainCommandQueue, handle), profiling}));
}

}  // namespace clinfer::backend::opencl
