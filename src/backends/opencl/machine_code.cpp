// NVIDIA's OpenCL driver assembles PTX for one thread at a time, and again in every process whose cache lacks
// it. It also loads the machine code that CUDA makes of the same PTX. NVIDIA does not promise that, so it is
// tried first.
#include <array>
#include <utility>

#include "backends/cuda_hip/cuda_hip.hpp"
#include "backends/opencl/objects.hpp"

namespace clinfer::backend::opencl {
namespace {

constexpr cl_device_info pci_bus_query = 0x4008;

// Stores `index * step + 1` at each index, which it finds as the compiler's code for `get_group_id` does.
constexpr std::string_view probe_ptx = R"(.version 7.0
.target sm_50, texmode_independent
.address_size 64
.entry probe(.param .u32 step, .param .u64 .ptr .global .align 4 result)
.reqntid 32, 1, 1
{
  .reg .b32 first, group, item, index, value;
  .reg .b64 address;
  mov.b32 first, %envreg0;
  mov.u32 group, %ctaid.x;
  mov.u32 item, %tid.x;
  add.u32 group, group, first;
  mad.lo.u32 index, group, 32, item;
  ld.param.u32 value, [step];
  mad.lo.u32 value, index, value, 1;
  ld.param.u64 address, [result];
  mad.wide.u32 address, index, 4, address;
  st.global.u32 [address], value;
  ret;
}
)";

bool runs_machine_code(const std::shared_ptr<const connection>& owner, const cuda_hip::assembler& assemble) {
  constexpr cl_uint step = 40503;
  constexpr std::size_t group_size = 32;
  std::array<cl_uint, 3 * group_size> values{};
  const std::size_t items = values.size();
  const auto code = load_kernel(owner, "probe", assemble("probe", std::string(probe_ptx)));
  const owned<cl_kernel> probe = code->instantiate();
  const auto commands =
      create("create a queue", clCreateCommandQueue, owner->context.get(), owner->device, 0);
  const opencl_buffer result(owner, sizeof values);
  cl_mem handle = result.handle();
  result.write(commands.get(), 0, std::as_bytes(std::span(values)));
  check(clSetKernelArg(probe.get(), 0, sizeof step, &step), "try machine code");
  // NOLINTNEXTLINE(bugprone-sizeof-expression): OpenCL's handles are pointers, passed by value.
  check(clSetKernelArg(probe.get(), 1, sizeof handle, static_cast<const void*>(&handle)), "try machine code");
  check(clEnqueueNDRangeKernel(commands.get(), probe.get(), 1, nullptr, &items, &group_size, 0, nullptr,
                               nullptr),
        "try machine code");
  result.read(commands.get(), 0, std::as_writable_bytes(std::span(values)));
  for (cl_uint index = 0; index < values.size(); ++index) {
    if (values.at(index) != index * step + 1) return false;
  }
  return true;
}

cuda_hip::assembler sound_assembler(const std::shared_ptr<const connection>& owner) try {
  const auto bus = query<cl_uint>(clGetDeviceInfo, owner->device, pci_bus_query);
  cuda_hip::assembler assemble =
      cuda_hip::open_assembler(owner->caps.ptx_architecture, static_cast<int>(bus));
  return runs_machine_code(owner, assemble) ? assemble : nullptr;
} catch (const device_error&) {
  return nullptr;
}

}  // namespace

kernel_finisher start_assembling(const std::shared_ptr<const connection>& owner) {
  return [owner, assemble = sound_assembler(owner)](const std::string& entry, const std::string& ptx) {
    try {
      if (assemble) return load_kernel(owner, entry, assemble(entry, ptx));
    } catch (const device_error&) {  // NOLINT(bugprone-empty-catch)
      // OpenCL has the last word on what it refuses.
    }
    return load_kernel(owner, entry, ptx);
  };
}

}  // namespace clinfer::backend::opencl
