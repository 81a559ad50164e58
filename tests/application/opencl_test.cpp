// An application that has its own OpenCL context, queue and buffers.
#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#define CL_HPP_TARGET_OPENCL_VERSION 120
#define CL_TARGET_OPENCL_VERSION 120
#include "clinfer/opencl.hpp"

#include <CL/opencl.hpp>
#include <ctime>
#include <future>
#include <thread>

#include "application/models.hpp"
#include "core/throws.hpp"

namespace clinfer::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

class OwnContext : public testing::Test {
 protected:
  void SetUp() override {
    const engine chosen = fresh_engine();
    if (!chosen.get_info().id.starts_with("opencl")) GTEST_SKIP() << "the device is not one of OpenCL";
    hardware = cl::Device(get_opencl_context(chosen).device, true);
    context = cl::Context(hardware);
    queue = cl::CommandQueue(context, hardware);
  }

  engine adopted(const engine_configuration& configuration = {.use_cache = false}) const {
    return adopt_context(context.get(), hardware.get(), configuration);
  }

  cl::Buffer buffer_with(floats values) const {
    return {context, CL_MEM_COPY_HOST_PTR, values.size() * sizeof(float), values.data()};
  }

  const layout row{f32, {1, 2}};
  cl::Device hardware;
  cl::Context context;
  cl::CommandQueue queue;
};

TEST_F(OwnContext, TakesItsTurnOnTheApplicationsQueue) {
  const engine device = adopted();
  EXPECT_EQ(get_opencl_context(device).context, context.get());
  const cl::Buffer input = buffer_with({0, 0});
  const cl::Buffer output = buffer_with({0, 0});
  network run(program(device, two_layers()), {.queue = queue.get()});
  run.set_input_data("x", adopt_buffer(device, row, input.get()));
  run.set_output_memory("y", adopt_buffer(device, row, output.get()));

  floats result(2);
  queue.enqueueFillBuffer(input, 1.0F, 0, row.bytes_count());
  run.execute();
  queue.enqueueReadBuffer(output, CL_TRUE, 0, row.bytes_count(), result.data());
  EXPECT_THAT(result, ElementsAre(22, 32));
}

TEST_F(OwnContext, OutlivesTheApplicationsHandles) {
  const engine device = adopted();
  network run(program(device, two_layers()), {.queue = queue.get()});
  const memory input = adopt_buffer(device, row, buffer_with({1, 1}).get());
  queue = cl::CommandQueue();
  context = cl::Context();
  EXPECT_THAT(result_of(run, input), ElementsAre(22, 32));
}

TEST_F(OwnContext, WaitsForAnEventWithoutBlockingOrSpinning) {
  const engine device = adopted({.use_cache = false, .spin_time = 0ms});
  const cl::Buffer input = buffer_with({0, 0});
  network run(device, two_layers());
  result_of(run, adopt_buffer(device, row, input.get()));

  cl::UserEvent gate(context);
  const network_output held = run.execute({adopt_event(device, gate.get())}).at("y");
  EXPECT_FALSE(held.get_event().is_complete());
  auto busy_seconds = std::async(std::launch::async, [&] {
    held.get_event().wait();
    timespec used{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return static_cast<double>(used.tv_sec) + 1e-9 * static_cast<double>(used.tv_nsec);
  });
  EXPECT_EQ(busy_seconds.wait_for(400ms), std::future_status::timeout);
  const floats ones{1, 1};
  queue.enqueueWriteBuffer(input, CL_TRUE, 0, row.bytes_count(), ones.data());
  queue.finish();
  gate.setStatus(CL_COMPLETE);
  EXPECT_LT(busy_seconds.get(), 0.2);
  EXPECT_THAT(values_of(held.get_memory()), ElementsAre(22, 32));
}

TEST_F(OwnContext, GivesAnEventForTheApplicationToWaitFor) {
  network run(adopted(), two_layers());
  run.set_input_data("x", on_host({1, 2}, {1, 1}));
  const network_output result = run.execute().at("y");
  const std::vector<cl::Event> done{cl::Event(std::get<cl_event>(get_native(result.get_event())), true)};
  const cl::Buffer output(std::get<cl_mem>(get_native(result.get_pending_memory())), true);
  floats values(2);
  queue.enqueueReadBuffer(output, CL_TRUE, 0, row.bytes_count(), values.data(), &done);
  EXPECT_THAT(values, ElementsAre(22, 32));
}

TEST_F(OwnContext, GivesACustomKernelPartOfABuffer) {
  const engine device = adopted();
  const std::size_t start = hardware.getInfo<CL_DEVICE_MEM_BASE_ADDR_ALIGN>() / 8;
  floats values(start / sizeof(float), 7);
  values.insert(values.end(), {1, 2});
  cl::Buffer whole = buffer_with(values);
  const cl_buffer_region region{start, row.bytes_count()};
  const cl::Buffer part = whole.createSubBuffer(0, CL_BUFFER_CREATE_TYPE_REGION, &region);

  topology model;
  const custom twice{
      "__kernel void twice(__global const float* x, __global float* y) {"
      "  y[get_global_id(0)] = 2 * x[get_global_id(0)]; }",
      "twice"};
  model.add("y", twice, {model.input("x", row)});
  network run(device, model);
  EXPECT_THAT(result_of(run, adopt_buffer(device, row, part.get())), ElementsAre(2, 4));
}

TEST_F(OwnContext, HeedsABuffersAccessFlags) {
  const engine device = adopted();
  floats ones{1, 1};
  const cl::Buffer read_only(context, CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, row.bytes_count(),
                             ones.data());
  network run(device, two_layers());
  EXPECT_THAT(result_of(run, adopt_buffer(device, row, read_only.get())), ElementsAre(22, 32));
  EXPECT_THAT([&] { run.set_output_memory("y", adopt_buffer(device, row, read_only.get())); },
              throws("is read-only"));
  const cl::Buffer write_only(context, CL_MEM_WRITE_ONLY, row.bytes_count());
  EXPECT_THAT([&] { adopt_buffer(device, row, write_only.get()); }, throws("CL_MEM_WRITE_ONLY"));
}

TEST_F(OwnContext, RefusesWhatItCannotUse) {
  const engine stranger = fresh_engine();
  EXPECT_THAT([&] { adopt_buffer(stranger, row, buffer_with({1, 1}).get()); }, throws("of another context"));
  cl::UserEvent passed(context);
  passed.setStatus(CL_COMPLETE);  // NVIDIA's driver would wait for it as the context ends.
  EXPECT_THAT([&] { adopt_event(stranger, passed.get()); }, throws("of another context"));
  EXPECT_THAT([&] { network(program(stranger, two_layers()), {.queue = queue.get()}); },
              throws("of another context"));

  const program compiled(adopted(), two_layers());
  const cl::CommandQueue unordered(context, hardware, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
  EXPECT_THAT([&] { network(compiled, {.queue = unordered.get()}); }, throws("out of order"));
  EXPECT_THAT([&] { network(compiled, {.profiling = true, .queue = queue.get()}); },
              throws("profiling needs"));
  EXPECT_THAT([&] { adopt_buffer(compiled.get_engine(), row, buffer_with({1}).get()); },
              throws("takes 8 bytes, but the cl_mem has 4"));
  EXPECT_THROW(adopt_context(nullptr, hardware.get()), invalid_input);
}

}  // namespace
}  // namespace clinfer::test
