// Runs a network between two commands of an OpenCL application, on its queue and its buffers.
#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#define CL_HPP_TARGET_OPENCL_VERSION 120
#include <CL/opencl.hpp>
#include <array>
#include <clinfer/clinfer.hpp>
#include <clinfer/opencl.hpp>
#include <iostream>

using namespace clinfer;

int main() try {
  const cl::Device hardware = cl::Device::getDefault();
  const cl::Context context(hardware);
  const cl::CommandQueue queue(context, hardware);
  std::array<float, 4> values{1, 4, 9, 16};
  const cl::Buffer input(context, CL_MEM_READ_WRITE, sizeof values);
  const cl::Buffer output(context, CL_MEM_READ_WRITE, sizeof values);

  const layout row(data_types::f32, {4});
  topology net;
  net.add("roots", activation{activation_func::sqrt}, {net.input("squares", row)});

  const engine device = adopt_context(context.get(), hardware.get());
  network run(program(device, net), {.queue = queue.get()});
  run.set_input_data("squares", adopt_buffer(device, row, input.get()));
  run.set_output_memory("roots", adopt_buffer(device, row, output.get()));

  // The queue keeps these three in order.
  queue.enqueueWriteBuffer(input, CL_FALSE, 0, sizeof values, values.data());
  run.execute();
  queue.enqueueReadBuffer(output, CL_TRUE, 0, sizeof values, values.data());

  for (const float root : values) std::cout << root << ' ';
  std::cout << '\n';
} catch (const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}
