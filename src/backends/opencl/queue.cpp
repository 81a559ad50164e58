// Queues and recorded launches.
#include <algorithm>
#include <map>
#include <utility>
#include <variant>

#include "backends/opencl/events.hpp"
#include "backends/opencl/matrix_library.hpp"
#include "backends/opencl/objects.hpp"
#include "core/errors.hpp"
#include "core/utility.hpp"

namespace clinfer::backend::opencl {
namespace {

// What a queue shares with its recordings.
struct stream {
  std::shared_ptr<const connection> owner;
  owned<cl_command_queue> handle;
  bool profiling;
};

owned<cl_event> enqueue_marker(cl_command_queue queue) {
  cl_event marker = nullptr;
  check(clEnqueueMarkerWithWaitList(queue, 0, nullptr, &marker), "enqueue a marker");
  return owned<cl_event>(marker);
}

struct kernel_step {
  owned<cl_kernel> object;
  std::string entry;
  std::vector<std::size_t> global_size;
  std::vector<std::size_t> local_size;  // Empty if the driver chooses.
};

// `std::monostate` is a launch without work, which OpenCL 1.2 would refuse.
using step = std::variant<std::monostate, kernel_step, library_product>;

// The two parameters of a kernel, from `index` on, that take a buffer reference.
struct slot_use {
  cl_kernel object;
  cl_uint index;
  std::int64_t byte_offset;
};

// The parameter that takes a plain pointer. OpenCL has one only to a buffer, so the range becomes one.
struct pointer_use {
  cl_kernel object;
  cl_uint index;
  plain_pointer range;
  owned<cl_mem> part{};
};

// A slot, and the binding that its uses hold now.
struct slot_state {
  std::size_t number = 0;
  std::vector<slot_use> uses{};
  std::vector<pointer_use> pointers{};
  std::uint64_t serial = 0;
  std::int64_t byte_offset = 0;
};

template <class Value>
void set_argument(cl_kernel object, cl_uint index, const Value& value) {
  // NOLINTNEXTLINE(bugprone-sizeof-expression): OpenCL's handles are pointers, passed by value.
  const cl_int status = clSetKernelArg(object, index, sizeof(Value), static_cast<const void*>(&value));
  if (status == CL_SUCCESS) return;
  fail_to(fmt::format("set parameter {} of the kernel {}", index,
                      query<std::string>(clGetKernelInfo, object, CL_KERNEL_FUNCTION_NAME)),
          status);
}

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
      : stream_(std::move(target)), report_(report) {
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
    for (auto& [number, slot] : slots_) bind(slot, slots);

    cl_command_queue queue = stream_->handle.get();
    const bool reports = report_.words != 0;
    if (reports) clear_report(slots);
    std::vector<step_events> events;
    for (const step& next : steps_) {
      const bool needs_event = stream_->profiling || (&next == &steps_.back() && !reports);
      step_events made = enqueue(next, slots, needs_event);
      if (needs_event) events.push_back(std::move(made));
    }
    if (steps_.empty()) events.push_back({nullptr, enqueue_marker(queue)});
    if (reports) last_report_ = start_reading_report(slots);
    check(clFlush(queue), "start a run");
    return make_event(std::move(events), stream_->profiling && !steps_.empty(), last_report_);
  }

 private:
  // Each command costs as much as a small kernel, so this one is spared where the words are known to be zero.
  void clear_report(std::span<const binding> slots) {
    const std::shared_ptr<const report_copy> last = std::exchange(last_report_, nullptr);
    if (last && last->has_arrived_blank()) return;
    const std::int64_t zero = 0;
    check(clEnqueueFillBuffer(stream_->handle.get(), buffer_in(report_.slot, slots).handle(), &zero,
                              sizeof zero, static_cast<std::size_t>(slots[report_.slot].byte_offset),
                              report_.bytes(), 0, nullptr, nullptr),
          "fill a buffer");
  }

  std::shared_ptr<const report_copy> start_reading_report(std::span<const binding> slots) const {
    return std::make_shared<report_copy>(stream_->handle.get(), buffer_in(report_.slot, slots).handle(),
                                         static_cast<std::size_t>(slots[report_.slot].byte_offset),
                                         report_.words);
  }

  step prepare(const kernel_launch& work, const kernel* code) {
    if (work.is_empty()) return {};
    const auto* built = dynamic_cast<const opencl_kernel*>(code);
    require<internal_error>(built != nullptr, "the launch of {} has no OpenCL kernel", work.source.entry);

    owned<cl_kernel> object = built->instantiate();
    cl_uint index = 0;
    for (const kernel_argument& argument : work.arguments) {
      std::visit(overloaded{[&](const buffer_reference& place) {
                              state_of(place.slot).uses.push_back({object.get(), index, place.byte_offset});
                              index += 2;
                            },
                            [&](const plain_pointer& range) {
                              state_of(range.start.slot).pointers.push_back({object.get(), index++, range});
                            },
                            [&](auto scalar) { set_argument(object.get(), index++, scalar); }},
                 argument);
    }
    const auto parameters = query<cl_uint>(clGetKernelInfo, object.get(), CL_KERNEL_NUM_ARGS);
    require(!work.users_range || index == parameters,
            "the custom kernel {} has {} parameters, but should have {}: its inputs and its result",
            work.source.entry, parameters, index);
    require<internal_error>(index == parameters, "the kernel {} has {} parameters, but its launch sets {}",
                            work.source.entry, parameters, index);

    const auto [global, local] = work.users_range.value_or(work_range{
        {work.groups[0] * work.group_size, work.groups[1], work.groups[2]}, {work.group_size, 1, 1}});
    return kernel_step{.object = std::move(object),
                       .entry = work.source.entry,
                       .global_size = {global.begin(), global.end()},
                       .local_size = {local.begin(), local.end()}};
  }

  step prepare(const library_product& work) const {
    if (work.batches == 0 || work.rows == 0 || work.columns == 0) return {};
    warm_up(*stream_, work);
    return work;
  }

  slot_state& state_of(std::size_t number) {
    return slots_.try_emplace(number, slot_state{.number = number}).first->second;
  }

  const opencl_buffer& buffer_in(std::size_t number, std::span<const binding> slots) const {
    require<internal_error>(number < slots.size() && slots[number].storage != nullptr,
                            "slot {} has no buffer", number);
    return opencl_buffer::from(*slots[number].storage, *stream_->owner);
  }

  void bind(slot_state& slot, std::span<const binding> slots) const {
    const opencl_buffer& storage = buffer_in(slot.number, slots);
    const std::int64_t byte_offset = slots[slot.number].byte_offset;
    if (storage.serial() == slot.serial && byte_offset == slot.byte_offset) return;

    slot.serial = 0;  // If a call fails, the uses hold a mixture of bindings.
    for (const slot_use& use : slot.uses) {
      set_argument(use.object, use.index, storage.handle());
      set_argument(use.object, use.index + 1, cl_long{byte_offset + use.byte_offset});
    }
    for (pointer_use& use : slot.pointers) {
      use.part = storage.part(static_cast<std::size_t>(byte_offset + use.range.start.byte_offset),
                              static_cast<std::size_t>(use.range.bytes));
      set_argument(use.object, use.index, use.part.get());
    }
    slot.serial = storage.serial();
    slot.byte_offset = byte_offset;
  }

  matrix_place place_of(const library_product::matrix& matrix, std::span<const binding> slots) const {
    const opencl_buffer& storage = buffer_in(matrix.start.slot, slots);
    const auto bytes =
        static_cast<std::size_t>(slots[matrix.start.slot].byte_offset + matrix.start.byte_offset);
    require<internal_error>(bytes % sizeof(float) == 0, "a matrix of f32 starts at byte {}", bytes);
    return {storage.handle(), bytes / sizeof(float)};
  }

  step_events enqueue(const step& next, std::span<const binding> slots, bool needs_event) const {
    cl_command_queue queue = stream_->handle.get();
    step_events events;
    if (const auto* work = std::get_if<kernel_step>(&next)) {
      cl_event done = nullptr;
      const std::size_t* const local = work->local_size.empty() ? nullptr : work->local_size.data();
      const cl_int status = clEnqueueNDRangeKernel(
          queue, work->object.get(), static_cast<cl_uint>(work->global_size.size()), nullptr,
          work->global_size.data(), local, 0, nullptr, needs_event ? &done : nullptr);
      if (status != CL_SUCCESS) {
        const std::string groups = local != nullptr ? fmt::format(" in groups of {}", *local) : "";
        fail_to(fmt::format("launch the kernel {}{}", work->entry, groups), status);
      }
      events.done.reset(done);
      return events;
    }
    if (stream_->profiling) events.before = enqueue_marker(queue);
    if (const auto* work = std::get_if<library_product>(&next)) {
      enqueue_product(queue, *work, place_of(work->left, slots), place_of(work->right, slots),
                      place_of(work->result, slots));
    }
    if (needs_event) events.done = enqueue_marker(queue);
    return events;
  }

  std::shared_ptr<const stream> stream_;
  report_range report_;
  std::shared_ptr<const report_copy> last_report_;
  std::vector<step> steps_;
  std::map<std::size_t, slot_state> slots_;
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
      std::make_shared<stream>(stream{std::move(owner), std::move(handle), profiling}));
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
  return std::make_unique<opencl_queue>(
      std::make_shared<stream>(stream{std::move(owner), retained(clRetainCommandQueue, handle), profiling}));
}

}  // namespace clinfer::backend::opencl
